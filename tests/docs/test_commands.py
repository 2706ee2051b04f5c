"""Runs the manual's shell, CMake and Python blocks as written, in a scratch folder, and checks what they leave.

CMakeLists.txt and scripts/check-manual run each class with the variables that it names.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]


def block(page: str, language: str, word: str) -> str:
    """The page's one block in that language that holds the word."""
    blocks = re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    (found,) = (text for text in blocks if word in text)
    return str(found)


def numbers_in(text: str) -> list[float]:
    return [float(number) for number in re.findall(r"-?\d+\.\d*(?:e-?\d+)?", text)]


class Shell(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def output_of(self, *command: str) -> str:
        path = os.pathsep.join([os.environ.get("PROGRAMS", str(self.folder)), os.environ["PATH"]])
        variables = os.environ | {"PATH": path, "HOME": str(self.folder)}
        done = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def shell(self, commands: str) -> str:
        return self.output_of("bash", "-euc", commands)


class Tools(Shell):
    """PROGRAMS is the folder of the built programs."""

    def setUp(self) -> None:
        super().setUp()
        self.exported = self.shell("docs_export")
        self.x = np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32)

    def outputs(self, model: str, feeds: dict[str, object]) -> list[float]:
        return list(onnxruntime.InferenceSession(self.folder / model).run(None, feeds)[0].ravel())

    def test_onnxruntime_gives_the_numbers_that_the_exporting_program_printed(self) -> None:
        printed = self.output_of(sys.executable, "-c", block("how-to/export.md", "python", "onnxruntime"))
        self.assertEqual(len(numbers_in(printed)), 2)
        np.testing.assert_allclose(numbers_in(printed), numbers_in(self.exported), atol=1e-5)

    def test_the_command_converts_tables_and_runs_and_differentiates_a_model(self) -> None:
        (self.folder / "train.csv").write_text("town,size\nAyr,1\nBath,2\n")
        (self.folder / "test.csv").write_text("town,size\nBath,3\n")
        np.savez(self.folder / "batch.npz", x=self.x)
        self.assertIn("ozone", self.shell(block("reference/command.md", "sh", "lacuna")))
        np.testing.assert_array_equal(np.load(self.folder / "air.npz")["values"], [[1.0, np.nan], [2.0, 4.0]])
        np.testing.assert_array_equal(np.load(self.folder / "test.npz")["codes"], [[1]])
        y = np.load(self.folder / "out.npz")["y"]
        np.testing.assert_allclose(y.ravel(), self.outputs("model.onnx", {"x": self.x}), atol=1e-5)
        self.assertEqual(load_file(self.folder / "slopes.safetensors")["x"].shape, self.x.shape)

    def test_impute_csv_fills_a_table_and_then_another_by_the_saved_model(self) -> None:
        rows = [f"2024-03-01 {hour:02}:00,{hour if hour != 7 else ''}\n" for hour in range(24)]
        (self.folder / "readings.csv").write_text("date,level\n" + "".join(rows))
        (self.folder / "tomorrow.csv").write_text("date,level\n" + "".join(rows).replace("03-01", "03-02"))
        self.shell(block("how-to/imputing.md", "sh", "impute_csv"))
        self.assertIn("07:00,7\n", (self.folder / "readings.filled.csv").read_text())
        self.assertIn("07:00,7\n", (self.folder / "tomorrow.filled.csv").read_text())
        self.assertEqual(len((self.folder / "bounds.csv").read_text().splitlines()), 2)

    def test_inspecting_shows_where_the_fine_tuning_page_cuts_its_model(self) -> None:
        self.assertIn("features", self.shell(block("how-to/fine-tuning.md", "sh", "inspect")))

    def test_the_ready_made_programs_tune_a_model_and_give_another_a_new_head(self) -> None:
        targets = np.sin(self.x[:, :2])
        np.savez(self.folder / "data.npz", x=self.x, y=targets)
        nodes = [
            helper.make_node("GlobalAveragePool", ["pixels"], ["means"]),
            helper.make_node("Flatten", ["means"], ["colours"]),
            helper.make_node("MatMul", ["colours", "head"], ["logits"]),
        ]
        pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [None, 3, 4, 4])
        logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, [None, 5])
        graph = helper.make_graph(
            nodes, "g", [pixels], [logits], [numpy_helper.from_array(np.ones((3, 5), "f"), "head")]
        )
        onnx.save(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), self.folder / "pretrained.onnx"
        )
        classes = np.arange(60) % 2
        images = np.broadcast_to(255 * classes[:, None, None, None], (60, 4, 4, 3)).astype(np.uint8)
        np.savez(self.folder / "images.npz", x=images, y=classes)

        self.shell(block("how-to/fine-tuning.md", "sh", "transfer_learn"))
        before, after = (self.outputs(name, {"x": self.x}) - targets.ravel() for name in ("model.onnx", "tuned.onnx"))
        self.assertLess(np.mean(after**2), np.mean(before**2) / 2)
        scores = np.reshape(self.outputs("classifier.onnx", {"images": images}), (60, 2))
        np.testing.assert_array_equal(scores.argmax(1), classes)


