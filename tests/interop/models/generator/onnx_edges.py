"""Writes the case edges_onnx: element-wise ops and reductions at ties, zeros, tails and negative attributes.

The values are onnxruntime's. ONNX defines no gradients, so they are those of the op's function in PyTorch.

Usage: python onnx_edges.py (needs torch, onnx, onnxruntime and safetensors)
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from case_files import folder_for, save_values
from edge_cases import EXTREMES, PAIRS, POINTS, TIES, WHOLE_PAIRS, Array, Use, feeds_of, split_by_gradient, weights_for
from onnx import helper, numpy_helper

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSwish IsInf IsNaN Log Mish
    Neg Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh"""
BINARY = {"Add": torch.add, "Div": torch.div, "Max": torch.maximum, "Min": torch.minimum, "Mul": torch.mul}
BINARY |= {"Pow": torch.pow, "Sub": torch.sub, "Sum": torch.add, "Mean": lambda a, b: (a + b) / 2}
COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
REDUCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    "ReduceL1": lambda x, axis: torch.linalg.vector_norm(x, 1, axis),
    "ReduceL2": lambda x, axis: torch.linalg.vector_norm(x, 2, axis),
    "ReduceLogSum": lambda x, axis: x.sum(axis).log(),
    "ReduceLogSumExp": torch.logsumexp,
    "ReduceMax": torch.amax,
    "ReduceMean": torch.mean,
    "ReduceMin": torch.amin,
    "ReduceProd": torch.prod,
    "ReduceSum": torch.sum,
    "ReduceSumSquare": lambda x, axis: x.square().sum(axis),
}


@dataclass
class Op:
    name: str
    twin: Callable[..., torch.Tensor] | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    constants: tuple[Any, ...] = ()


def constant(name: str, value: Any) -> onnx.NodeProto:  # noqa: ANN401
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(value)))


def nodes_of(use: Use) -> list[onnx.NodeProto]:
    op = use.function
    constants = [constant(f"{use.name}.c{i}", value) for i, value in enumerate(op.constants)]
    inputs = use.input_names() + [node.output[0] for node in constants]
    return [*constants, helper.make_node(op.name, inputs, [f"{use.name}.y"], **op.attributes)]


def model_of(uses: list[Use], tail: list[onnx.NodeProto]) -> onnx.ModelProto:
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds_of(uses).items()
    ]
    nodes = [node for use in uses for node in nodes_of(use)] + tail
    graph = helper.make_graph(nodes, "edges", inputs, [helper.make_empty_tensor_value_info(nodes[-1].output[0])])
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])


def evaluate(use: Use) -> list[Array]:
    (y,) = onnxruntime.InferenceSession(model_of([use], []).SerializeToString()).run(None, feeds_of([use]))
    if not use.differentiated or use.function.twin is None or y.dtype.kind != "f":
        return [y]
    inputs = [torch.tensor(x, requires_grad=True) for x in use.inputs]
    use.function.twin(*inputs).backward(torch.tensor(weights_for(y.shape)))
    return [y, *(x.grad.numpy() for x in inputs)]


