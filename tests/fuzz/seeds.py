"""Writes further inputs for the fuzzers to start from: a small graph for each op, and the small model cases.

Usage, from the project's root: seeds.py FOLDER. It has a folder for each parser.
"""

import copy
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

LARGEST = 50_000
MODEL_FOLDERS = [Path("tests/interop/models/cases"), Path("/usr/share/libonnx-testdata/data/node")]

Step = dict[str, Any]


def made_by(step: Step) -> list[str]:
    return step.get("results") or [step[kind] for kind in ("placeholder", "cell", "read", "constant") if kind in step]


def used_by(step: Step) -> list[str]:
    return [*step.get("inputs", []), *step.get("late", {}).values(), *(step[k] for k in ("of", "after") if k in step)]


def with_own_bodies(steps: list[Step], bodies: list[Step], kept: list[Step]) -> list[Step]:
    """The steps, with the bodies that they refer to moved to `kept`."""
    steps = copy.deepcopy(steps)
    for attributes in (step.get("attributes", {}) for step in steps):
        for name in attributes.keys() & {"body", "if_true", "if_false"}:
            body = bodies[attributes[name]]
            inner = with_own_bodies(body["steps"], bodies, kept)
            attributes[name] = len(kept)
            kept.append(body | {"steps": inner})
        if "max_steps" in attributes:
            attributes["max_steps"] = 8  # The target runs no longer loop.
    return steps


def graph_for_each_output(fixture: Path) -> Iterator[bytes]:
    whole = json.loads(load_file(fixture)["__graph__"].tobytes())
    for output in whole["outputs"]:
        name = whole["aliases"].get(output, output)
        needed = {name}
        steps: list[Step] = []
        for step in reversed(whole["steps"]):
            if needed.intersection(made_by(step)):
                steps.insert(0, step)
                needed.update(used_by(step))
        part: Step = {"steps": steps, "assignments": {}, "aliases": {}, "outputs": [name]}
        if "bodies" in whole:
            part["bodies"] = []
            part["steps"] = with_own_bodies(steps, whole["bodies"], part["bodies"])
        yield json.dumps(part, separators=(",", ":")).encode()


def graphs() -> Iterator[bytes]:
    for fixture in sorted(Path("tests/op_table").glob("format_*/graph.safetensors")):
        yield from graph_for_each_output(fixture)


def models(name: str) -> Iterator[bytes]:
    return (path.read_bytes() for folder in MODEL_FOLDERS for path in sorted(folder.glob(f"*/{name}")))


def main(folder: Path) -> None:
    seeds = {"graph": graphs(), "onnx": models("model.onnx"), "tensorflow": models("model.pb")}
    for parser, inputs in seeds.items():
        (folder / parser).mkdir(parents=True, exist_ok=True)
        for number, contents in enumerate(inputs):
            if len(contents) <= LARGEST:
                (folder / parser / f"seed-{number}").write_bytes(contents)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
