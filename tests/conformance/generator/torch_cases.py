"""Random cases for every op but strided slice and gather_nd, with oracle.py as the oracle.

Usage: torch_cases.py OUT_DIR SEED

A case is kept only if central differences confirm its gradient and float32 reproduces it.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import oracle
import torch
from case_format import Array, Json, cotangent, distinct, header, numbers, step, tensor, write

Cases = Iterator[Json | None]
Wrap = Callable[[Array], Array]
rng = np.random.default_rng(int(sys.argv[2]))
DOMAINS: dict[str, tuple[float, float]] = dict.fromkeys(
    ["sqrt", "rsqrt", "reciprocal", "log", "log1p", "pow", "div"], (0.25, 3)
)
DOMAINS |= dict.fromkeys(["asin", "acos", "tan"], (-0.875, 0.875))
BROADCASTS = [((2, 3), (2, 3)), ((3, 1, 2), (4, 1)), ((), (5,)), ((2, 3), ()), ((19,), (2, 1)), ((0, 3), (3,))]


def values(*shape: int, op: str = "") -> Array:
    return distinct(rng, shape, *DOMAINS.get(op, (-2, 2)))


def poisoned(x: Array) -> Array:
    hidden = np.asarray(rng.random(x.shape) < rng.choice([0.2, 0.4, 0.4, 0.6, 1.0], p=[0.3, 0.3, 0.2, 0.17, 0.03]))
    if x.ndim > 1 and x.size and rng.random() < 0.5:
        hidden[0] = True
    poison = rng.choice([np.nan, np.inf, -np.inf, 0, -200, 1e30], x.shape)
    return np.ma.MaskedArray(np.where(hidden, poison, x), hidden)


def run(inputs: Json, steps: list[Json], dtype: torch.dtype = torch.float64) -> tuple[Json, torch.Tensor, Array | None]:
    leaves: Json = {}
    env: Json = {}
    for name, array in inputs.items():
        value = torch.tensor(np.ma.getdata(array))
        if value.is_floating_point():
            value = leaves[name] = value.to(dtype).requires_grad_()
        masked = isinstance(array, np.ma.MaskedArray)
        env[name] = oracle.hide(value, torch.tensor(~np.ma.getmaskarray(array))) if masked else value
    for index, entry in enumerate(steps):
        result = env[f"${index}"] = oracle.apply(entry["op"], [env[n] for n in entry["in"]], entry["attrs"])
    if isinstance(result, oracle.Masked):
        return leaves, result.value, result.valid.numpy()
    return leaves, result, None


def gradients(y: torch.Tensor, leaves: Json) -> Json:
    if not y.requires_grad:
        return {name: torch.zeros_like(leaf) for name, leaf in leaves.items()}
    return dict(
        zip(
            leaves, torch.autograd.grad(y, list(leaves.values()), None, True, True, materialize_grads=True), strict=True
        )
    )


def derivatives(inputs: Json, steps: list[Json], seed: Array, dtype: torch.dtype) -> list[Json]:
    leaves, y, _ = run(inputs, steps, dtype)
    first = gradients((y * torch.tensor(seed, dtype=dtype)).sum(), leaves)
    second = gradients(sum(g.square().sum() for g in first.values()) / 2, leaves)
    return [{name: g.detach().numpy() for name, g in group.items()} for group in ({"y": y}, first, second)]


def differences_agree(inputs: Json, steps: list[Json], seed: Array, first: Json) -> bool:
    direction = {name: rng.standard_normal(g.shape) for name, g in first.items()}

    def at(offset: float) -> float:
        moved = inputs | {name: inputs[name] + offset * d for name, d in direction.items()}
        for name in direction:
            if isinstance(inputs[name], np.ma.MaskedArray):
                moved[name] = np.ma.MaskedArray(inputs[name].data + offset * direction[name], inputs[name].mask)
        return float((run(moved, steps)[1].detach().numpy() * seed).sum())

    slope = sum(float((first[name] * d).sum()) for name, d in direction.items())
    sides = [(at(1e-7) - at(0)) / 1e-7, (at(0) - at(-1e-7)) / 1e-7]
    return bool(np.allclose(sides, slope, rtol=1e-4, atol=1e-5))


def case(inputs: Json, *steps: Json) -> Json | None:
    _, y, valid = run(inputs, list(steps))
    output = y.detach().numpy()
    result = header("-".join(entry["op"] for entry in steps), inputs, list(steps))
    result["output"] = tensor(output if valid is None else np.ma.MaskedArray(output, ~valid))
    if not y.is_floating_point():
        return result
    seed = cotangent(rng, y.shape)
    wide, narrow = (derivatives(inputs, list(steps), seed, dtype) for dtype in (torch.float64, torch.float32))
    stable = all(
        np.isfinite(a[name]).all() and np.allclose(b[name], a[name], rtol=1e-5, atol=1e-5)
        for a, b in zip(wide, narrow, strict=True)
        for name in a
    )
    if not (stable and differences_agree(inputs, list(steps), seed, wide[1])):
        return None
    result |= {"cotangent": numbers(seed), "gradients": {name: numbers(g) for name, g in wide[1].items()}}
    if any(np.abs(g).max(initial=0) > 1e-12 for g in wide[2].values()):
        result["second_gradients"] = {name: numbers(g) for name, g in wide[2].items()}
    return result


def elementwise(wrap: Wrap = np.asarray) -> Cases:
    for op in oracle.UNARY:
        for shape in [(), (2, 3), (19,)]:
            yield case({"x": wrap(values(*shape, op=op))}, step(op, "x"))
    for op in oracle.BINARY:
        for index, (left, right) in enumerate(BROADCASTS):
            x, y = values(*left, op=op), values(*right, op=op)
            inputs = {"x": x if index % 3 == 2 else wrap(x), "y": y if index % 3 == 1 else wrap(y)}
            yield case(inputs, step(op, "x", "y"))


def reductions(wrap: Wrap = np.asarray) -> Cases:
    plans: list[tuple[tuple[int, ...], list[int] | None]] = [
        ((2, 3, 4), axes) for axes in (None, [0], [1], [-1], [0, 2], [-1, 0], [])
    ]
    plans += [((1, 3), [0]), ((1, 1, 1, 1), [0, 2, 3]), ((3, 3), [1]), ((), None)]
    for op in oracle.REDUCTIONS | oracle.PAIR_REDUCTIONS:
        for shape, axes in plans:
            attrs: Json = {"axes": axes, "keep_dims": bool(rng.integers(2))}
            if wrap is poisoned:
                attrs["missing"] = str(rng.choice(["skip", "skip", "propagate"]))
            if op in ("variance", "stddev"):
                attrs["correction"] = int(rng.integers(2)) if len(shape) == 3 and axes != [] else 0
            inputs = {name: wrap(values(*shape)) for name in ("xy" if op in oracle.PAIR_REDUCTIONS else "x")}
            yield case(inputs, step(op, *inputs, **attrs))
    for op in oracle.ALONG_AXIS:
        for shape, axis in [((5,), 0), ((3, 4), 0), ((3, 4), -1), ((2, 3, 4), 1), ((2, 19), 1)]:
            yield case({"x": wrap(values(*shape))}, step(op, "x", axis=axis))


def moves(wrap: Wrap = np.asarray) -> Cases:
    for entry in [
        step("reshape", "x", shape=[4, -1]),
        step("permute", "x", axes=[2, 0, 3, 1]),
        step("squeeze", "x", axes=[1]),
        step("unsqueeze", "x", axis=-1),
        step("broadcast_to", "x", shape=[2, 2, 3, 4]),
        step("flip", "x", axes=[0, -1]),
        step("tile", "x", repeats=[1, 2, 1, 2]),
        step("slice", "x", index=[[None, None, -1], [0, 9, 1], [1, None, 1], [-1, 0, -2]]),
        step("split", "x", sizes=[1, 3], axis=-1, part=1),
        step("concat", "x", "x", axis=2),
        step("stack", "x", "x", axis=-2),
    ]:
        yield case({"x": wrap(values(2, 1, 3, 4))}, entry)
    yield case({"x": wrap(values(2, 3)), "y": values(2, 1)}, step("concat", "x", "y", axis=1))
    for axis in (0, 1, -1):
        for shape in [(), (5,), (2, 2)]:
            indices = np.asarray(rng.integers(-2, 2, shape))
            yield case({"x": wrap(values(2, 3, 4)), "i": indices}, step("take", "x", "i", axis=axis))
        inputs = {"x": wrap(values(2, 3, 4)), "i": rng.integers(0, 2, (2, 3, 4))}
        yield case(inputs, step("take_along_axis", "x", "i", axis=axis))


def products(wrap: Wrap = np.asarray) -> Cases:
    pairs = [((3, 4), (4, 2)), ((4,), (4,)), ((4,), (4, 3)), ((3, 4), (4,)), ((2, 3, 4), (4, 5))]
    pairs += [((2, 1, 2, 3), (3, 3, 2)), ((7, 5), (5, 17)), ((1, 1), (1, 1)), ((0, 3), (3, 2))]
    for left, right in pairs:
        for attrs in [{"missing": "skip"}, {"missing": "propagate"}] if wrap is poisoned else [{}]:
            y = values(*right)
            inputs = {"x": wrap(values(*left)), "y": wrap(y) if rng.random() < 0.3 else y}
            yield case(inputs, step("matmul", "x", "y", **attrs))
    yield case(
        {"x": wrap(values(4, 3)), "y": values(4, 2)}, step("permute", "x", axes=[1, 0]), step("matmul", "$0", "y")
    )


def plain_only() -> Cases:
    yield case({"c": rng.random((2, 1)) < 0.5, "x": values(3), "y": values(2, 3)}, step("where", "c", "x", "y"))
    yield case({"x": values(19)}, step("clip", "x", low=-1.0, high=1.0))
    yield case({"x": values(19)}, step("round", "x", digits=1))
    yield case({"x": values(2, 3)}, step("pad", "x", widths=[[1, 0], [2, 1]], value=0.5))
    inputs = {"x": values(3, 2), "i": rng.integers(0, 3, 5), "u": values(5, 2)}
    yield case(inputs, step("scatter_add", "x", "i", "u", axis=0))
    for op in ("argmax", "argmin"):
        for axis in (0, 1, -1):
            yield case({"x": values(2, 3, 4)}, step(op, "x", axis=axis, keep_dims=axis == 1))


def spatial() -> Cases:
    for _ in range(6):
        row, column, top, left, bottom, right = rng.integers(0, 3, 6).tolist()
        inputs = {"x": values(1, 2, 2, 3), "y": values(1, 2, 4, 5)}
        yield case(inputs, step("insert_spatial", "x", "y", row=row, column=column))
        border = {"top": top, "left": left, "bottom": bottom, "right": right, "value": 0.25}
        yield case({"x": values(1, 2, 4, 5)}, step("fill_spatial_border", "x", **border))
        for op in ("max_pool2d", "avg_pool2d"):
            window, stride, padding = rng.integers([[2], [1], [0]], [[4], [3], [2]], (3, 2)).tolist()
            yield case({"x": values(1, 2, 5, 6)}, step(op, "x", window=window, stride=stride, padding=padding))
    for _ in range(16):
        kernel, stride, padding, dilation = rng.integers([[1], [1], [0], [1]], [[4], [3], [3], [3]], (4, 2)).tolist()
        groups = int(rng.choice([1, 1, 2]))
        inputs = {"x": values(2, 2, 5, 6) / 4, "w": values(4, 2 // groups, *kernel) / 4, "b": values(4)}
        attrs = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        yield case(inputs, step("conv2d", "x", "w", "b", **attrs))


def masked_chain() -> Json | None:
    """A small model over poisoned data: shared weights must come out with clean gradients."""
    inputs = {"x": poisoned(values(3, 4)), "y": poisoned(values(3, 4)), "w": values(4, 4) / 2, "b": values(4)}
    steps: list[Json] = []
    last = "x"

    def then(op: str, *operands: str, **attrs: object) -> str:
        steps.append(step(op, *operands, **attrs))
        return f"${len(steps) - 1}"

    for kind in rng.integers(0, 7, rng.integers(2, 6)):
        along = {"axes": [int(rng.integers(2))], "keep_dims": True}
        if kind == 0:
            last = then("matmul", last, "w")
        elif kind == 1:
            last = then(str(rng.choice(["add", "sub", "mul", "maximum"])), last, str(rng.choice(["y", "b"])))
        elif kind == 2:
            last = then(str(rng.choice(["tanh", "gelu", "sin", "silu"])), last)
        elif kind == 3:
            last = then(str(rng.choice(["log", "sqrt", "rsqrt"])), then("softplus", last))
        elif kind == 4:
            last = then("div", "b", then("exp", then("tanh", last)))
        elif kind == 5:
            last = then("sub", last, then(str(rng.choice(["mean", "max", "stddev", "logsumexp"])), last, **along))
        else:
            last = then(str(rng.choice(["softmax", "log_softmax"])), last, axis=int(rng.integers(2)))
    last = then("mean", then("square", then("sub", last, "y")), axes=None, keep_dims=False)
    then("fill", last, value=0.0)
    used = {name for entry in steps for name in entry["in"]}
    result = case({name: value for name, value in inputs.items() if name in used}, *steps)
    return result and result | {"name": "chain"}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    write(folder / "elementwise.jsonl", [*elementwise(), *plain_only()])
    write(folder / "reductions.jsonl", reductions())
    write(folder / "shapes_and_products.jsonl", [*moves(), *products()])
    write(folder / "spatial.jsonl", spatial())
    families = (elementwise, reductions, moves, products)
    write(folder / "masked_ops.jsonl", [found for family in families for found in family(poisoned)])
    write(folder / "masked_chains.jsonl", (masked_chain() for _ in range(120)))
