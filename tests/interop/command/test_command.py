"""Runs the `lacuna` command on files that other libraries write and read."""

import gzip
import struct
from pathlib import Path

import graph_def
import numpy as np
import onnx
from command_case import CommandCase
from numpy.testing import assert_array_equal
from onnx import helper, numpy_helper
from safetensors.numpy import load_file, save_file

CHECKPOINT = Path(__file__).resolve().parents[2] / "nn/training/fixtures/format1.safetensors"
WEIGHT = np.array([[1, -2], [3, 4], [-5, 6]], np.float32)
X = np.array([[1, 2, 3], [4, 1, 0]], np.float32)
TABLE = "day;rain;wind\r\nMon;1,5;-200,0\r\nTue;;4\r\n;2;6\r\n"


def onnx_model(*ops: str, inputs: tuple[str, ...] = ("x",)) -> bytes:
    """The sum of the inputs times a weight, and then each of `ops` in turn."""
    names = ["hidden", *(f"step{number}" for number in range(1, len(ops))), "y"]
    nodes = [helper.make_node("Sum", inputs, ["sum"]), helper.make_node("MatMul", ["sum", "w"], ["hidden"])]
    nodes += [helper.make_node(op, [names[number]], [names[number + 1]]) for number, op in enumerate(ops)]
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", 3]) for name in inputs],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(WEIGHT, "w")],
    )
    return bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())


def tensorflow_model() -> bytes:
    return graph_def.placeholder("x", [2, 3]) + graph_def.node("y", "Relu", "x")


def pose_file() -> bytes:
    """Two frames of two points, of which the last has no confidence."""

    def text(word: bytes) -> bytes:
        return struct.pack("<H", len(word)) + word

    hand = text(b"hand") + text(b"XYC") + struct.pack("<3H", 2, 1, 0) + text(b"a") + text(b"b")
    limb, body = struct.pack("<2H", 0, 1), struct.pack("<fIH12f", 25, 2, 1, *range(1, 9), 1, 1, 1, 0)
    return struct.pack("<f4H", 0.2, 64, 64, 0, 1) + hand + limb + body


