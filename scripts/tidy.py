"""Runs clang-tidy on every core, and skips a unit that has passed with the same input, settings and tool.

A source is checked as the build compiles it: in one unit with the others of its folder.

Usage, from the project's root: tidy.py BUILD_FOLDER SOURCE...
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()
CACHE = Path(os.environ["LACUNA_CACHE"])
PASSED = CACHE / "tidy"
LIBTORCH = CACHE / "peers/torch/include"
LIBTORCH_PEER = Path("benchmarks/peer_libtorch.cpp")
# From 22 on, the checks pass over system headers, which were most of their time.
TIDY = "clang-tidy-22"
# Highway would otherwise repeat each kernel's source for every instruction set.
ONE_TARGET = "-DHWY_COMPILE_ONLY_STATIC"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def generate_headers(build: Path) -> None:
    rules = (line.rpartition(": ") for line in output_of("ninja", "-C", build, "-t", "targets", "all").splitlines())
    headers = [target for target, _, rule in rules if rule == "CUSTOM_COMMAND" and target.endswith((".h", ".hpp"))]
    if headers:
        output_of("ninja", "-C", build, *headers)


def flags_by_unit(build: Path) -> dict[Path, list[str]]:
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"]).resolve()] = words[1 : words.index("-o")]
    return flags


def sources_in(unit: Path) -> list[Path]:
    return [Path(name) for name in re.findall(r'^#include "(.+\.cpp)"', unit.read_text(), re.MULTILINE)]


def flags_of_a_user() -> list[str]:
    """For the sources that are built outside the project, against its installed headers or libtorch's."""
    system = ["/usr/include/eigen3", LIBTORCH, LIBTORCH / "torch/csrc/api/include"]
    system += output_of("mpicxx", "--showme:incdirs").split()
    ours = [*sorted(ROOT.glob("*/include")), ROOT / "nn/mpi/include"]
    return ["-std=c++20", *(f"-I{folder}" for folder in ours), *(f"-isystem{folder}" for folder in system)]


def fingerprint(source: Path, flags: list[str]) -> str:
    # Rewriting includes, unlike preprocessing in full, keeps the comments and macros that checks also read.
    command = ["clang++", *flags, "-E", "-frewrite-includes", str(source)]
    text = subprocess.run(command, capture_output=True, check=False).stdout
    settings = output_of(TIDY, "--version") + output_of(TIDY, "--dump-config", source, "--")
    everything = (settings + shlex.join(command)).encode() + text
    return hashlib.sha256(everything.replace(bytes(ROOT), b"")).hexdigest()


def passes(source: Path, flags: list[str]) -> bool:
    record = PASSED / fingerprint(source, flags)
    if record.exists():
        return True
    command = [TIDY, "--quiet", str(source), "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, end="", flush=True)
        return False
    record.touch()
    return True


def main(build: Path, sources: list[Path]) -> int:
    if LIBTORCH_PEER in sources and not LIBTORCH.exists():
        print(f"clang-tidy skips {LIBTORCH_PEER}: it needs libtorch, which scripts/benchmark installs")
        sources.remove(LIBTORCH_PEER)
    PASSED.mkdir(parents=True, exist_ok=True)
    generate_headers(build)
    flags = flags_by_unit(build)
    unit_of = {source: unit for unit in flags if unit.suffix == ".cxx" for source in sources_in(unit)}
    units = sorted({unit_of.get(source.resolve(), source.resolve()) for source in sources})

    def check(unit: Path) -> bool:
        return passes(unit, [*flags.get(unit, flags_of_a_user()), ONE_TARGET])

    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", len(os.sched_getaffinity(0))))
    with ThreadPoolExecutor(jobs) as pool:
        failures = list(pool.map(check, units)).count(False)
    if failures:
        print(f"clang-tidy found faults in {failures} of {len(units)} units")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
