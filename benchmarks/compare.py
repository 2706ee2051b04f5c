"""Times Lacuna's eager and compiled steps. Run it through scripts/benchmark.

`peers` compares them with other frameworks. `scaling` compares them with themselves: on two cores, at ten times the
batch, in float64 and without masks. `science` compares scientific derivatives with JAX's, at two sizes. A contestant
whose first ten values differ from the reference's gets no figures.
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
PEERS = ("libtorch", "jax", "torch", "torch.compile")

Row = dict[str, Result]
Table = dict[str, Row]
Columns = dict[str, Callable[[Row], float]]


def peer_command(name: str) -> list[str]:
    folder = Path(os.environ["LACUNA_CACHE"], "peers")
    torch = [str(folder / "torch/bin/python"), str(HERE / "peer_torch.py")]
    return {
        "libtorch": [str(folder / "peer_libtorch")],
        "jax": [str(folder / "jax/bin/python"), str(HERE / "peer_jax.py")],
        "torch": [*torch, "eager"],
        "torch.compile": [*torch, "compiled"],
    }[name]


def figure(name: str, measure: str = "step_us") -> Callable[[Row], float]:
    return lambda row: float(getattr(row[name], measure))


def ratio(above: str, below: str, measure: str = "step_us") -> Callable[[Row], float]:
    return lambda row: figure(above, measure)(row) / figure(below, measure)(row)


def print_table(title: str, table: Table, columns: Columns, *, ratios: bool = False, digits: int = 1) -> None:
    rows = {workload: [column(row) for column in columns.values()] for workload, row in table.items()}
    if ratios:
        rows["geometric mean"] = [statistics.geometric_mean(column) for column in zip(*rows.values(), strict=True)]
    width = max(map(len, columns)) + 3
    print(f"\n{title}\n{'':<14}" + "".join(f"{name:>{width}}" for name in columns))
    for workload, values in rows.items():
        cells = ("failed" if math.isnan(value) else f"{value:.{2 if ratios else digits}f}" for value in values)
        print(f"{workload:<14}" + "".join(f"{cell:>{width}}" for cell in cells))


def measure_all(contestants: dict[str, Contestant], options: argparse.Namespace) -> Table:
    table = {}
    for workload in options.only:
        print(f"Timing {workload}", file=sys.stderr)
        table[workload] = contest(contestants, workload, options.repeats, options.seed)
    return table


def compare_with_peers(options: argparse.Namespace) -> Table:
    peers = list(dict.fromkeys(["libtorch", *options.peers]))
    commands = {name: peer_command(name) for name in peers} | {mode: [LACUNA, mode] for mode in MODES}
    table = measure_all({name: Contestant(command, options.cores) for name, command in commands.items()}, options)

    def over_fastest_peer(row: Row) -> float:
        speedups = [ratio(peer, "compiled")(row) for peer in peers]
        return math.nan if any(map(math.isnan, speedups)) else min(speedups)

    print_table("Microseconds a step", table, {name: figure(name) for name in commands})
    print_table("Milliseconds for the first ten steps", table, {name: figure(name, "startup_ms") for name in commands})
    print_table("Peak memory in MiB", table, {name: figure(name, "peak_mb") for name in commands})
    speedups = {"compiled over fastest peer": over_fastest_peer, "eager over libtorch": ratio("libtorch", "eager")}
    print_table("Speed-up", table, speedups, ratios=True)
    return table


def compare_with_itself(options: argparse.Namespace) -> Table:
    contestants: dict[str, Contestant] = {}
    for mode in MODES:
        usual = Contestant([LACUNA, mode])
        contestants |= {
            mode: usual,
            f"{mode} 2 cores": replace(usual, cores=2),
            f"{mode} 10x": replace(usual, variant=Variant(batch_scale=10)),
            f"{mode} f64": replace(usual, variant=Variant(float64=True)),
            f"{mode} plain": replace(usual, variant=Variant(masked=False)),
        }
    table = measure_all(contestants, options)
    for mode in MODES:
        columns = {
            "2-core speed-up": ratio(mode, f"{mode} 2 cores"),
            "10x batch time": ratio(f"{mode} 10x", mode),
            "10x batch memory": ratio(f"{mode} 10x", mode, "peak_mb"),
            "f64/f32 time": ratio(f"{mode} f64", mode),
            "masked/plain time": ratio(mode, f"{mode} plain"),
        }
        print_table(f"Ratios for the {mode} step", table, columns, ratios=True)
    return table


def compare_science(options: argparse.Namespace) -> Table:
    commands = {
        "jax": [peer_command("jax")[0], str(HERE / "science_jax.py")],
        "compiled": [str(Path(LACUNA).with_name("lacuna_science"))],
    }
    contestants = {name: Contestant(command) for name, command in commands.items()}
    contestants |= {f"{name} 10x": Contestant(command, 1, Variant(10)) for name, command in commands.items()}
    table = measure_all(contestants, options)
    print_table("Microseconds a call", table, {name: figure(name) for name in contestants})
    first_calls = {name: figure(name, "first_call_s") for name in contestants}
    print_table("Seconds for the first call", table, first_calls, digits=3)
    print_table("Peak memory in MiB", table, {name: figure(name, "peak_mb") for name in contestants})
    speedups = {"over jax": ratio("jax", "compiled"), "at 10x": ratio("jax 10x", "compiled 10x")}
    print_table("Speed-up", table, speedups, ratios=True)
    return table


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    comparisons = {"peers": compare_with_peers, "scaling": compare_with_itself, "science": compare_science}
    parser.add_argument("comparison", choices=comparisons)
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD", help="the workloads to run")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, help="libtorch always runs")
    parser.add_argument("--cores", type=int, default=1, help="the cores that each contestant gets, in `peers`")
    parser.add_argument("--repeats", type=int, default=3, help="turns for each contestant, of which the best counts")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the weights and batches")
    parser.add_argument("--json", type=Path, help="also write every figure to this file")
    options = parser.parse_args()
    workloads = list(science_fixtures.WORKLOADS if options.comparison == "science" else WORKLOADS)
    options.only = options.only or workloads
    if not set(options.only) <= set(workloads):
        parser.error(f"--only takes these workloads: {' '.join(workloads)}")
    cores = 2 if options.comparison == "scaling" else options.cores
    if not 1 <= cores <= len(os.sched_getaffinity(0)):
        parser.error(f"cannot run on {cores} cores: this process may use {len(os.sched_getaffinity(0))}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")

    table = comparisons[options.comparison](options)
    if options.json:
        options.json.write_text(json.dumps(table, default=lambda result: None if result.failed else asdict(result)))
    return int(any(result.failed for row in table.values() for result in row.values()))


if __name__ == "__main__":
    sys.exit(main())
