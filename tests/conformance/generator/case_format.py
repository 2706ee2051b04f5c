"""The JSON spelling of tensors, steps and case files (see ../README.md)."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Json = dict[str, Any]
Array = NDArray[Any]
DTYPES = {"float64": "f64", "int64": "i64", "int32": "i32", "bool": "bool"}


def masked(data: ArrayLike, valid: ArrayLike) -> Array:
    return np.ma.MaskedArray(np.array(data, float), ~np.array(valid, bool))


def numbers(array: ArrayLike) -> list[float | str]:
    flat = np.asarray(array).ravel()
    if flat.dtype.kind != "f":
        return [int(value) for value in flat]
    return [float(f"{value:.12g}") if np.isfinite(value) else str(value) for value in flat]


def tensor(array: ArrayLike) -> Json:
    if isinstance(array, np.ma.MaskedArray):
        return tensor(array.data) | {"valid": numbers(~np.ma.getmaskarray(array))}
    array = np.asarray(array)
    return {"dtype": DTYPES[array.dtype.name], "shape": list(array.shape), "data": numbers(array)}


def step(op: str, *inputs: str, **attrs: object) -> Json:
    return {"op": op, "in": list(inputs), "attrs": attrs}


def header(name: str, inputs: dict[str, Any], steps: list[Json]) -> Json:
    return {"name": name, "inputs": {key: tensor(value) for key, value in inputs.items()}, "steps": steps}


def distinct(rng: np.random.Generator, shape: Iterable[int], low: float = -2, high: float = 2) -> Array:
    """Values exact in float32, with no ties and none at an integer, so no op sits on a kink."""
    shape = tuple(shape)
    grid = (np.arange(int(low * 512), int(high * 512)) + 0.5) / 512
    return rng.choice(grid, shape, replace=False) if shape else np.array(rng.choice(grid))


def cotangent(rng: np.random.Generator, shape: Iterable[int]) -> Array:
    return np.asarray(rng.choice([-2.0, -1.0, -0.5, 0.5, 1.0, 1.5], tuple(shape)))


def write(path: Path, cases: Iterable[Json | None]) -> None:
    kept = [case for case in cases if case is not None]
    for index, case in enumerate(kept):
        case["name"] = f"{path.stem}/{index:03}-{case['name']}"
    path.write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in kept))
    print(f"{path.name}: {len(kept)} cases")
