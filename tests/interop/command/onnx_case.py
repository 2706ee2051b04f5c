"""Runs ONNX models that are written as text, through the `lacuna` command and through onnxruntime."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
from command_case import CommandCase
from numpy.testing import assert_allclose
from safetensors.numpy import load_file, save_file

Array = np.ndarray[Any, Any]
UNSUPPORTED = 3


def floats(*shape: int, dtype: type = np.float32) -> Array:
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


class OnnxCase(CommandCase):
    def model(self, text: str, opset: int = 21, **stored: Array) -> None:
        header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1, "ai.onnx.ml": 1]>'
        model = onnx.parser.parse_model(header + text)
        model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in stored.items())
        onnx.save(model, self.folder / "model.onnx")

    def feed(self, inputs: dict[str, Array]) -> str:
        save_file(inputs, self.folder / "in.safetensors")
        return "model.onnx --inputs=in.safetensors"

    def ours(self, words: str = "run", **inputs: Array) -> dict[str, Array]:
        self.lacuna(f"{words} {self.feed(inputs)} --save=out.safetensors")
        return dict(load_file(self.folder / "out.safetensors"))

    def theirs(self, **inputs: Array) -> dict[str, Array]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        # It would otherwise quantise the other factor of a quantised weight.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        runtime = onnxruntime.InferenceSession(self.folder / "model.onnx", options)
        return dict(zip((value.name for value in runtime.get_outputs()), runtime.run(None, inputs), strict=True))

    def agree(self, **inputs: Array) -> None:
        ours = self.ours("run", **inputs)
        for name, theirs in self.theirs(**inputs).items():
            assert_allclose(ours[name], theirs, rtol=1e-4, atol=1e-5, err_msg=name, strict=True)

    def agree_with_slope(self, x: Array, **others: Array) -> None:
        """Also holds the gradient of the sum of y, along one direction, to onnxruntime's central difference."""
        self.agree(x=x, **others)
        way = np.array(np.random.default_rng(1).normal(size=x.shape), x.dtype)
        step, tolerance = (1e-6, 1e-6) if x.dtype == np.float64 else (2e-3, 5e-3)
        above, below = (self.theirs(x=x + by * way, **others)["y"].sum(dtype=np.float64) for by in (step, -step))
        slope = self.ours("grad --of=y --wrt=x", x=x, **others)["x"]
        assert_allclose((slope * way).sum(), (above - below) / (2 * step), rtol=tolerance, atol=tolerance)
