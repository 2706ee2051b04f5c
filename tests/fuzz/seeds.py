"""Writes further inputs for the fuzzers to start from: a small graph for each op, and the small model cases.

Usage, from the project's root: seeds.py FOLDER. It has a folder for each parser.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

LARGEST = 50_000
MODEL_FOLDERS = [Path("tests/interop/models/cases"), Path("/usr/share/libonnx-testdata/data/node")]


def made_by(step: dict[str, Any]) -> list[str]:
    return step.get("results") or [step[kind] for kind in ("placeholder", "cell", "read", "constant") if kind in step]


def used_by(step: dict[str, Any]) -> list[str]:
    return [*step.get("inputs", []), *step.get("late", {}).values(), *(step[k] for k in ("of", "after") if k in step)]


def graph_for_each_output() -> Iterator[bytes]:
    whole = json.loads(load_file("tests/op_table/format_1/graph.safetensors")["__graph__"].tobytes())
    for output in whole["outputs"]:
        name = whole["aliases"].get(output, output)
        needed = {name}
        steps: list[dict[str, Any]] = []
        for step in reversed(whole["steps"]):
            if needed.intersection(made_by(step)):
                steps.insert(0, step)
                needed.update(used_by(step))
        part = {"steps": steps, "assignments": {}, "aliases": {}, "outputs": [name]}
        yield json.dumps(part, separators=(",", ":")).encode()


def models(name: str) -> Iterator[bytes]:
    return (path.read_bytes() for folder in MODEL_FOLDERS for path in sorted(folder.glob(f"*/{name}")))


def main(folder: Path) -> None:
    seeds = {"graph": graph_for_each_output(), "onnx": models("model.onnx"), "tensorflow": models("model.pb")}
    for parser, inputs in seeds.items():
        (folder / parser).mkdir(parents=True, exist_ok=True)
        for number, contents in enumerate(inputs):
            if len(contents) <= LARGEST:
                (folder / parser / f"seed-{number}").write_bytes(contents)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
