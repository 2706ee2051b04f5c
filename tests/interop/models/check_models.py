"""Runs model cases through the `lacuna` command and compares what it writes.

A FOLDER holds one case a sub-folder, in the layout of README.md or in that of ONNX's backend tests. The exit status is
1 if a case gives a wrong result, or is refused although onnx_ops.txt covers it, and 77 if a folder does not exist.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from safetensors.numpy import load_file, save_file

Arrays = dict[str, np.ndarray[Any, Any]]
UNSUPPORTED = 3
NO_FOLDER = 77
REQUIRED_OPS = set(Path(__file__).with_name("onnx_ops.txt").read_text().split())
REQUIRED_TYPES = {getattr(onnx.TensorProto, name) for name in ("FLOAT", "DOUBLE", "INT32", "INT64", "BOOL", "UINT8")}
# Other types are fed and compared in the dtype that Lacuna holds them in.
WIDER_DTYPES = {
    getattr(onnx.TensorProto, name): dtype
    for dtype, names in (
        (np.float32, "FLOAT16 BFLOAT16 FLOAT8E4M3FN FLOAT8E4M3FNUZ FLOAT8E5M2 FLOAT8E5M2FNUZ FLOAT4E2M1"),
        (np.int32, "INT2 UINT2 INT4 UINT4 INT8 INT16 UINT16"),
        (np.int64, "UINT32"),
    )
    for name in names.split()
}
# Their cases hold one draw of another generator.
RANDOM_OPS = {"Bernoulli", "RandomUniformLike"}
OLDEST_OPSET = 7
# Training-mode nodes, a pool's indices and three-dimensional windows may be refused.
OPTIONAL_WORDS = ("training", "argmax_2d", "with_argmax", "pool_3d", "pool3d")
PACKAGED_CASES = Path(onnx.__file__).parent / "backend/test/data/node"


@dataclass
class Case:
    model: Path
    inputs: Arrays
    expected: Arrays
    gradients: Arrays
    required: bool = True


def own_case(folder: Path) -> Case:
    paths = (folder / f"{name}.safetensors" for name in ("inputs", "expected", "gradients"))
    inputs, expected, gradients = (load_file(path) if path.exists() else {} for path in paths)
    return Case(model_in(folder), inputs, expected, gradients)


def model_in(folder: Path) -> Path:
    return folder / ("model.pb" if (folder / "model.pb").exists() else "model.onnx")


def signature(op: str, opset: int) -> tuple[list[str], list[str]] | None:
    if not onnx.defs.has(op, opset):
        return None
    schema = onnx.defs.get_schema(op, opset)
    return sorted(schema.attributes), [argument.name for argument in schema.inputs]


def move_into_range(model: onnx.ModelProto) -> None:
    """Many cases have the opset in which their op last changed, however old. They hold in our oldest too."""
    ops = {node.op_type for node in model.graph.node}
    for entry in model.opset_import:
        if not entry.domain and all(signature(op, entry.version) == signature(op, OLDEST_OPSET) for op in ops):
            entry.version = max(entry.version, OLDEST_OPSET)


def widened(tensor: onnx.TensorProto) -> np.ndarray[Any, Any]:
    array = numpy_helper.to_array(tensor)
    return array.astype(WIDER_DTYPES.get(tensor.data_type, array.dtype))


def backend_case(folder: Path, scratch: Path) -> Case | None:
    """None where the case's values are not tensors that a dtype holds, or are random."""
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
    if types - REQUIRED_TYPES - WIDER_DTYPES.keys() or any(node.op_type in RANDOM_OPS for node in graph.node):
        return None
    # Before onnx had an array type for bfloat16, its cases stored truncated bits as uint16, against their own models.
    held = {onnx.load_tensor(path).data_type for path in (folder / "test_data_set_0").glob("*.pb")}
    if onnx.TensorProto.BFLOAT16 in types - held:
        return None
    stored = {tensor.name for tensor in graph.initializer}

    def read(kind: str, names: list[str]) -> Arrays:
        paths = (folder / "test_data_set_0" / f"{kind}_{index}.pb" for index in range(len(names)))
        return {name: widened(onnx.load_tensor(path)) for name, path in zip(names, paths, strict=True)}

    move_into_range(model)
    onnx.save(model, scratch / "model.onnx")
    required = (
        types <= REQUIRED_TYPES
        and all(node.op_type in REQUIRED_OPS for node in graph.node)
        and all(not entry.domain and entry.version >= OLDEST_OPSET for entry in model.opset_import)
        and not any(word in folder.name for word in OPTIONAL_WORDS)
    )
    inputs = read("input", [value.name for value in graph.input if value.name not in stored])
    outputs = read("output", [value.name for value in graph.output])
    return Case(scratch / "model.onnx", inputs, outputs, {}, required)


