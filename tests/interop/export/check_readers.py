"""Gives our ONNX exports to onnx.checker and onnxruntime, and our log to TensorBoard's own reader.

Usage: check_readers.py INTEROP_EXPORT_TESTS
"""

import csv
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from safetensors import safe_open
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

Arrays = dict[str, NDArray[Any]]
# As a share of the largest magnitude in a result, or of 1 if that is larger.
TOLERANCES = {"float32": 1e-4, "float64": 1e-10}
STATE_DTYPES = {"tensor(float)": "float32", "tensor(int64)": "int64", "tensor(bool)": "bool"}
# onnxruntime has no float64 kernel for Conv, GRU, Erf and several other ops.
NO_KERNEL = re.compile("NOT_IMPLEMENTED|does not support double")


def require_close(name: str, found: NDArray[Any], wanted: NDArray[Any]) -> None:
    if wanted.dtype.kind != "f":
        np.testing.assert_array_equal(found, wanted, err_msg=name)
        return
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=TOLERANCES[wanted.dtype.name] * scale, err_msg=name)


def first_state(session: onnxruntime.InferenceSession, feeds: Arrays) -> Arrays:
    """The inputs that an output is fed back to, as a stream starts."""
    outputs = {entry.name for entry in session.get_outputs()}
    state = {
        entry.name: np.zeros(entry.shape, STATE_DTYPES[entry.type])
        for entry in session.get_inputs()
        if f"{entry.name}.next" in outputs
    }
    return {
        name: session.run([f"{name}.first"], feeds | state)[0] if f"{name}.first" in outputs else zeros
        for name, zeros in state.items()
    }


def check_model(model: Path, tensors: Arrays, compare_values: bool) -> str:
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    runs: dict[str, dict[str, Arrays]] = defaultdict(lambda: defaultdict(dict))
    for key, tensor in tensors.items():
        run_number, role, name = key.split("/")
        runs[run_number][role][name] = tensor
    state = first_state(session, runs["0"]["feed"])
    for number in sorted(runs, key=int):
        run = runs[number]
        feeds = {entry.name: (run["feed"] | state)[entry.name] for entry in session.get_inputs()}
        state = {name: session.run([f"{name}.next"], feeds)[0] for name in state}
        for (name, wanted), found in zip(run["result"].items(), session.run(list(run["result"]), feeds), strict=True):
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), f"{name} is {found.dtype}{found.shape}"
            if compare_values:
                require_close(name, found, wanted)
    return "agree" if compare_values else "run, with draws of their own"


def check_models(folder: Path) -> bool:
    tally: Counter[str] = Counter()
    for model in sorted(folder.glob("*.onnx"), key=lambda path: int(path.stem)):
        with safe_open(model.with_suffix(".safetensors"), "numpy") as file:
            metadata, names = file.metadata(), file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
        try:
            tally[check_model(model, tensors, metadata["compare"] == "values")] += 1
        except Exception as error:  # onnxruntime's have no common base.
            if NO_KERNEL.search(str(error)) and any(tensor.dtype == np.float64 for tensor in tensors.values()):
                tally["are valid, but beyond onnxruntime's float64"] += 1
                continue
            print(f"{metadata['name']}: {' '.join(str(error).split())[:400]}")
            tally["failed"] += 1
    print("; ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))
    return tally["failed"] == 0 and tally["agree"] > 0


def check_log(folder: Path) -> None:
    with (folder / "history.csv").open() as file:
        history = list(csv.DictReader(file))
    points = EventAccumulator(str(folder / "run")).Reload().Scalars("Übung/loss")
    assert [point.step for point in points] == [int(epoch["step"]) for epoch in history] == [4, 8, 12, 16, 20]
    losses = [float(epoch["training_loss"]) for epoch in history]
    np.testing.assert_allclose([point.value for point in points], losses, 1e-6)
    print(f"TensorBoard read {len(points)} points")


def main(writer: str) -> int:
    onnxruntime.disable_telemetry_events()
    with tempfile.TemporaryDirectory() as folder:
        command = [writer, "--no-skip", "--test-case=files for other readers"]
        subprocess.run(command, env={**os.environ, "LACUNA_EXPORTS": folder}, check=True)
        check_log(Path(folder))
        return 0 if check_models(Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
