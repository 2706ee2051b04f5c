"""What each op means, plain and masked, written in PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Function = Callable[..., Tensor]


@dataclass
class Masked:
    """`value` is zero wherever `valid` is false."""

    value: Tensor
    valid: Tensor


def hide(value: Tensor, valid: Tensor) -> Masked:
    return Masked(torch.where(valid, value, 0), valid.expand_as(value))


def root(x: Tensor) -> Tensor:
    """A square root whose gradient at zero is zero, as std, norms and distances need."""
    return torch.where(x > 0, torch.where(x > 0, x, 1).sqrt(), 0)


IN_TORCH = (
    "abs neg square sqrt rsqrt reciprocal exp expm1 log log1p sin cos tan asin acos atan "
    "tanh erf sigmoid relu floor ceil sign"
)
UNARY: dict[str, Function] = {name: getattr(torch, name) for name in IN_TORCH.split()}
UNARY |= {"softplus": F.softplus, "silu": F.silu, "gelu": F.gelu, "elu": F.elu}
BINARY: dict[str, Function] = {
    name: getattr(torch, name) for name in ["add", "sub", "mul", "div", "pow", "maximum", "minimum", "atan2"]
}


def sliced(x: Tensor, index: list[list[int | None]]) -> Tensor:
    """`index` holds one [start, stop, step] for each leading axis."""
    for axis, bounds in enumerate(index):
        x = x.index_select(axis, torch.tensor(range(x.shape[axis])[slice(*bounds)], dtype=torch.long))
    return x


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return x[(slice(None),) * (axis % x.ndim) + (indices.reshape(-1),)].reshape(
        x.shape[: axis % x.ndim] + indices.shape + x.shape[axis % x.ndim + 1 :]
    )


def insert_spatial(source: Tensor, target: Tensor, row: int, column: int) -> Tensor:
    result = target.clone()
    result[..., row : row + source.shape[-2], column : column + source.shape[-1]] = source
    return result


def fill_spatial_border(x: Tensor, top: int, left: int, bottom: int, right: int, value: float) -> Tensor:
    inner = x[..., top : x.shape[-2] - bottom, left : x.shape[-1] - right]
    return insert_spatial(inner, torch.full_like(x, value), top, left)


# These only move elements, so a mask moves with its values.
MOVES: dict[str, Function] = {
    "reshape": lambda x, shape: x.reshape(shape),
    "permute": lambda x, axes: x.permute(axes),
    "squeeze": lambda x, axes: x.squeeze(axes),
    "unsqueeze": lambda x, axis: x.unsqueeze(axis),
    "broadcast_to": lambda x, shape: x.broadcast_to(shape),
    "flip": lambda x, axes: x.flip(axes),
    "tile": lambda x, repeats: x.tile(repeats),
    "slice": sliced,
    "split": lambda x, sizes, axis, part: x.split(sizes, axis)[part],
    "concat": lambda *xs, axis: torch.cat(xs, axis),
    "stack": lambda *xs, axis: torch.stack(xs, axis),
    "take": take,
    "take_along_axis": lambda x, indices, axis: x.take_along_dim(indices, axis),
}
PLAIN_ONLY: dict[str, Function] = {
    "where": torch.where,
    "clip": lambda x, low, high: x.clamp(low, high),
    "round": lambda x, digits: x.round(decimals=digits),
    "scatter_add": lambda x, indices, updates, axis: x.index_add(axis, indices, updates),
    "pad": lambda x, widths, value: F.pad(x, [n for pair in widths[::-1] for n in pair], value=value),
    "insert_spatial": insert_spatial,
    "fill_spatial_border": fill_spatial_border,
    "conv2d": F.conv2d,
    "max_pool2d": lambda x, window, stride, padding: F.max_pool2d(x, window, stride, padding),
    "avg_pool2d": lambda x, window, stride, padding: F.avg_pool2d(x, window, stride, padding, False, False),
    "argmax": lambda x, axis, keep_dims: x.argmax(axis, keep_dims),
    "argmin": lambda x, axis, keep_dims: x.argmin(axis, keep_dims),
}


def mean(x: Tensor, valid: Tensor) -> Tensor:
    return x.sum(-1) / valid.sum(-1).clamp(min=1)


def variance(x: Tensor, valid: Tensor, correction: int = 0) -> Tensor:
    deviation = torch.where(valid, x - mean(x, valid)[..., None], 0)
    return deviation.square().sum(-1) / (valid.sum(-1) - correction).clamp(min=1)


def stddev(x: Tensor, valid: Tensor, correction: int = 0) -> Tensor:
    return root(variance(x, valid, correction))


def lowered(x: Tensor, valid: Tensor) -> Tensor:
    return torch.where(valid, x, -1e4)


def cosine_similarity(x: Tensor, y: Tensor, _valid: Tensor) -> Tensor:
    lengths = root(x.square().sum(-1) * y.square().sum(-1))
    return (x * y).sum(-1) / torch.where(lengths > 0, lengths, 1)


# Each reduces the last axis of its operands; the last argument says which entries count.
REDUCTIONS: dict[str, Function] = {
    "sum": lambda x, _: x.sum(-1),
    "mean": mean,
    "prod": lambda x, valid: torch.where(valid, x, 1).prod(-1),
    "max": lambda x, valid: lowered(x, valid).amax(-1),
    "min": lambda x, valid: -lowered(-x, valid).amax(-1),
    "variance": variance,
    "stddev": stddev,
    "logsumexp": lambda x, valid: lowered(x, valid).logsumexp(-1),
    "norm1": lambda x, _: x.abs().sum(-1),
    "norm2": lambda x, _: root(x.square().sum(-1)),
    "norm_max": lambda x, _: x.abs().amax(-1),
}
PAIR_REDUCTIONS: dict[str, Function] = {
    "dot": lambda x, y, _: (x * y).sum(-1),
    "euclidean_distance": lambda x, y, _: root((x - y).square().sum(-1)),
    "manhattan_distance": lambda x, y, _: (x - y).abs().sum(-1),
    "cosine_similarity": cosine_similarity,
}
ALONG_AXIS: dict[str, Function] = {
    "softmax": lambda x, valid, axis: lowered(x, valid).softmax(axis),
    "log_softmax": lambda x, valid, axis: lowered(x, valid).log_softmax(axis),
    "cumsum": lambda x, _, axis: x.cumsum(axis),
}


def joint(operands: list[Masked], hidden_value: float) -> tuple[list[Tensor], Tensor]:
    valid = torch.stack(torch.broadcast_tensors(*(x.valid for x in operands))).all(0)
    return [torch.where(valid, x.value, hidden_value) for x in operands], valid


def reduce(
    function: Function,
    operands: list[Masked],
    axes: list[int] | None,
    keep_dims: bool,
    missing: str = "skip",
    **extra: int,
) -> Masked:
    values, valid = joint(operands, 0)
    reduced = [axis % valid.ndim for axis in (range(valid.ndim) if axes is None else axes)]
    kept = [axis for axis in range(valid.ndim) if axis not in reduced]
    shape = [1 if axis in reduced else n for axis, n in enumerate(valid.shape) if keep_dims or axis in kept]
    *values, valid = (x.permute(kept + reduced).reshape(*shape, -1) for x in (*values, valid))
    enough = valid.sum(-1) > extra.get("correction", 0)
    return hide(function(*values, valid, **extra), enough & (valid.all(-1) | (missing == "skip")))


def matmul(a: Masked, b: Masked, missing: str = "skip") -> Masked:
    terms = a.valid.double() @ b.valid.double()
    return hide(a.value @ b.value, terms > 0 if missing == "skip" else terms == a.value.shape[-1])


def apply_masked(op: str, args: list[Masked], attrs: dict[str, Any]) -> Masked:
    if function := (UNARY | BINARY).get(op):
        values, valid = joint(args, 0.5)
        return hide(function(*values), valid)
    if function := MOVES.get(op):
        masks = [x.valid if x.value.is_floating_point() else x.value for x in args]
        return Masked(function(*(x.value for x in args), **attrs), function(*masks, **attrs))
    if function := (REDUCTIONS | PAIR_REDUCTIONS).get(op):
        return reduce(function, args, **attrs)
    if function := ALONG_AXIS.get(op):
        return hide(function(args[0].value, args[0].valid, **attrs), args[0].valid)
    assert op == "matmul", op
    return matmul(args[0], args[1], **attrs)


def apply(op: str, args: list[Tensor | Masked], attrs: dict[str, Any]) -> Tensor | Masked:
    if op == "fill":
        assert isinstance(args[0], Masked)
        return torch.where(args[0].valid, args[0].value, attrs["value"])
    if op in PLAIN_ONLY:
        return PLAIN_ONLY[op](*args, **attrs)
    lifted = [x if isinstance(x, Masked) else Masked(x, torch.ones_like(x, dtype=torch.bool)) for x in args]
    result = apply_masked(op, lifted, attrs)
    return result if any(isinstance(x, Masked) for x in args) else result.value