def difference(actual: Arrays, expected: Arrays) -> str | None:
    for name, want in expected.items():
        got = actual.get(name)
        if got is None or (got.shape, got.dtype) != (want.shape, want.dtype):
            return f"{name}: expected {want.dtype}{list(want.shape)}"
        exact = want.dtype.kind != "f"
        if not np.allclose(got, want, rtol=0 if exact else 1e-3, atol=0 if exact else 1e-5, equal_nan=True):
            return f"{name}: values differ"
    return None


def judge(lacuna: str, case: Case, scratch: Path) -> tuple[str, str]:
    inputs, saved = scratch / "inputs.safetensors", scratch / "saved.safetensors"
    save_file(case.inputs, inputs)
    calls = [(["run", *(f"--output={name}" for name in case.expected)], case.expected)]
    if case.gradients:
        calls.append((["grad", "--of=output", *(f"--wrt={name}" for name in case.gradients)], case.gradients))
    for words, expected in calls:
        saved.unlink(missing_ok=True)
        command = [lacuna, *words, str(case.model), f"--inputs={inputs}", f"--save={saved}"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        if done.returncode == UNSUPPORTED and not case.required:
            return "skipped", " ".join(done.stderr.split("unsupported:")[-1].split())
        if done.returncode != 0:
            return "failed", f"exit {done.returncode}: {done.stderr.strip()[:400]}"
        if fault := difference(load_file(saved), expected):
            return "failed", f"{words[0]}: {fault}"
    return "passed", ""


def cases_in(roots: list[Path], prefix: str) -> Iterator[Path]:
    return (folder for root in roots for folder in sorted(root.glob(f"{prefix}*")) if model_in(folder).exists())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lacuna", help="the command")
    parser.add_argument("folders", metavar="FOLDER", type=Path, nargs="*", help="by default, the onnx package's cases")
    parser.add_argument("--prefix", default="", help="run only the cases whose names start so")
    parser.add_argument("--at-least", type=int, default=1, help="how many cases must pass")
    parser.add_argument("--skipped", action="store_true", help="list the skipped cases too, with what they need")
    options = parser.parse_args()
    for root in options.folders:
        if not root.is_dir():
            print(f"there is no folder {root}")
            return NO_FOLDER

    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for folder in cases_in(options.folders or [PACKAGED_CASES], options.prefix):
            case = backend_case(folder, Path(scratch)) if (folder / "test_data_set_0").exists() else own_case(folder)
            verdict, reason = judge(options.lacuna, case, Path(scratch)) if case else ("skipped", "its values")
            tally[verdict] += 1
            if case and case.required and verdict == "passed":
                tally["required"] += 1
            if verdict == "failed" or (verdict == "skipped" and options.skipped):
                print(f"{folder.name}: {reason}")
    print(f"{tally['passed']} passed ({tally['required']} required),", end=" ")
    print(f"{tally['failed']} failed, {tally['skipped']} skipped")
    return int(tally["failed"] > 0 or tally["passed"] < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