def element_wise() -> Iterator[Use]:
    for name in UNARY.split():
        # At minus infinity onnxruntime's Gelu is NaN, and Lacuna's is the limit.
        points = POINTS[1:] if name == "Gelu" else POINTS
        yield Use(name, Op(name, getattr(F, name.lower(), None) or getattr(torch, name.lower())), [points])
    yield from (Use(name, Op(name, twin), PAIRS) for name, twin in BINARY.items())
    yield from (Use(name, Op(name), PAIRS) for name in COMPARISONS)
    yield from (Use(f"{name}.int32", Op(name), WHOLE_PAIRS) for name in ("Div", "Max", "Min", "Mod"))
    yield Use("Mod.fmod", Op("Mod", None, {"fmod": 1}), PAIRS)
    # PyTorch's gradient rounds the quotient by 0.1, which its value does not.
    yield Use("Mod.exact", Op("Mod", torch.fmod, {"fmod": 1}), [np.round(x) for x in PAIRS])
    yield Use("Mod.fmod.int32", Op("Mod", None, {"fmod": 1}), WHOLE_PAIRS)
    yield Use(
        "PRelu", Op("PRelu", lambda x, slope: F.prelu(x[None], slope)[0]), [x[np.isfinite(PAIRS[1])] for x in PAIRS]
    )
    yield Use("HardSigmoid", Op("HardSigmoid", F.hardsigmoid, {"alpha": 1 / 6}), [POINTS])
    yield Use("HardSigmoid.negative", Op("HardSigmoid", None, {"alpha": -0.5, "beta": -1.0}), [POINTS])
    yield Use("Selu.negative", Op("Selu", None, {"alpha": -2.0, "gamma": -0.5}), [POINTS])
    yield Use("Gelu.tanh", Op("Gelu", lambda x: F.gelu(x, approximate="tanh"), {"approximate": "tanh"}), [POINTS[1:]])
    for alpha in (-0.5, 0.0, 2.0):
        for name, twin in (("Elu", F.elu), ("LeakyRelu", F.leaky_relu)):
            yield Use(f"{name}.{alpha}", Op(name, lambda x, f=twin, a=alpha: f(x, a), {"alpha": alpha}), [POINTS])
    # No point is a bound, at which Lacuna's gradient passes and PyTorch 2.16's does not. Nor is one infinite, which
    # onnxruntime makes finite where a bound is omitted.
    for bounds in ((0.25, 2), (4, 2), (0.75,)):
        op = Op("Clip", lambda x, bounds=bounds: x.clamp(*bounds), {}, tuple(np.float32(bound) for bound in bounds))
        yield Use(f"Clip.{bounds[0]}", op, [POINTS[~np.isinf(POINTS)]])


def reductions() -> Iterator[Use]:
    for name, twin in REDUCTIONS.items():
        op = Op(name, lambda x, twin=twin: twin(x, -1), {"keepdims": 0}, ([-1],))
        yield Use(name, op, [np.abs(TIES) + 1 if name == "ReduceLogSum" else TIES])
        yield Use(f"{name}.extremes", op, [EXTREMES[:4]], differentiated=False)
        if name != "ReduceMean":
            yield Use(f"{name}.empty", Op(name, None, {}, ([1],)), [TIES[:, :0]])
        if "Log" not in name:
            yield Use(f"{name}.int32", op, [-TIES.astype(np.int32)])
    for last in (0, 1):
        for name in ("ArgMax", "ArgMin"):
            yield Use(f"{name}.{last}", Op(name, None, {"axis": -1, "select_last_index": last}), [TIES])
        yield Use(f"CumSum.{last}", Op("CumSum", None, {"exclusive": 1, "reverse": last}, (-1,)), [EXTREMES[[0, 2, 3]]])
    for name, share in (("Softmax", torch.softmax), ("LogSoftmax", torch.log_softmax)):
        yield Use(name, Op(name, lambda x, share=share: share(x, -1)), [EXTREMES[[1, 4]]])


def main() -> None:
    uses = [part for use in element_wise() for part in split_by_gradient(use, evaluate)] + list(reductions())
    gradients: dict[str, Any] = {}
    expected, terms, weights = {}, [], []
    for use in uses:
        expected[f"{use.name}.y"], *found = evaluate(use)
        gradients |= dict(zip(use.input_names(), found, strict=False))
        if found:
            terms.append(helper.make_node("Reshape", [f"{use.name}.y", "flat"], [f"{use.name}.flat"]))
            weights.append(weights_for(expected[f"{use.name}.y"].shape).ravel())
    tail = [constant("flat", [-1]), constant("weights", np.concatenate(weights)), *terms]
    tail.append(helper.make_node("Concat", [term.output[0] for term in terms], ["terms"], axis=0))
    tail.append(helper.make_node("Mul", ["terms", "weights"], ["output"]))
    folder = folder_for("edges_onnx")
    onnx.save(model_of(uses, tail), folder / "model.onnx")
    save_values(folder, feeds_of(uses), expected, gradients, 0)


if __name__ == "__main__":
    main()
