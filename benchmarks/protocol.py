"""What every contestant does: load a fixture, report ten checked steps, then time the step."""

import json
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from fixtures import BATCHES, Arrays
from numpy.typing import NDArray
from safetensors.numpy import load_file

GRADIENT_ONLY = {"op_chain", "pose_loss"}
CHECKED_STEPS = 10
ROUNDS = 9
ROUND_SECONDS = 0.1

Value = TypeVar("Value")


def load(path: Path) -> tuple[Arrays, list[Arrays]]:
    arrays = load_file(path)

    def under(prefix: str) -> Arrays:
        return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

    return under("param."), [under(f"batch{index}.") for index in range(BATCHES)]


def microseconds_a_step(step: Callable[[int], Value], to_numpy: Callable[[Value], NDArray[Any]]) -> float:
    rounds = []
    for _ in range(ROUNDS):
        count, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < ROUND_SECONDS:
            for batch in range(BATCHES):
                result = step(batch)
            to_numpy(result)
            count += BATCHES
        rounds.append(elapsed / count)
    return statistics.median(rounds) * 1e6


def report(step: Callable[[int], Value], to_numpy: Callable[[Value], NDArray[Any]]) -> None:
    """`step(batch)` returns the loss, or the gradient where the workload has no optimizer."""
    started = time.perf_counter()
    checks = []
    for index in range(CHECKED_STEPS):
        checks.append(float(np.linalg.norm(to_numpy(step(index % BATCHES)).astype(np.float64).ravel())))
    startup = time.perf_counter() - started
    step_us = microseconds_a_step(step, to_numpy)
    print(json.dumps({"checks": checks, "step_us": step_us, "startup_ms": startup * 1e3}))


def checksums(result: NDArray[Any]) -> list[float]:
    """The norm, and the length along a fixed direction plus twice the norm, which keeps it away from zero."""
    values = result.astype(np.float64).ravel()
    direction = np.cos(np.arange(values.size, dtype=np.float64) ** 2)
    norm = float(np.linalg.norm(values))
    return [norm, 2 * norm + float(values @ direction / np.linalg.norm(direction))]


def report_results(call: Callable[[int], Sequence[Value]], to_numpy: Callable[[Value], NDArray[Any]]) -> None:
    """For the second suite, where `call(batch)` returns several results and the first call is timed alone."""
    checks = []
    for index in range(CHECKED_STEPS):
        started = time.perf_counter()
        results = [to_numpy(result) for result in call(index % BATCHES)]
        if index == 0:
            first_call_s = time.perf_counter() - started
        checks += [checksum for result in results for checksum in checksums(result)]
    step_us = microseconds_a_step(call, lambda results: to_numpy(results[0]))
    print(json.dumps({"checks": checks, "step_us": step_us, "first_call_s": first_call_s}))
