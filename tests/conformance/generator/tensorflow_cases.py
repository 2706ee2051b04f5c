"""Strided slice and gather_nd cases, with TensorFlow's own kernels as the oracle.

Usage: tensorflow_cases.py OUT_DIR SEED
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from case_format import Array, Json, cotangent, header, numbers, step, tensor, write

Rng = np.random.Generator


def ramp(rng: Rng, min_rank: int) -> Array:
    shape = rng.integers(1, 5, rng.integers(min_rank, 5))
    if len(shape) and rng.random() < 0.04:
        shape[-1] = 0
    return np.arange(shape.prod(), dtype=np.float64).reshape(shape)


def evaluate(rng: Rng, case: Json, x: Array, function: Callable[[tf.Tensor], tf.Tensor]) -> Json:
    """`x` holds its own flat positions, so the output says where each cotangent belongs."""
    try:
        y = np.asarray(function(tf.constant(x)))
    except (tf.errors.InvalidArgumentError, ValueError):
        return case | {"error": True}
    seed = cotangent(rng, y.shape)
    gradient = np.bincount(y.astype(int).ravel(), seed.ravel(), x.size).astype(float)
    return case | {"output": tensor(y), "cotangent": numbers(seed), "gradients": {"x": numbers(gradient)}}


def strided_slice(rng: Rng) -> Json:
    x = ramp(rng, 1)
    length = int(rng.integers(1, x.ndim + 2))

    def bits(chance: float) -> int:
        return sum(1 << bit for bit in range(length) if rng.random() < chance)

    shrink = bits(0.2)
    strides = [1 if shrink >> bit & 1 else int(rng.choice([1, 1, 2, 3, -1, -1, -2])) for bit in range(length)]
    if rng.random() < 0.02:
        strides[0] = 0
    attrs = {
        "begin": rng.choice([-9, -3, -2, -1, -1, 0, 0, 0, 1, 1, 2, 9], length).tolist(),
        "end": [int(rng.choice([-9, -4, 0, 1] if stride < 0 else [-1, 2, 3, 4, 9])) for stride in strides],
        "strides": strides,
        "begin_mask": bits(0.45),
        "end_mask": bits(0.45),
        "ellipsis_mask": bits(0.03) | (1 << int(rng.integers(length)) if rng.random() < 0.4 else 0),
        "new_axis_mask": bits(0.25),
        "shrink_axis_mask": shrink,
    }
    case = header("strided_slice", {"x": x}, [step("strided_slice", "x", **attrs)])
    return evaluate(rng, case, x, lambda source: tf.raw_ops.StridedSlice(input=source, **attrs))


def gather_nd(rng: Rng) -> Json | None:
    x = ramp(rng, 1)
    if x.size == 0:
        return None
    batch_dims = int(rng.integers(0, min(x.ndim, 3)))
    depth = int(rng.integers(1, x.ndim - batch_dims + 1))
    shape = (*x.shape[:batch_dims], *rng.integers(1, 4, rng.integers(0, 3)), depth)
    bounds = np.array(x.shape[batch_dims : batch_dims + depth])
    indices = rng.integers(0, bounds, shape).astype(rng.choice(["int32", "int64"]))
    fault = rng.random()
    if fault < 0.04:
        indices.flat[0] = bounds[0]
    elif fault < 0.08:
        batch_dims = int(rng.choice([-1, x.ndim, indices.ndim]))
    # TensorFlow refuses negative indices; here they count from the end, as in ONNX and NumPy.
    spelled = np.where(rng.random(shape) < 0.3, indices - bounds, indices) if fault > 0.8 else indices
    inputs = {"x": x, "i": spelled.astype(indices.dtype)}
    case = header("gather_nd", inputs, [step("gather_nd", "x", "i", batch_dims=batch_dims)])
    return evaluate(rng, case, x, lambda source: tf.gather_nd(source, indices, batch_dims=batch_dims))


if __name__ == "__main__":
    folder, rng = Path(sys.argv[1]), np.random.default_rng(int(sys.argv[2]))
    write(folder / "strided_slice.jsonl", (strided_slice(rng) for _ in range(300)))
    write(folder / "gather_nd.jsonl", (gather_nd(rng) for _ in range(120)))
