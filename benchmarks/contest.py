"""Runs contestants in turns, each as `COMMAND WORKLOAD FIXTURE`, and checks that they did the same work."""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import fixtures
import science_fixtures

WORKLOADS = fixtures.WORKLOADS | science_fixtures.WORKLOADS


@dataclass(frozen=True)
class Contestant:
    command: list[str]
    cores: int = 1
    variant: fixtures.Variant = field(default_factory=fixtures.Variant)
    crowded: bool = False  # Whether another process keeps each of its cores busy.
    shuffles: bool = False  # If so, its values are not those of the reference.


@dataclass(frozen=True)
class Result:
    """The figures are NaN if the contestant failed or did other work."""

    checks: list[float] = field(default_factory=list)
    step_us: float = math.nan
    startup_ms: float = math.nan
    first_call_s: float = math.nan
    peak_mb: float = math.nan

    @property
    def failed(self) -> bool:
        return math.isnan(self.step_us)


@contextmanager
def kept_busy(cpus: list[str]) -> Iterator[None]:
    loops = [subprocess.Popen(["taskset", "--cpu-list", cpu, sys.executable, "-c", "while True: pass"]) for cpu in cpus]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def run(contestant: Contestant, workload: str, fixture: Path) -> Result:
    cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))[: contestant.cores]]
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "LACUNA_NUM_THREADS"), str(contestant.cores))
    # The peak memory of our own child would include ours, so it is measured by a small process in between.
    command = [
        "time",
        "--format=%M",
        "taskset",
        "--cpu-list",
        ",".join(cpus),
        *contestant.command,
        workload,
        str(fixture),
    ]
    with kept_busy(cpus if contestant.crowded else []):
        done = subprocess.run(command, env=os.environ | threads, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(f"{' '.join(contestant.command)} {workload} failed:\n{done.stderr[-500:]}", file=sys.stderr)
        return Result()
    return Result(**json.loads(done.stdout.splitlines()[-1]), peak_mb=int(done.stderr.split()[-1]) / 1024)


def same_work(workload: str, result: Result, reference: Result) -> bool:
    tolerance = 1e-9 if workload in science_fixtures.DERIVATIVES else 5e-4 if workload in fixtures.WORKLOADS else 2e-5
    pairs = zip(result.checks, reference.checks, strict=True)
    return not reference.failed and all(math.isclose(ours, theirs, rel_tol=tolerance) for ours, theirs in pairs)


def contest(contestants: dict[str, Contestant], workload: str, repeats: int, seed: int) -> dict[str, Result]:
    """Each contestant's best turn. The first on each variant of the fixture is the reference for the others on it."""
    turns: dict[str, list[Result]] = {name: [] for name in contestants}
    with tempfile.TemporaryDirectory() as scratch:
        variants = {contestant.variant for contestant in contestants.values()}
        paths = {variant: Path(scratch, f"{index}.safetensors") for index, variant in enumerate(variants)}
        for variant, path in paths.items():
            fixtures.write(WORKLOADS[workload], path, seed, variant)
        references: dict[fixtures.Variant, Result] = {}
        for _ in range(repeats):
            for name, contestant in contestants.items():
                result = run(contestant, workload, paths[contestant.variant])
                reference = references.setdefault(contestant.variant, result)
                if not result.failed and not contestant.shuffles and not same_work(workload, result, reference):
                    print(f"{name} on {workload} gave {result.checks}, not {reference.checks}", file=sys.stderr)
                    result = Result()
                turns[name].append(result)
    # A failed turn sorts first, so it is never hidden by a good one.
    return {name: min(results, key=lambda r: 0 if r.failed else r.step_us) for name, results in turns.items()}
