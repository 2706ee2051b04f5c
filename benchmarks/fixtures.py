"""Writes the benchmark's fixtures: initial weights and input batches, one file a workload.

Usage: fixtures.py OUT_DIR [SEED]

Keys are `param.NAME` and `batchK.NAME` for K in 0..3. Step S reads batch S % 4.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

Arrays = dict[str, NDArray[Any]]
Rng = np.random.Generator
Workload = tuple[Arrays, Callable[[], Arrays]]
BATCHES = 4


@dataclass(frozen=True)
class Variant:
    """A change to a workload. The peers run only the default."""

    batch_scale: int = 1
    float64: bool = False
    masked: bool = True


def normal(rng: Rng, *shape: int, spread: float = 1.0) -> NDArray[Any]:
    return (rng.standard_normal(shape) * spread).astype(np.float32)


def layer(rng: Rng, name: str, *shape: int) -> Arrays:
    """A weight of shape [out, in, ...] and its bias."""
    spread = float(np.prod(shape[1:])) ** -0.5
    return {
        f"{name}.weight": normal(rng, *shape, spread=spread),
        f"{name}.bias": normal(rng, shape[0], spread=0.01),
    }


def norm(name: str, width: int) -> Arrays:
    return {
        f"{name}.weight": np.ones(width, np.float32),
        f"{name}.bias": np.zeros(width, np.float32),
    }


def padding_mask(rng: Rng, rows: int, steps: int) -> NDArray[Any]:
    return np.arange(steps) < rng.integers(steps // 2, steps + 1, (rows, 1))


def labelled(rng: Rng, *shape: int) -> Arrays:
    rows = shape[0]
    return {"x": normal(rng, *shape), "y": rng.integers(0, 10, rows), "mask": rng.random(rows) > 0.1}


def op_chain(rng: Rng, scale: int) -> Workload:
    return {"w": normal(rng, 8 * scale, spread=0.5)}, lambda: {"x": normal(rng, 8 * scale)}


def tiny_mlp(rng: Rng, scale: int) -> Workload:
    params = layer(rng, "fc1", 32, 16) | layer(rng, "fc2", 32, 32) | layer(rng, "fc3", 4, 32)
    return params, lambda: {
        "x": normal(rng, 32 * scale, 16),
        "y": normal(rng, 32 * scale, 4),
        "mask": rng.random((32 * scale, 4)) > 0.3,
    }


def mlp(rng: Rng, scale: int) -> Workload:
    params = layer(rng, "fc1", 256, 784) | layer(rng, "fc2", 128, 256) | layer(rng, "fc3", 10, 128)
    return params, lambda: labelled(rng, 128 * scale, 784)


def cnn(rng: Rng, scale: int) -> Workload:
    params = layer(rng, "conv1", 16, 1, 3, 3) | layer(rng, "conv2", 32, 16, 3, 3)
    return params | layer(rng, "fc", 10, 32 * 7 * 7), lambda: labelled(rng, 64 * scale, 1, 28, 28)


def gru(rng: Rng, scale: int) -> Workload:
    params = layer(rng, "ih", 192, 12) | layer(rng, "hh", 192, 64) | layer(rng, "head", 12, 64)
    return params, lambda: {
        "x": normal(rng, 32 * scale, 48, 12),
        "y": normal(rng, 32 * scale, 48, 12),
        "mask": padding_mask(rng, 32 * scale, 48)[..., None] & (rng.random((32 * scale, 48, 12)) > 0.2),
    }


def transformer(rng: Rng, scale: int) -> Workload:
    params = {"token": normal(rng, 96, 64, spread=0.1), "position": normal(rng, 64, 64, spread=0.1)}
    for block in ("block0", "block1"):
        params |= norm(f"{block}.norm1", 64) | norm(f"{block}.norm2", 64)
        params |= layer(rng, f"{block}.qkv", 192, 64) | layer(rng, f"{block}.out", 64, 64)
        params |= layer(rng, f"{block}.up", 256, 64) | layer(rng, f"{block}.down", 64, 256)
    params |= norm("norm", 64) | layer(rng, "head", 96, 64)
    return params, lambda: {
        "x": rng.integers(0, 96, (16 * scale, 64)),
        "y": rng.integers(0, 96, (16 * scale, 64)),
        "mask": padding_mask(rng, 16 * scale, 64),
    }


def factorization(rng: Rng, scale: int) -> Workload:
    params = {"users": normal(rng, 2000, 32, spread=0.3), "items": normal(rng, 3000, 32, spread=0.3)}
    return params, lambda: {
        "user": rng.integers(0, 2000, 4096 * scale),
        "item": rng.integers(0, 3000, 4096 * scale),
        "y": normal(rng, 4096 * scale),
        "mask": rng.random(4096 * scale) > 0.2,
    }


def pose_loss(rng: Rng, scale: int) -> Workload:
    shape = (32 * scale, 64, 137, 3)
    parent = np.array([rng.integers(0, max(joint, 1)) for joint in range(137)])

    def batch() -> Arrays:
        mask = rng.random((*shape[:3], 1)) > 0.25
        return {"y": np.where(mask, normal(rng, *shape), np.float32("nan")), "mask": mask, "parent": parent}

    return {"pose": normal(rng, *shape)}, batch


WORKLOADS = {make.__name__: make for make in (op_chain, tiny_mlp, mlp, cnn, gru, transformer, factorization, pose_loss)}


def write(make: Callable[[Rng, int], Workload], path: Path, seed: int, variant: Variant) -> None:
    params, batch = make(np.random.default_rng(seed), variant.batch_scale)
    arrays = {f"param.{key}": value for key, value in params.items()}
    for index in range(BATCHES):
        arrays |= {f"batch{index}.{key}": value for key, value in batch().items()}
    if not variant.masked:
        arrays = {key: np.nan_to_num(value) for key, value in arrays.items() if not key.endswith(".mask")}
    if variant.float64:
        arrays |= {key: value.astype(np.float64) for key, value in arrays.items() if value.dtype == np.float32}
    save_file(arrays, path)


def main(folder: str, seed: str = "0") -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for workload, make in WORKLOADS.items():
        write(make, Path(folder, f"{workload}.safetensors"), int(seed), Variant())


if __name__ == "__main__":
    main(*sys.argv[1:])
