"""Converts tables with the `lacuna` command and compares what it writes with expected.json.

Usage: check_tables.py LACUNA [FOLDER]

FOLDER is this one by default. Exits 1 if a table is misread, or is refused where that is not allowed.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

Column = list[float | None]


def is_named(actual: str, expected: str) -> bool:
    """A name from several header rows is expected as "a + b", and may join those parts in any way."""
    parts = expected.split(" + ")
    return actual == expected if len(parts) == 1 else all(part in actual for part in parts)


def is_same(actual: float | None, expected: float | None) -> bool:
    """Gaps and whole numbers are exact; other numbers may be rounded to f32."""
    if actual is None or expected is None or float(expected).is_integer():
        return actual == expected
    return abs(actual - expected) <= 1e-7 * abs(expected)


def read(output: Path, printed: str, array: str, mask: str) -> list[tuple[str, Column]]:
    """The columns of one saved array, under the names that the command printed."""
    names = re.findall(rf"^{array} \d+: (.*)$", printed, re.MULTILINE)
    with np.load(output) as saved:
        columns = np.where(saved[mask], saved[array].astype(object), np.array(None)).T.tolist() if names else []
    return list(zip(names, columns, strict=True))


def difference(actual: list[tuple[str, Column]], expected: dict[str, Column], rounded: bool) -> str | None:
    names = [name for name, _ in actual]
    if len(names) != len(expected) or not all(map(is_named, names, expected)):
        return f"the columns are {names}, not {list(expected)}"
    for (name, values), right in zip(actual, expected.values(), strict=True):
        choices = [right, [x if x is None else float(np.float32(x)) for x in right]] if rounded else [right]
        if not any(len(values) == len(choice) and all(map(is_same, values, choice)) for choice in choices):
            return f"{name!r} is {values}, not {right}"
    return None


def failure(lacuna: Path, table: Path, case: dict[str, Any], output: Path) -> str | None:
    command = [str(lacuna), "convert", table.name, str(output), *case.get("options", [])]
    run = subprocess.run(command, cwd=table.parent, capture_output=True, errors="replace", timeout=60, check=False)

    def allows(outcome: str) -> bool:
        return outcome in case and case[outcome] in run.stderr

    if run.returncode != 0:
        if run.returncode == 1 and allows("refusal allowed"):
            return None
        return "refused: " + (run.stderr.partition("\n")[0] or f"exit status {run.returncode}")
    found = difference(read(output, run.stdout, "values", "valid"), case["columns"], allows("warning allowed"))
    found = found or difference(read(output, run.stdout, "codes", "codes_valid"), case.get("codes", {}), False)
    return found and f"misread: {found}"


def main(arguments: list[str]) -> int:
    if len(arguments) not in (1, 2):
        sys.exit(__doc__)
    lacuna = Path(shutil.which(arguments[0]) or arguments[0]).resolve()
    folder = Path(arguments[1]) if len(arguments) == 2 else Path(__file__).parent
    cases = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in cases.items():
            if message := failure(lacuna, folder / name, case, Path(scratch) / f"{name}.npz"):
                print(f"{name}: {message}")
                failed += 1
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