class Ranks(Shell):
    """PROGRAMS is the folder of the built programs."""

    def test_four_ranks_print_once_what_one_does(self) -> None:
        (self.folder / "train").symlink_to(Path(os.environ["PROGRAMS"], "docs_scaling"))
        local = f'mpirun() {{ "{ROOT}/scripts/mpirun-local" "$@"; }}\n'
        printed = self.shell(local + block("how-to/scaling.md", "sh", "mpirun -n 4"))
        self.assertRegex(printed, r"\Aloss 0\.\d+\n\Z")
        alone = self.shell(local + "mpirun -n 1 ./train")
        np.testing.assert_allclose(numbers_in(printed), numbers_in(alone), atol=2e-4)


class Install(Shell):
    """PREFIX is an install, CXX and CXXFLAGS are what built it, and SOURCES is the folder of the pages' programs."""

    def setUp(self) -> None:
        super().setUp()
        (self.folder / "lacuna").symlink_to(os.environ["PREFIX"])

    def paste(self, page: str, name: str = "main.cpp") -> None:
        shutil.copy(Path(os.environ["SOURCES"], f"{page}.program.cpp"), self.folder / name)

    def with_pkg_config(self, module: str, commands: str) -> str:
        if not (self.folder / f"lacuna/lib/pkgconfig/{module}.pc").exists():
            self.skipTest(f"{module} is not built, or this system installs libraries elsewhere than in lib")
        return self.shell('export LD_LIBRARY_PATH=~/lacuna/lib\ng++() { command "$CXX" $CXXFLAGS "$@"; }\n' + commands)

    def test_pkg_config_builds_a_program_of_the_manual(self) -> None:
        self.paste("tensors")
        printed = self.with_pkg_config("lacuna", block("how-to/install.md", "sh", "pkg-config") + "./a.out")
        self.assertEqual(printed, block("concepts/tensors.md", "text", ""))

    def test_the_first_hour_makes_its_table(self) -> None:
        self.paste("first-hour", "simulate.cpp")
        self.with_pkg_config("lacuna-interop", block("first-hour.md", "sh", "pkg-config"))
        self.assertEqual(len((self.folder / "house.csv").read_text().splitlines()), 731)

    def test_cmake_builds_a_program_that_needs_the_library_and_a_component(self) -> None:
        if not (self.folder / "lacuna/bin/lacuna").exists():
            self.skipTest("lacuna::interop is not built")
        self.paste("export")
        lines = [block("how-to/install.md", "cmake", word) for word in ("add_executable", "COMPONENTS")]
        (self.folder / "CMakeLists.txt").write_text("".join(lines))
        self.shell("cmake -B build -G Ninja -DCMAKE_PREFIX_PATH=~/lacuna && cmake --build build && build/app")
        onnx.checker.check_model(self.folder / "model.onnx")


class Checkout(Shell):
    def test_the_commands_build_install_and_pack_lacuna(self) -> None:
        self.shell(f'git -C "{ROOT}" ls-files -z | tar --create -C "{ROOT}" --null --files-from=- | tar --extract')
        self.shell(block("how-to/install.md", "sh", "--install"))
        self.assertRegex(self.shell("~/lacuna/bin/lacuna --version"), r"\d+\.\d+\.\d+")
        self.assertTrue((self.folder / "lacuna/bin/impute_csv").exists())
        # apt resolves the package's dependencies, and changes nothing on this system.
        printed = self.shell('sudo() { "$@" --simulate; }\n' + block("how-to/install.md", "sh", "cpack"))
        self.assertIn("Inst lacuna ", printed)


class Peers(Shell):
    """PEERS is a folder with an environment for each framework, and PROGRAMS is that of the built programs."""

    def python(self, framework: str, program: str) -> str:
        return self.output_of(f"{os.environ['PEERS']}/{framework}/bin/python", "-c", program)

    def test_pytorch_and_jax_find_the_weights_that_lacuna_does(self) -> None:
        for framework in ("torch", "jax"):
            printed = self.python(framework, block("from-pytorch.md", "python", f"import {framework}"))
            self.assertEqual(printed, "2.00 -1.00\n")

    def test_a_frozen_keras_model_gives_its_outputs(self) -> None:
        x = np.random.default_rng(0).normal(size=(5, 28, 28, 1)).astype(np.float32)
        np.savez(self.folder / "batch.npz", x=x)
        model = (
            "import numpy, tensorflow\n"
            "from keras import Input, Sequential, layers\n"
            "model = Sequential([Input([28, 28, 1]), layers.Conv2D(4, 3), layers.Flatten(), layers.Dense(10)])\n"
            "numpy.save('expected.npy', model(numpy.load('batch.npz')['x']))\n"
        )
        self.python("tensorflow", model + block("reference/onnx.md", "python", "frozen.pb"))
        self.shell("lacuna run frozen.pb --inputs=batch.npz --save=out.npz")
        (found,) = np.load(self.folder / "out.npz").values()
        np.testing.assert_allclose(found, np.load(self.folder / "expected.npy"), atol=1e-4)


if __name__ == "__main__":
    unittest.main()
