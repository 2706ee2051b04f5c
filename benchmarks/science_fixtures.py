"""The data of the float64 workloads with loops.

`param.NAME` is the data, and `batchK.NAME` is the point at which call K takes the gradient.
"""

import numpy as np
from fixtures import Rng, Workload


def ode(rng: Rng, scale: int) -> Workload:
    return {"y": rng.normal((0, 0, 25), 8, (1000 * scale, 3))}, lambda: {
        "start": rng.normal((-6, -7, 24), 1),
        "theta": rng.normal((10, 28, 8 / 3), 0.2),
    }


def lstm(rng: Rng, scale: int) -> Workload:
    return {"x": (rng.random((1024 * scale + 1, 14)) > 0.5).astype(np.float64)}, lambda: {
        "weight": rng.normal(size=(2, 4, 14)),
        "bias": rng.normal(0, 0.5, (2, 4, 14)),
        "outer": rng.normal(size=(3, 14)),
    }


def kalman(rng: Rng, scale: int) -> Workload:
    shape = (2000 * scale, 2)
    y = np.where(rng.random(shape) < 0.2, np.nan, rng.normal(size=shape))
    return {"y": y, "h": rng.normal(size=(2, 4))}, lambda: {
        "f": 0.95 * np.linalg.qr(rng.normal(size=(4, 4)))[0],
        "q": rng.normal(-2, 0.3, 4),
        "r": rng.normal(-1, 0.3, 2),
    }


WORKLOADS = {make.__name__: make for make in (ode, lstm, kalman)}
