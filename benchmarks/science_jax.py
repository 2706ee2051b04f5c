"""The second suite in JAX: its reference definition. Each call is one jit.

Usage: science_jax.py WORKLOAD FIXTURE
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import protocol
from jax import Array
from jax.nn import logsumexp, sigmoid

Named = dict[str, Array]


def gmm(d: Named, p: Named) -> Array:
    root = jnp.tril(p["l"], -1) + jnp.exp(p["q"])[..., None] * jnp.eye(16)
    whitened = jnp.einsum("nj,kij->nki", d["x"], root) - jnp.einsum("kj,kij->ki", p["mu"], root)
    scores = p["alpha"] + p["q"].sum(-1) - jnp.square(whitened).sum(-1) / 2
    return logsumexp(scores, -1).sum() - len(scores) * logsumexp(p["alpha"]) - jnp.square(root).sum() / 2


def kmeans(d: Named, p: Named) -> list[Array]:
    def cost(c: Array) -> Array:
        return (jnp.square(c).sum(-1) - 2 * d["x"] @ c.T).min(-1).sum() + jnp.square(d["x"]).sum()

    gradient, diagonal = jax.jvp(jax.grad(cost), (p["c"],), (jnp.ones_like(p["c"]),))
    return [gradient / diagonal]


def lse(_: Named, p: Named) -> Array:
    return logsumexp(p["x"])


def llsq(d: Named, p: Named) -> Array:
    return jnp.square(jnp.sign(d["t"]) - jnp.polyval(p["c"], d["t"], unroll=32)).sum() / 2


def logreg(d: Named, p: Named) -> Array:
    return jax.nn.softplus(-d["y"] * (d["x"] @ p["w"])).mean()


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


def linear(p: Named, name: str, x: Array) -> Array:
    return x @ p[f"{name}.weight"].T + p[f"{name}.bias"]


def network(p: Named, x: Array, activation: Callable[[Array], Array] = jnp.tanh) -> Array:
    return linear(p, "fc3", activation(linear(p, "fc2", activation(linear(p, "fc1", x)))))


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


def mlp_one(p: Named, b: Named) -> list[Array]:
    return [network(p, b["x"], jax.nn.relu)]


def gru_stream(p: Named, h: Array, b: Named) -> tuple[Array, list[Array]]:
    xr, xz, xn = jnp.split(linear(p, "ih", b["x"]), 3, -1)
    hr, hz, hn = jnp.split(linear(p, "hh", h), 3, -1)
    update = sigmoid(xz + hz)
    h = (1 - update) * jnp.tanh(xn + sigmoid(xr + hr) * hn) + update * h
    return h, [h]


def embedding(table: Array, b: Named) -> tuple[Array, list[Array]]:
    loss, gradient = jax.value_and_grad(lambda rows: jnp.square(rows - b["y"]).sum() / 2)(table[b["row"]])
    return table.at[b["row"]].add(-0.05 * gradient), [loss]


def carrying(step: Callable[[Array, Named], tuple[Array, list[Array]]], state: Array) -> Callable[[Named], list[Array]]:
    """A function that keeps the state between its calls, and lets each call overwrite it."""
    step = jax.jit(step, donate_argnums=0)

    def call(batch: Named) -> list[Array]:
        nonlocal state
        state, results = step(state, batch)
        return results

    return call


def contestant(workload: str, fixed: Named) -> Callable[[Named], list[Array]]:
    if workload == "embedding":
        return carrying(embedding, fixed["table"])
    if workload == "gru_stream":
        return carrying(partial(gru_stream, fixed), jnp.zeros((1, 128), jnp.float32))
    if workload == "mlp_one":
        return partial(jax.jit(partial(mlp_one, fixed)))
    objectives = {function.__name__: function for function in (gmm, lse, llsq, ode, lstm, logreg, pinn, kalman)}
    if workload in objectives:
        return partial(jax.jit(lambda d, p: jax.tree.leaves(jax.value_and_grad(objectives[workload], 1)(d, p))), fixed)
    others = {function.__name__: function for function in (kmeans, ba, per_sample, tall_jacobian)}
    return partial(jax.jit(others[workload]), fixed)


def main(workload: str, fixture: str) -> None:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    fixed, batches = jax.tree.map(jnp.asarray, protocol.load(Path(fixture)))
    call = contestant(workload, fixed)
    protocol.report_results(lambda batch: call(batches[batch]), np.asarray)


if __name__ == "__main__":
    main(*sys.argv[1:])
