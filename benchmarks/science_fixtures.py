"""The data of the second suite: float64 derivatives, two served models and a step on a large table.

`param.NAME` is the same in every call, and call K reads `batchK.NAME`. For a derivative the first are the data, and the
second the point at which it is taken.
"""

import numpy as np
from fixtures import Arrays, Rng, Workload, layer, normal


def gmm(rng: Rng, scale: int) -> Workload:
    return {"x": rng.normal(size=(1000 * scale, 16))}, lambda: {
        "alpha": rng.normal(size=25),
        "mu": rng.normal(size=(25, 16)),
        "q": rng.normal(0, 0.2, (25, 16)),
        "l": rng.normal(0, 0.1, (25, 16, 16)),
    }


def kmeans(rng: Rng, scale: int) -> Workload:
    x = rng.normal(size=(10_000 * scale, 16))
    # Each centre starts beside a point, so that no cluster is empty.
    return {"x": x}, lambda: {"c": rng.choice(x, 32, replace=False) + rng.normal(0, 0.05, (32, 16))}


def lse(rng: Rng, scale: int) -> Workload:
    return {}, lambda: {"x": rng.normal(size=100_000 * scale)}


def llsq(rng: Rng, scale: int) -> Workload:
    return {"t": np.linspace(-1, 1, 10_000 * scale)}, lambda: {"c": rng.normal(size=32)}


def logreg(rng: Rng, scale: int) -> Workload:
    data = {"x": rng.normal(size=(10_000 * scale, 50)), "y": rng.choice([-1.0, 1.0], 10_000 * scale)}
    return data, lambda: {"w": rng.normal(0, 0.2, 50)}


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


def ba(rng: Rng, scale: int) -> Workload:
    sightings = 10_000 * scale
    data: Arrays = {
        "camera_of": rng.integers(0, 50, sightings),
        "point_of": rng.integers(0, 2000, sightings),
        "seen": rng.normal(0, 50, (sightings, 2)),
    }
    # Rotation, centre, focal length, principal point and distortion. Every point is in front of every camera.
    typical = (0, 0, 0, 0, 0, -10, 500, 0, 0, 0, 0)
    spread = (0.1, 0.1, 0.1, 1, 1, 0.5, 20, 5, 5, 0.1, 0.01)
    return data, lambda: {
        "cameras": rng.normal(typical, spread, (50, 11)),
        "points": rng.uniform(-2, 2, (2000, 3)),
        "w": rng.uniform(0.5, 1.5, sightings),
    }


def network(rng: Rng, *widths: int, dtype: str = "float64") -> Arrays:
    layers = (layer(rng, f"fc{index}", widths[index], widths[index - 1]) for index in (1, 2, 3))
    return {name: value.astype(dtype) for arrays in layers for name, value in arrays.items()}


def pinn(rng: Rng, scale: int) -> Workload:
    x = rng.random((1024 * scale, 2))
    return {"x": x, "f": np.sin(np.pi * x).prod(-1)}, lambda: network(rng, 2, 32, 32, 1)


def per_sample(rng: Rng, scale: int) -> Workload:
    data: Arrays = {"x": rng.normal(size=(128 * scale, 32)), "y": rng.integers(0, 10, 128 * scale)}
    return data, lambda: network(rng, 32, 64, 64, 10)


def tall_jacobian(rng: Rng, scale: int) -> Workload:
    data = {"t": rng.uniform(0, 5, 10_000 * scale), "y": rng.normal(size=10_000 * scale)}
    return data, lambda: {"theta": rng.normal((2, 0.5, 3), 0.1)}


def mlp_one(rng: Rng, _: int) -> Workload:
    return network(rng, 64, 256, 256, 10, dtype="float32"), lambda: {"x": normal(rng, 1, 64)}


def gru_stream(rng: Rng, _: int) -> Workload:
    return layer(rng, "ih", 384, 40) | layer(rng, "hh", 384, 128), lambda: {"x": normal(rng, 1, 40)}


def embedding(rng: Rng, scale: int) -> Workload:
    rows = 1_000_000
    by_rank = rng.permutation(rows)
    # Ranks follow Zipf's law, so a batch repeats some rows.
    return {"table": rng.standard_normal((rows, 32), np.float32)}, lambda: {
        "row": by_rank[(rows ** rng.random(256 * scale)).astype(np.int64) - 1],
        "y": normal(rng, 256 * scale, 32),
    }


DERIVATIVES = {
    make.__name__: make
    for make in (gmm, kmeans, lse, llsq, ode, lstm, ba, logreg, pinn, per_sample, kalman, tall_jacobian)
}
SERVED = {make.__name__: make for make in (mlp_one, gru_stream)}
WORKLOADS = DERIVATIVES | SERVED | {"embedding": embedding}
