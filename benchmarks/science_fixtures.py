"""The data of the float64 scientific workloads.

`param.NAME` is the data, and `batchK.NAME` is the point at which call K takes the derivatives.
"""

import numpy as np
from fixtures import Arrays, Rng, Workload, layer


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


def network(rng: Rng, *widths: int) -> Arrays:
    layers = (layer(rng, f"fc{index}", widths[index], widths[index - 1]) for index in (1, 2, 3))
    return {name: value.astype(np.float64) for arrays in layers for name, value in arrays.items()}


def pinn(rng: Rng, scale: int) -> Workload:
    x = rng.random((1024 * scale, 2))
    return {"x": x, "f": np.sin(np.pi * x).prod(-1)}, lambda: network(rng, 2, 32, 32, 1)


def per_sample(rng: Rng, scale: int) -> Workload:
    data: Arrays = {"x": rng.normal(size=(128 * scale, 32)), "y": rng.integers(0, 10, 128 * scale)}
    return data, lambda: network(rng, 32, 64, 64, 10)


def tall_jacobian(rng: Rng, scale: int) -> Workload:
    data = {"t": rng.uniform(0, 5, 10_000 * scale), "y": rng.normal(size=10_000 * scale)}
    return data, lambda: {"theta": rng.normal((2, 0.5, 3), 0.1)}


WORKLOADS = {make.__name__: make for make in (ode, lstm, kalman, ba, pinn, per_sample, tall_jacobian)}
