"""What the generators of the edges_* cases share: one model that holds many ops, each with inputs of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from case_files import Arrays
from numpy.typing import NDArray

Array = NDArray[Any]
INF, NAN = np.inf, np.nan
# Kinks, ties of rounding, and both sides of where float32 overflows and underflows.
POINTS = np.array(
    [-INF, -1e30, -89, -20, -3, -2.5, -1, -0.5, -1e-10, -0.0, 0, 1e-10, 0.5, 1, 1.5, 3, 6, 20, 89, 1e30, INF, NAN],
    np.float32,
)
OPERANDS = np.array([-INF, -6, -1, -0.1, 0, 0.1, 0.5, 1, 2, 6, INF, NAN], np.float32)
PAIRS = [grid.ravel() for grid in np.meshgrid(OPERANDS, OPERANDS)]
WHOLE_PAIRS = [grid.ravel().astype(np.int32) for grid in np.meshgrid([-7, -6, 0, 1, 7], [-3, -1, 2, 7])]
TIES = np.array([[1, 1, -2, 0], [0, 0, 0, 0], [-3, 2, 2, -3], [0, 4, 0.5, 4]], np.float32)
# The last row overflows in float32 products, which Lacuna keeps in a wider type.
EXTREMES = np.array([[-INF, -INF, -INF], [1e4, -1e4, 1e4], [INF, 1, 2], [-INF, 0, 1], [-1e30, -1e30, 0]], np.float32)


@dataclass
class Use:
    """An op on some inputs. `function` is in the terms of the op's owner."""

    name: str
    function: Any
    inputs: list[Array]
    differentiated: bool = True

    def input_names(self) -> list[str]:
        return [f"{self.name}.{i}" for i in range(len(self.inputs))]


def feeds_of(uses: list[Use]) -> Arrays:
    return {name: x for use in uses for name, x in zip(use.input_names(), use.inputs, strict=True)}


def weights_for(shape: tuple[int, ...]) -> Array:
    """Those of a result's entries in the sum that is differentiated."""
    return np.asarray(np.random.default_rng(0).uniform(0.5, 1.5, shape), np.float32)


def split_by_gradient(use: Use, evaluate: Callable[[Use], list[Array]]) -> list[Use]:
    """An element-wise use on all its points, and to be differentiated on those where its owner finds finite numbers.

    `evaluate` gives the result and the gradients. Lacuna takes 0 times infinity to be 0 in a gradient, by design.
    """
    found = evaluate(use)
    everywhere = Use(use.name, use.function, use.inputs, differentiated=False)
    if len(found) == 1:
        return [everywhere]
    is_finite = np.isfinite([*use.inputs, *found]).all(0)
    return [everywhere, Use(f"{use.name}.finite", use.function, [x[is_finite] for x in use.inputs])]