class CommandTest(CommandCase):
    def setUp(self) -> None:
        super().setUp()
        self.write("model.onnx", onnx_model("Relu"))
        save_file({"x": X}, self.folder / "x.safetensors")

    def test_help_version_and_misuse(self) -> None:
        self.assertRegex(self.lacuna("--help"), "inspect .* run .* grad .* convert ")
        self.assertIn("--wrt", self.lacuna("grad --help"))
        self.assertRegex(self.lacuna("--version"), r"^lacuna \d+\.\d+\.\d+$")
        self.assertIn("One of inspect, run, grad and convert is required", self.lacuna("", 2))
        self.assertIn("not expected: inspct", self.lacuna("inspct", 2))
        self.assertIn("OUT is required", self.lacuna("convert a.csv", 2))

    def test_run_saves_the_named_values(self) -> None:
        self.lacuna("run --output=y --output hidden model.onnx --inputs=x.safetensors --save=out.safetensors")
        saved = load_file(self.folder / "out.safetensors")
        self.assertEqual(saved.keys(), {"y", "hidden"})
        assert_array_equal(saved["hidden"], X @ WEIGHT)
        assert_array_equal(saved["y"], np.maximum(X @ WEIGHT, 0))

    def test_run_prints_the_outputs_by_default(self) -> None:
        self.assertEqual(self.lacuna("run model.onnx --inputs=x.safetensors"), "y: f32[2, 2] [[ 0. 24.] [ 7. 0.]]")

    def test_run_takes_and_gives_numpy_files(self) -> None:
        np.savez_compressed(self.folder / "x.npz", x=X)
        np.save(self.folder / "batch.npy", np.asfortranarray(X))
        self.lacuna("run model.onnx --inputs=x.npz --save=out.npy")
        self.lacuna("run model.onnx --inputs=batch.npy --save=out.npz")
        assert_array_equal(np.load(self.folder / "out.npy"), np.maximum(X @ WEIGHT, 0))
        with np.load(self.folder / "out.npz") as archive:
            assert_array_equal(archive["y"], np.maximum(X @ WEIGHT, 0))

    def test_a_table_feeds_a_model_of_one_input_or_of_values_and_valid(self) -> None:
        self.write("table.csv", "a,b,c\n1,2,3\n4,1,-9\n")
        self.write("negate.onnx", onnx_model("Neg"))
        self.lacuna("run negate.onnx --inputs=table.csv --missing=-9 --save=out.npy")
        assert_array_equal(np.load(self.folder / "out.npy"), [-X[0] @ WEIGHT, [np.nan, np.nan]])
        inputs = graph_def.placeholder("values", [-1, 3]) + graph_def.placeholder("valid", [-1, 3], graph_def.BOOL)
        select = graph_def.floats("zero", [], 0) + graph_def.node("y", "SelectV2", "valid", "values", "zero")
        self.write("fill.pb", inputs + select)
        self.lacuna("run fill.pb --inputs=table.csv --missing=-9 --save=out.npy")
        assert_array_equal(np.load(self.folder / "out.npy"), X)

    def test_several_inputs_come_from_files_named_after_them(self) -> None:
        self.write("two.onnx", onnx_model("Neg", inputs=("x", "extra")))
        np.save(self.folder / "extra.npy", 2 * X)
        self.lacuna("run two.onnx --inputs=x.safetensors --inputs=extra.npy --save=out.npy")
        assert_array_equal(np.load(self.folder / "out.npy"), -3 * X @ WEIGHT)
        self.assertIn("a second time", self.lacuna("run two.onnx --inputs=extra.npy --inputs=extra.npy", 1))

    def test_grad_is_of_the_sum(self) -> None:
        active = (X @ WEIGHT > 0).astype(np.float32)
        self.lacuna("grad model.onnx --inputs=x.safetensors --of=y --wrt=x --wrt=w --save=out.safetensors")
        saved = load_file(self.folder / "out.safetensors")
        assert_array_equal(saved["x"], active @ WEIGHT.T)
        assert_array_equal(saved["w"], X.T @ active)
        self.lacuna("grad model.onnx --inputs=x.safetensors --save=default.npy")
        assert_array_equal(np.load(self.folder / "default.npy"), X.T @ active)

    def test_models_convert_to_our_file_and_to_onnx(self) -> None:
        self.write("frozen.pb", tensorflow_model())
        for source, wanted in (("model.onnx", np.maximum(X @ WEIGHT, 0)), ("frozen.pb", X)):
            self.lacuna(f"convert {source} ours.safetensors")
            self.lacuna("convert ours.safetensors again.onnx")
            onnx.checker.check_model(self.folder / "again.onnx", full_check=True)
            for model in (source, "ours.safetensors", "again.onnx"):
                self.assertIn("output y: f32", self.lacuna(f"inspect {model}"))
                self.lacuna(f"run {model} --inputs=x.safetensors --output=y --save=out.npy")
                assert_array_equal(np.load(self.folder / "out.npy"), wanted)
        self.assertIn("6 parameters (6 trainable, 0 frozen) input x: f32[?, 3]", self.lacuna("inspect model.onnx"))

    def test_nothing_is_saved_under_the_ending_of_another_format(self) -> None:
        for source, name in (("model.onnx", "m.tflite"), ("model.onnx", "m-ubyte"), ("x.safetensors", "x.parquet")):
            self.assertIn(f"as {name}; end its name in", self.lacuna(f"convert {source} {name}", 1))
            self.assertFalse((self.folder / name).exists())

    def test_unsupported_ops_give_status_3(self) -> None:
        self.write("odd.onnx", onnx_model("Det", "StringNormalizer"))
        for words in ("inspect odd.onnx", "run odd.onnx", "grad odd.onnx", "convert odd.onnx out.safetensors"):
            self.assertRegex(self.lacuna(words, 3), "Det.*StringNormalizer")

    def test_other_failures_give_their_cause_and_write_nothing(self) -> None:
        self.write("cut.onnx", onnx_model("Relu")[:40])
        self.write("table.csv", TABLE)
        self.write("notes.docx", "PK")
        self.write("clip.pose", pose_file())
        np.save(self.folder / "double.npy", X.astype(np.float64))
        before = set(self.folder.iterdir())
        for words, cause in {
            "run absent.onnx": "absent.onnx: cannot open",
            "run cut.onnx": "loading cut.onnx",
            "run table.csv": "is a data file",
            "run x.safetensors": "not a Lacuna graph",
            "run model.onnx --save=out.npz": '"x", f32[?, 3], is needed',
            "run model.onnx --inputs=model.onnx": "is a model",
            "run model.onnx --inputs=double.npy": "was fed f64[2, 3]",
            "run model.onnx --inputs=x.safetensors --output=z": 'no value is named "z"',
            "run model.onnx --inputs=x.safetensors --output=y --output=hidden --save=out.npy": "which holds one",
            "run model.onnx --inputs=x.safetensors --save=out.csv": "cannot save arrays as out.csv",
            "convert model.onnx out.pb": "cannot save a model as out.pb",
            "convert x.safetensors out.npz --missing=1": "--missing is for tables and poses",
            "run model.onnx --inputs=x.safetensors --missing=1": "--missing is for tables and poses",
            "convert clip.pose out.npz --dtype=f64": "--dtype is for tables",
            "convert table.csv absent/out.npz": "saving absent/out.npz",
            "inspect notes.docx": "its name does not end in",
            "run notes.docx": "its name does not end in",
            "run model.onnx --inputs=notes.docx": "its name does not end in",
        }.items():
            with self.subTest(words):
                self.assertIn(cause, self.lacuna(words, 1))
        self.assertEqual(set(self.folder.iterdir()), before)

    def test_a_table_becomes_values_and_valid(self) -> None:
        self.write("table.CSV", TABLE)
        report = self.lacuna("convert --missing -200 table.CSV out.safetensors --missing=6")
        self.assertEqual(report, "values 0: rain values 1: wind left out, as text: day")
        saved = load_file(self.folder / "out.safetensors")
        self.assertEqual(saved.keys(), {"values", "valid"})
        assert_array_equal(saved["values"], [[1.5, np.nan], [np.nan, 4], [2, np.nan]])
        assert_array_equal(saved["valid"], [[True, False], [False, True], [True, False]])

        self.lacuna("convert table.CSV out.npz --categories --dtype=f64")
        with np.load(self.folder / "out.npz") as archive:
            self.assertEqual(archive["values"].dtype, np.float64)
            assert_array_equal(archive["codes"], [[0], [1], [-1]])
        self.assertIn("codes i64[3, 1] 1 0 0.5 1", self.lacuna("inspect out.npz"))

    def test_safetensors_may_have_a_name_that_tables_also_use(self) -> None:
        self.write("x.data", (self.folder / "x.safetensors").read_bytes())
        self.assertIn("x f32[2, 3]", self.lacuna("inspect x.data"))

    def test_a_model_reads_tables_by_the_schema_that_it_holds(self) -> None:
        self.write("train.csv", "soil,a,b,c\nloam,1,2,-9\nclay,4,5,6\n")
        self.write("later.csv", "c,soil,b,a\n3,loam,2,1\n6,silt,-9,4\n")
        self.write("negate.onnx", onnx_model("Neg"))
        self.lacuna("convert negate.onnx graph")
        self.lacuna("convert train.csv train.npz --categories --missing=-9 --save-schema=graph")
        self.lacuna("convert graph copy")
        self.lacuna("run copy --inputs=later.csv --save=out.npy")
        self.write("ordered.csv", "a,b,c\n1,2,3\n4,,6\n")
        self.lacuna("run negate.onnx --inputs=ordered.csv --save=wanted.npy")
        assert_array_equal(np.load(self.folder / "out.npy"), np.load(self.folder / "wanted.npy"))
        self.assertIn("codes 0: soil", self.lacuna("convert later.csv out.npz --like=copy"))
        with np.load(self.folder / "out.npz") as archive:
            assert_array_equal(archive["codes"], [[1], [-1]])
        self.assertIn("soil text, 2 distinct 1", self.lacuna("inspect later.csv --like=train.csv"))
        self.lacuna("convert train.csv train.npz --save-schema=plain")
        self.assertIn("soil text, not read", self.lacuna("inspect later.csv --like=plain"))
        self.assertIn("cannot save a schema in", self.lacuna("convert train.csv a.npz --save-schema=negate.onnx", 1))

    def test_a_pose_becomes_values_and_valid(self) -> None:
        self.write("clip.pose", pose_file())
        self.lacuna("convert clip.pose out.npz --missing=2")
        with np.load(self.folder / "out.npz") as archive:
            assert_array_equal(archive["values"], np.reshape([1, np.nan, 3, 4, 5, 6, np.nan, np.nan], (2, 1, 2, 2)))
            assert_array_equal(archive["valid"], ~np.isnan(archive["values"]))

    def test_inspect_counts_what_is_missing(self) -> None:
        self.write("table.tsv", TABLE.replace(";", "\t"))
        self.write("clip.pose", pose_file())
        self.write("labels-idx1-ubyte.gz", gzip.compress(b"\0\0\x08\x01\0\0\0\x03\x01\x02\x06"))
        np.savez(self.folder / "arrays.npz", gaps=[1, np.nan, 2], empty=np.zeros((0, 2), np.int32))
        self.write("checkpoint", CHECKPOINT.read_bytes())
        for words, parts in {
            "table.tsv --missing=-200": ["3 rows, 3 columns", "3 missing cells", "wind f32[3] 1 4 5 6", "day text"],
            "clip.pose": ["1 missing points", "hand f32[2, 1, 2, 2] 2 1 3.5 6"],
            "labels-idx1-ubyte.gz": ["u8[3] 0 1 3 6"],
            "arrays.npz": ["empty i32[0, 2] 0 gaps f64[3] 1 1 1.5 2"],
            "x.safetensors": ["x f32[2, 3] 0"],
            "checkpoint": ["lacuna.kind: checkpoint", "optimizer/steps i64[]"],
        }.items():
            for part in parts:
                self.assertIn(part, self.lacuna(f"inspect {words}"))

    def test_names_cannot_steer_the_terminal(self) -> None:
        self.write("table.csv", "a\x1b[2J,b\n1,2\n")
        self.assertIn(r"a\x1b[2J f32[1]", self.lacuna("inspect table.csv"))
        self.write("odd.onnx", onnx_model("Relu", inputs=("x\x1b[2J",)))
        self.assertIn(r"x\x1b[2J", self.lacuna("run odd.onnx", 1))

    def test_the_flag_that_an_error_names_settles_it(self) -> None:
        for text, flag, wanted in (
            ("a,b\n1,2\n3,none\n", "--missing=none", [[1, 2], [3, np.nan]]),
            ("a,b\n1,2\n3,x\n", "--text-columns=b", [[1], [3]]),
            ("a,b\n1,2%\n3,4%\n", "--units=%", [[1, 2], [3, 4]]),
            ("a,b\n1,(2)\n", "--accounting", [[1, -2]]),
            ("a;b\n1.234;5\n", "--decimal=,", [[1234, 5]]),
            ("a:b\n1:2\n", "--separator=:", [[1, 2]]),
            ("a,b\nm,s\n1,2\n", "--header-rows=2", [[1, 2]]),
            ("a\tb;c\nx\ty;z\n", "--separator=tab --categories", np.zeros((1, 0))),
            ("1,2\n3,4\n", "--header-line=0", [[1, 2], [3, 4]]),
            ("a,b\nm,s\n1,2\n", "--first-line=3", [[1, 2]]),
            ("a,b\nx,1\ny,2\nTotal,3\n", "--last-line=3", [[1], [2]]),
            ("a\n1\n\n2\n", "--keep-empty-rows=true", [[1], [np.nan], [2]]),
            ("a,b\n1,2\n3\n4,5\n", "--ragged-rows", [[1, 2], [3, np.nan], [4, 5]]),
            ("a,b\nx,y\n", "--categories", np.zeros((1, 0))),
            ("a\n1e300\n", "--dtype=f64", [[1e300]]),
        ):
            with self.subTest(flag):
                self.write("table.csv", text)
                advice = self.lacuna("convert table.csv out.npz", 1).partition("On the command line:")[2]
                self.assertIn(flag.partition("=")[0], advice.split())
                self.lacuna(f"convert table.csv out.npz {flag}")
                with np.load(self.folder / "out.npz") as archive:
                    assert_array_equal(archive["values"], np.array(wanted))

    def test_limits_can_be_set(self) -> None:
        np.save(self.folder / "large.npy", np.zeros(1000))
        self.assertIn("command line: --max-bytes", self.lacuna("inspect large.npy --max-bytes=7KiB", 1))
        self.lacuna("inspect large.npy --max-bytes=8KiB")
        self.assertIn("command line: --max-items", self.lacuna("inspect model.onnx --max-items=1", 1))
