"""The scientific workloads in JAX: their reference definition. Each call is one jit of a value and its derivatives.

Usage: science_jax.py WORKLOAD FIXTURE
"""

import json
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import protocol
from fixtures import BATCHES
from jax import Array
from jax.nn import sigmoid

Named = dict[str, Array]


def ode(d: Named, p: Named) -> Array:
    # More steps are finer ones. Over a longer time the system is chaotic, and no two programs agree.
    (sigma, rho, beta), dt = p["theta"], 2 / len(d["y"])

    def slope(s: Array) -> Array:
        x, y, z = s
        return jnp.stack([sigma * (y - x), x * (rho - z) - y, x * y - beta * z])

    def step(s: Array, _: None) -> tuple[Array, Array]:
        k1 = slope(s)
        k2 = slope(s + dt / 2 * k1)
        k3 = slope(s + dt / 2 * k2)
        k4 = slope(s + dt * k3)
        s = s + dt / 6 * (k1 + 2 * (k2 + k3) + k4)
        return s, s

    _, path = jax.lax.scan(step, p["start"], length=len(d["y"]))
    return jnp.square(path - d["y"]).mean()


def lstm(d: Named, p: Named) -> Array:
    def step(layers: list[tuple[Array, Array]], x: Array) -> tuple[list[tuple[Array, Array]], Array]:
        after = []
        for (h, c), w, b in zip(layers, p["weight"], p["bias"], strict=True):
            c = c * sigmoid(x * w[0] + b[0]) + sigmoid(h * w[1] + b[1]) * jnp.tanh(h * w[3] + b[3])
            x = sigmoid(x * w[2] + b[2]) * jnp.tanh(c)
            after.append((x, c))
        return after, x

    _, h = jax.lax.scan(step, [(jnp.zeros(14), jnp.zeros(14))] * 2, d["x"][:-1] * p["outer"][0])
    return -(d["x"][1:] * jax.nn.log_softmax(h * p["outer"][1] + p["outer"][2])).mean()


def kalman(d: Named, p: Named) -> Array:
    f, q, r = p["f"], jnp.diag(jnp.exp(p["q"])), jnp.exp(p["r"])
    seen = ~jnp.isnan(d["y"])

    def step(belief: tuple[Array, Array], reading: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        m, c = f @ belief[0], f @ belief[1] @ f.T + q
        innovations = []
        for h, noise, y, valid in zip(d["h"], r, *reading, strict=True):
            ch = c @ h
            e, s = y - h @ m, h @ ch + noise
            gain = ch * (valid / s)
            m, c = m + gain * e, c - jnp.outer(gain, ch)
            innovations.append(jnp.stack([e, s]))
        return (m, c), jnp.stack(innovations, -1)

    _, innovations = jax.lax.scan(step, (jnp.zeros(4), jnp.eye(4)), (jnp.where(seen, d["y"], 0), seen))
    e, s = innovations.swapaxes(0, 1)
    return -jnp.where(seen, jnp.log(2 * jnp.pi * s) + e * e / s, 0).sum() / 2


def network(p: Named, x: Array) -> Array:
    def layer(name: str, x: Array) -> Array:
        return x @ p[f"{name}.weight"].T + p[f"{name}.bias"]

    return layer("fc3", jnp.tanh(layer("fc2", jnp.tanh(layer("fc1", x)))))


def ba(d: Named, p: Named) -> list[Array]:
    def residual(camera: Array, point: Array, w: Array, seen: Array) -> tuple[Array, Array]:
        angle = jnp.linalg.norm(camera[:3])
        axis, x = camera[:3] / angle, point - camera[3:6]
        cos = jnp.cos(angle)
        turned = x * cos + jnp.cross(axis, x) * jnp.sin(angle) + axis * (axis * x).sum() * (1 - cos)
        u = turned[:2] / turned[2]
        r2 = jnp.square(u).sum()
        error = w * (u * (1 + r2 * (camera[9] + r2 * camera[10])) * camera[6] + camera[7:9] - seen)
        return error, error

    jacobians = jax.vmap(jax.jacrev(residual, (0, 1, 2), has_aux=True))
    blocks, errors = jacobians(p["cameras"][d["camera_of"]], p["points"][d["point_of"]], p["w"], d["seen"])
    return [errors, *blocks]


def pinn(d: Named, p: Named) -> Array:
    def u(x: Array) -> Array:
        return network(p, x)[0]

    def curvature(x: Array, along: Array) -> Array:
        return jax.jvp(lambda x: jax.jvp(u, (x,), (along,))[1], (x,), (along,))[1]

    def residual(x: Array, f: Array) -> Array:
        return sum(curvature(x, along) for along in jnp.eye(2)) - u(x) + f

    return jnp.square(jax.vmap(residual)(d["x"], d["f"])).mean()


def per_sample(d: Named, p: Named) -> list[Array]:
    def loss(p: Named, x: Array, y: Array) -> Array:
        return -jax.nn.log_softmax(network(p, x))[y]

    def gradient_norm(x: Array, y: Array) -> Array:
        return jnp.sqrt(sum(jnp.square(g).sum() for g in jax.grad(loss)(p, x, y).values()))

    return [jax.vmap(gradient_norm)(d["x"], d["y"])]


def tall_jacobian(d: Named, p: Named) -> list[Array]:
    def residuals(theta: Array) -> tuple[Array, Array]:
        errors = theta[0] * jnp.exp(-theta[1] * d["t"]) * jnp.cos(theta[2] * d["t"]) - d["y"]
        return errors, errors

    jacobian, errors = jax.jacfwd(residuals, has_aux=True)(p["theta"])
    return [errors, jacobian]


def checksums(result: Array) -> list[float]:
    """The norm, and the length along a fixed direction plus twice the norm, which keeps it away from zero."""
    values = np.asarray(result, np.float64).ravel()
    direction = np.cos(np.arange(values.size, dtype=np.float64) ** 2)
    norm = float(np.linalg.norm(values))
    return [norm, 2 * norm + float(values @ direction / np.linalg.norm(direction))]


def main(workload: str, fixture: str) -> None:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    data, points = jax.tree.map(jnp.asarray, protocol.load(Path(fixture)))
    objectives = {"ode": ode, "lstm": lstm, "kalman": kalman, "pinn": pinn}
    if workload in objectives:
        derivative = jax.jit(lambda d, p: jax.tree.leaves(jax.value_and_grad(objectives[workload], 1)(d, p)))
    else:
        derivative = jax.jit({"ba": ba, "per_sample": per_sample, "tall_jacobian": tall_jacobian}[workload])

    started = time.perf_counter()
    np.asarray(derivative(data, points[0])[0])
    first_call_s = time.perf_counter() - started
    calls = (derivative(data, points[index % BATCHES]) for index in range(protocol.CHECKED_STEPS))
    checks = [checksum for results in calls for result in results for checksum in checksums(result)]
    step_us = protocol.microseconds_a_step(lambda batch: derivative(data, points[batch])[0], np.asarray)
    print(json.dumps({"checks": checks, "step_us": step_us, "first_call_s": first_call_s}))


if __name__ == "__main__":
    main(*sys.argv[1:])
