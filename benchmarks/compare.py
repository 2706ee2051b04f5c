"""Times Lacuna's eager and compiled steps. Run it through scripts/benchmark.

`peers` compares them with other frameworks. `scaling` compares them with themselves: on two cores, beside a busy
neighbour, at ten times the batch, in float64 and without masks. `fit` compares the compiled step with one of `fit`.
`science` compares derivatives, served models and a large table with their peers.
A contestant whose first ten values differ from the reference's gets no figures.
"""

import argparse
import json
import math
import os
import statistics
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import science_fixtures
from contest import Contestant, Result, contest
from fixtures import WORKLOADS, Variant

HERE = Path(__file__).resolve().parent
LACUNA = str(HERE.parent / "build/release/bin/lacuna_bench")
MODES = ("eager", "compiled")
# What holds each library to AVX2. onnxruntime has no such setting.
AVX2_ONLY = {
    "LACUNA_BENCH_AVX2": "1",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
PEERS = ("libtorch", "jax", "torch", "torch.compile")

Row = dict[str, Result]
Table = dict[str, Row]
Columns = dict[str, Callable[[Row], float]]


def python_of(peer: str) -> str:
    return str(Path(os.environ["LACUNA_CACHE"], "peers", peer, "bin/python"))


def peer_command(name: str) -> list[str]:
    torch = [python_of("torch"), str(HERE / "peer_torch.py")]
    return {
        "libtorch": [str(Path(os.environ["LACUNA_CACHE"], "peers/peer_libtorch"))],
        "jax": [python_of("jax"), str(HERE / "peer_jax.py")],
        "torch": [*torch, "eager"],
        "torch.compile": [*torch, "compiled"],
    }[name]


def figure(name: str, measure: str = "step_us") -> Callable[[Row], float]:
    return lambda row: float(getattr(row[name], measure))


def ratio(above: str, below: str, measure: str = "step_us") -> Callable[[Row], float]:
    return lambda row: figure(above, measure)(row) / figure(below, measure)(row)


def over_fastest(peers: list[str]) -> Callable[[Row], float]:
    def speedup(row: Row) -> float:
        speedups = [ratio(peer, "compiled")(row) for peer in peers]
        return math.nan if any(map(math.isnan, speedups)) else min(speedups)

    return speedup


def print_table(title: str, table: Table, columns: Columns, *, ratios: bool = False, digits: int = 1) -> None:
    rows = {workload: [column(row) for column in columns.values()] for workload, row in table.items()}
    if ratios:
        rows["geometric mean"] = [statistics.geometric_mean(column) for column in zip(*rows.values(), strict=True)]
    width = max(map(len, columns)) + 3
    print(f"\n{title}\n{'':<14}" + "".join(f"{name:>{width}}" for name in columns))
    for workload, values in rows.items():
        cells = ("failed" if math.isnan(value) else f"{value:.{2 if ratios else digits}f}" for value in values)
        print(f"{workload:<14}" + "".join(f"{cell:>{width}}" for cell in cells))


def measure_all(contestants: dict[str, Contestant], workloads: list[str], options: argparse.Namespace) -> Table:
    table = {}
    for workload in workloads:
        print(f"Timing {workload}", file=sys.stderr)
        table[workload] = contest(contestants, workload, options.repeats, options.seed)
    return table


def compare_with_peers(options: argparse.Namespace) -> Table:
    peers = list(dict.fromkeys(["libtorch", *options.peers]))
    commands = {name: peer_command(name) for name in peers} | {mode: [LACUNA, mode] for mode in MODES}
    contestants = {name: Contestant(command, options.cores) for name, command in commands.items()}
    table = measure_all(contestants, options.only, options)
    print_table("Microseconds a step", table, {name: figure(name) for name in commands})
    print_table("Milliseconds for the first ten steps", table, {name: figure(name, "startup_ms") for name in commands})
    print_table("Peak memory in MiB", table, {name: figure(name, "peak_mb") for name in commands})
    speedups = {"compiled over fastest peer": over_fastest(peers), "eager over libtorch": ratio("libtorch", "eager")}
    print_table("Speed-up", table, speedups, ratios=True)
    return table


def compare_with_itself(options: argparse.Namespace) -> Table:
    contestants: dict[str, Contestant] = {}
    for mode in MODES:
        usual = Contestant([LACUNA, mode])
        contestants |= {
            mode: usual,
            f"{mode} 2 cores": replace(usual, cores=2),
            f"{mode} crowded": replace(usual, crowded=True),
            f"{mode} 2 crowded": replace(usual, cores=2, crowded=True),
            f"{mode} 10x": replace(usual, variant=Variant(batch_scale=10)),
            f"{mode} f64": replace(usual, variant=Variant(float64=True)),
            f"{mode} plain": replace(usual, variant=Variant(masked=False)),
        }
    table = measure_all(contestants, options.only, options)
    for mode in MODES:
        columns = {
            "2-core speed-up": ratio(mode, f"{mode} 2 cores"),
            "2/1 busy cores time": ratio(f"{mode} 2 crowded", f"{mode} crowded"),
            "10x batch time": ratio(f"{mode} 10x", mode),
            "10x batch memory": ratio(f"{mode} 10x", mode, "peak_mb"),
            "f64/f32 time": ratio(f"{mode} f64", mode),
            "masked/plain time": ratio(mode, f"{mode} plain"),
        }
        print_table(f"Ratios for the {mode} step", table, columns, ratios=True)
    return table


def compare_with_fit(options: argparse.Namespace) -> Table:
    contestants = {"compiled": Contestant([LACUNA, "compiled"]), "fit": Contestant([LACUNA, "fit"], shuffles=True)}
    table = measure_all(contestants, options.only, options)
    print_table("Microseconds a step", table, {name: figure(name) for name in contestants})
    print_table("Time", table, {"fit over the compiled step": ratio("fit", "compiled")}, ratios=True)
    return table


def compare_science(options: argparse.Namespace) -> Table:
    table: Table = {}
    # Each peer runs the workloads that it is known for.
    for title, workloads, peers in (
        ("derivatives", science_fixtures.DERIVATIVES, ["jax"]),
        ("served models", science_fixtures.SERVED, ["jax", "onnxruntime"]),
        ("a large table", ["embedding"], ["jax", "torch"]),
    ):
        commands = {peer: [python_of(peer), str(HERE / f"science_{peer}.py")] for peer in peers}
        commands["compiled"] = [str(Path(LACUNA).with_name("lacuna_science"))]
        contestants = {name: Contestant(command, 1, Variant(options.scale)) for name, command in commands.items()}
        part = measure_all(contestants, [name for name in options.only if name in workloads], options)
        if not part:
            continue
        print_table(f"Microseconds a call: {title}", part, {name: figure(name) for name in commands})
        first_calls = {name: figure(name, "first_call_s") for name in commands}
        print_table("Seconds for the first call", part, first_calls, digits=3)
        print_table("Peak memory in MiB", part, {name: figure(name, "peak_mb") for name in commands})
        print_table("Speed-up", part, {"over fastest peer": over_fastest(peers)}, ratios=True)
        table |= part
    return table


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    comparisons = {
        "peers": (compare_with_peers, list(WORKLOADS)),
        "scaling": (compare_with_itself, list(WORKLOADS)),
        "fit": (compare_with_fit, ["tiny_mlp", "mlp", "cnn", "gru", "transformer"]),
        "science": (compare_science, list(science_fixtures.WORKLOADS)),
    }
    parser.add_argument("comparison", choices=comparisons)
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD", help="the workloads to run")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, help="libtorch always runs")
    parser.add_argument("--cores", type=int, default=1, help="the cores that each contestant gets, in `peers`")
    parser.add_argument("--scale", type=int, default=1, help="a factor on the size of the data, in `science`")
    parser.add_argument("--repeats", type=int, default=3, help="turns for each contestant, of which the best counts")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the weights and batches")
    parser.add_argument("--avx2", action="store_true", help="hold Lacuna, PyTorch and JAX to AVX2")
    parser.add_argument("--json", type=Path, help="also write every figure to this file")
    options = parser.parse_args()
    compare, workloads = comparisons[options.comparison]
    options.only = options.only or workloads
    if not set(options.only) <= set(workloads):
        parser.error(f"--only takes these workloads: {' '.join(workloads)}")
    cores = 2 if options.comparison == "scaling" else options.cores
    if not 1 <= cores <= len(os.sched_getaffinity(0)):
        parser.error(f"cannot run on {cores} cores: this process may use {len(os.sched_getaffinity(0))}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")

    if options.avx2:
        os.environ.update(AVX2_ONLY)
    table = compare(options)
    if options.json:
        options.json.write_text(json.dumps(table, default=lambda result: None if result.failed else asdict(result)))
    return int(any(result.failed for row in table.values() for result in row.values()))


if __name__ == "__main__":
    sys.exit(main())
