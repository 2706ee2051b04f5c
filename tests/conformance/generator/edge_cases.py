"""Cases worked out on paper: the places where autodiff systems are known to go wrong.

Usage: edge_cases.py OUT_DIR
"""

import sys
from pathlib import Path

import numpy as np
from case_format import Array, Json, header, masked, numbers, step, tensor, write
from numpy.typing import ArrayLike

NAN, INF = np.nan, np.inf
ALL = {"axes": None, "keep_dims": False}


def array(value: ArrayLike) -> Array:
    return value if isinstance(value, np.ndarray) else np.array(value, float)


def gives(name: str, inputs: Json, steps: list[Json], output: ArrayLike, **gradients: ArrayLike) -> Json:
    """The gradients are those of the output's sum."""
    case = header(name, {key: array(value) for key, value in inputs.items()}, steps)
    case["output"] = tensor(array(output))
    if gradients:
        case["cotangent"] = [1.0] * array(output).size
        case["gradients"] = {key: numbers(array(value)) for key, value in gradients.items()}
    return case


def fails(name: str, inputs: Json, entry: Json) -> Json:
    return header(name, {key: array(value) for key, value in inputs.items()}, [entry]) | {"error": True}


def masks() -> list[Json]:
    gap, total = [1, 0, 1], [step("sum", "$0", **ALL)]
    rows = masked([[1.0, 2.0], [NAN, NAN], [3.0, 4.0]], [[1, 1], [0, 0], [1, 1]])
    return [
        gives(
            "mean-skips-nan", {"x": masked([2, NAN, 6], gap)}, [step("mean", "x", **ALL)], masked(4, 1), x=[0.5, 0, 0.5]
        ),
        gives(
            "hidden-overflow", {"x": masked([0, 1000, 0], gap)}, [step("exp", "x"), *total], masked(2, 1), x=[1, 0, 1]
        ),
        gives(
            "hidden-row-in-matmul",
            {"x": rows, "w": [1, 1]},
            [step("matmul", "x", "w"), *total],
            masked(10, 1),
            w=[4, 6],
        ),
        gives(
            "hidden-zero-divisor",
            {"x": masked([2, 0, 4], gap), "w": 8},
            [step("div", "w", "x"), *total],
            masked(6, 1),
            w=0.75,
        ),
        gives("nothing-valid", {"x": masked([NAN, 1], [0, 0])}, [step("mean", "x", **ALL)], masked(0, 0), x=[0, 0]),
        gives("valid-nan-stays", {"x": masked([NAN, 1, 2], gap)}, [step("mean", "x", **ALL)], masked(NAN, 1)),
        gives(
            "stddev-of-equals", {"x": masked([7, 1, 7], gap)}, [step("stddev", "x", **ALL)], masked(0, 1), x=[0, 0, 0]
        ),
        gives(
            "variance-on-inner-axis",
            {"x": masked([[1, 2], [3, 8]], [[1, 1], [1, 1]])},
            [step("variance", "x", axes=[1], keep_dims=False)],
            masked([0.25, 6.25], [1, 1]),
        ),
    ]


def singular_points() -> list[Json]:
    branches = [step("log", "x"), step("mul", "x", "k"), step("where", "c", "$0", "$1")]
    length = [step("square", "x"), step("sum", "$0", **ALL), step("sqrt", "$1")]
    return [
        gives(
            "untaken-branch", {"x": [0, 4], "k": 3, "c": np.array([False, True])}, branches, [0, np.log(4)], x=[3, 0.25]
        ),
        gives("length-by-hand-at-zero", {"x": [0, 0]}, length, 0, x=[0, 0]),
        gives("norm-at-zero", {"x": [0, 0]}, [step("norm2", "x", **ALL)], 0, x=[0, 0]),
        gives("norm-of-huge", {"x": [3e20, 4e20]}, [step("norm2", "x", **ALL)], 5e20, x=[0.6, 0.8]),
        gives("sqrt-at-zero", {"x": [0]}, [step("sqrt", "x")], [0], x=[INF]),
        gives("max-ties", {"x": [5, 5, 1]}, [step("max", "x", **ALL)], 5, x=[0.5, 0.5, 0]),
        gives("prod-with-zero", {"x": [3, 0, 5]}, [step("prod", "x", **ALL)], 0, x=[0, 15, 0]),
        gives("pow-at-zero", {"x": [0, 3], "y": 2}, [step("pow", "x", "y")], [0, 9], x=[0, 6], y=9 * np.log(3)),
        gives("pow-of-negative", {"x": [-2], "y": 3}, [step("pow", "x", "y")], [-8], x=[12]),
        gives("relu-at-zero", {"x": [0]}, [step("relu", "x")], [0], x=[0]),
        gives("abs-at-zero", {"x": [0]}, [step("abs", "x")], [0], x=[0]),
        gives("maximum-tie", {"x": [1], "y": [1]}, [step("maximum", "x", "y")], [1], x=[0.5], y=[0.5]),
        gives("clip-at-bounds", {"x": [0, 1, 2]}, [step("clip", "x", low=0.0, high=1.0)], [0, 1, 1], x=[1, 1, 0]),
    ]


