"""Writes the export_* cases: scripted loops, newer opsets, narrow types and scikit-learn, with onnxruntime's outputs.

Usage: python other_exports.py (needs torch, onnx, onnxscript, onnxruntime, safetensors, scikit-learn and skl2onnx)
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from case_files import Arrays, folder_for, save_values
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from skl2onnx import to_onnx
from sklearn import compose, impute, linear_model, pipeline, preprocessing
from torch import Tensor, nn
from torch.jit._script import script


class Stepper(nn.Module):
    """A counted loop with a branch and a list, and then a loop that stops by its values."""

    def __init__(self) -> None:
        super().__init__()
        self.step = nn.Linear(4, 4)

    def forward(self, x: Tensor) -> Tensor:
        state = torch.zeros_like(x[:, 0])
        states: list[Tensor] = []
        for t in range(x.size(1)):
            mixed = self.step(state + x[:, t])
            state = mixed.tanh() if bool(x[:, t].sum() > 0) else mixed.sigmoid()
            states.append(state)
        y = torch.stack(states, 1)
        while bool(y.abs().sum() > 1):
            y = y.sin() / 2
        return y


class Elman(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.RNN(4, 3, num_layers=2, nonlinearity="relu", bidirectional=True, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)[0]


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.mix, self.groups = nn.RMSNorm(4), nn.Linear(4, 16), nn.GroupNorm(2, 4)
        for weight in self.parameters():
            nn.init.normal_(weight)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.mix(self.norm(x)).unflatten(2, (8, 2)).transpose(1, 2).split([4, 2, 2], 1)
        return self.groups(F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)).tanh()


def save(name: str, model: onnx.ModelProto, x: Any, gradients: Arrays | None = None, trainable: int = 0) -> None:  # noqa: ANN401
    # The exporter's notes quote the paths of the machine that it ran on.
    def clean(graph: onnx.GraphProto) -> None:
        for part in (graph, *graph.node):
            part.doc_string = ""
            del part.metadata_props[:]
        del graph.value_info[:]
        for attribute in (attribute for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
            clean(attribute.g)

    clean(model.graph)
    folder = folder_for(f"export_{name}")
    onnx.save(model, folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    # Fusing would bring in integer kernels that saturate on some processors.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    runtime = onnxruntime.InferenceSession(folder / "model.onnx", options)
    expected = {}
    for output, value in zip(runtime.get_outputs(), runtime.run(None, {"x": x}), strict=True):
        is_maps = isinstance(value, list)
        expected[output.name] = np.array([list(row.values()) for row in value], np.float32) if is_maps else value
    save_values(folder, {"x": x}, expected, gradients or {}, trainable)


def exported(model: nn.Module, example: Tensor, **options: Any) -> onnx.ModelProto:  # noqa: ANN401
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        torch.onnx.export(model.eval(), (example,), path, input_names=["x"], output_names=["output"], **options)
        return onnx.load(path)


def write_sequence_model(name: str, model: nn.Module, **options: Any) -> None:  # noqa: ANN401
    x = torch.randn(3, 6, 4, requires_grad=True)
    model(x).sum().backward()
    gradients = {"x": x.grad.numpy()}
    if name == "loops":
        gradients |= {key: weight.grad.numpy() for key, weight in model.named_parameters()}
    trainable = sum(weight.numel() for weight in model.parameters())
    save(name, exported(model, torch.randn(2, 5, 4), **options), x.detach().numpy(), gradients, trainable)


class Samples(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.left = iter([{"x": torch.randn(2, 2, 6, 6).numpy()} for _ in range(4)])

    def get_next(self) -> Arrays | None:
        return next(self.left, None)


def write_narrow_models() -> None:
    network = nn.Sequential(nn.Conv2d(2, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(64, 5, bias=False))
    x = torch.randn(2, 2, 6, 6)
    with tempfile.TemporaryDirectory() as scratch:
        plain, made = Path(scratch) / "plain.onnx", Path(scratch) / "made.onnx"
        onnx.save(exported(network, x, dynamo=False, opset_version=17), plain)
        save("float16", convert_float_to_float16(onnx.load(plain), keep_io_types=True), x.half().float().numpy())
        quantization.quantize_dynamic(plain, made, weight_type=quantization.QuantType.QUInt8)
        save("quantised_dynamic", onnx.load(made), x.numpy())
        for name, form in (("qdq", quantization.QuantFormat.QDQ), ("ops", quantization.QuantFormat.QOperator)):
            quantization.quantize_static(plain, made, Samples(), form, per_channel=True, reduce_range=True)
            save(f"quantised_{name}", onnx.load(made), x.numpy())


def write_pipeline() -> None:
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(3, 2, (60, 3)), random.integers(0, 3, 60)]).astype(np.float32)
    labels = 10 * (x[:, 0] + x[:, 3] > 4) + 5 * (x[:, 1] > 5)
    x[::4, 1] = np.nan
    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    columns = compose.make_column_transformer(
        (numbers, [0, 1, 2]), (preprocessing.OneHotEncoder(sparse_output=False), [3])
    )
    model = pipeline.make_pipeline(columns, linear_model.LogisticRegression()).fit(x, labels)
    proto = to_onnx(model, x[:1], name="pipeline")
    onnx_input = proto.graph.input[0].name
    for node in proto.graph.node:
        node.input[:] = ["x" if name == onnx_input else name for name in node.input]
    proto.graph.input[0].name = "x"
    save("scikit_learn", proto, x[:9], trainable=model[-1].coef_.size + model[-1].intercept_.size)


def main() -> None:
    torch.manual_seed(0)
    traced = {"dynamo": False, "dynamic_axes": {"x": {0: "batch", 1: "time"}}, "opset_version": 17}
    write_sequence_model("loops", script(Stepper()), do_constant_folding=False, **traced)
    write_sequence_model("rnn", Elman(), **traced)
    write_sequence_model("decoder", Decoder(), dynamo=True, opset_version=23, dynamic_shapes=[{0: "batch", 1: "time"}])
    write_narrow_models()
    write_pipeline()


if __name__ == "__main__":
    main()