def special_values() -> list[Json]:
    return [
        gives("exp", {"x": [-INF, -1000, 1000, INF, NAN]}, [step("exp", "x")], [0, 0, INF, INF, NAN]),
        gives("log", {"x": [0, -1, INF, NAN]}, [step("log", "x")], [-INF, NAN, INF, NAN]),
        gives("sigmoid", {"x": [-1000, 1000]}, [step("sigmoid", "x")], [0, 1], x=[0, 0]),
        gives("sin-of-large", {"x": [1e6]}, [step("sin", "x")], [np.sin(1e6)], x=[np.cos(1e6)]),
        gives("max-keeps-nan", {"x": [1, NAN, 3]}, [step("max", "x", **ALL)], NAN),
        gives("logsumexp", {"x": [1000, 1000]}, [step("logsumexp", "x", **ALL)], 1000 + np.log(2), x=[0.5, 0.5]),
        gives("offset-variance", {"x": [10000, 10001, 10002, 10003]}, [step("variance", "x", **ALL)], 1.25),
        gives("round-half-to-even", {"x": [0.5, 1.5, 2.5, -0.5]}, [step("round", "x", digits=0)], [0, 2, 2, 0]),
    ]


def empties_and_refusals() -> list[Json]:
    empty, grid, image = {"x": np.zeros((0, 3))}, {"x": np.ones((2, 3))}, np.ones((1, 1, 3, 3))
    down = {"axes": [0], "keep_dims": False}
    return [
        gives("sum-of-nothing", empty, [step("sum", "x", **down)], [0, 0, 0]),
        gives("prod-of-nothing", empty, [step("prod", "x", **down)], [1, 1, 1]),
        gives("max-of-nothing", empty, [step("max", "x", **down)], [-INF] * 3),
        gives("mean-of-nothing", empty, [step("mean", "x", **down)], [NAN] * 3),
        gives(
            "empty-contraction", {"x": np.zeros((2, 0)), "y": np.zeros((0, 1))}, [step("matmul", "x", "y")], [[0], [0]]
        ),
        fails("argmax-of-nothing", empty, step("argmax", "x", axis=0, keep_dims=False)),
        fails("axis-out-of-range", grid, step("sum", "x", axes=[2], keep_dims=False)),
        fails("axis-twice", grid, step("sum", "x", axes=[1, -1], keep_dims=False)),
        fails("no-broadcast", grid | {"y": [1, 2]}, step("add", "x", "y")),
        fails("matmul-sizes", grid, step("matmul", "x", "x")),
        fails("reshape-count", grid, step("reshape", "x", shape=[4, -1])),
        fails("index-out-of-range", grid | {"i": np.array([2])}, step("take", "x", "i", axis=0)),
        fails("insert-past-edge", {"x": image, "y": image}, step("insert_spatial", "x", "y", row=1, column=0)),
        fails(
            "border-too-wide",
            {"x": image},
            step("fill_spatial_border", "x", top=2, left=0, bottom=2, right=0, value=0.0),
        ),
    ]


if __name__ == "__main__":
    write(Path(sys.argv[1]) / "edges.jsonl", [*masks(), *singular_points(), *special_values(), *empties_and_refusals()])
