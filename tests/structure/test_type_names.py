"""No two files define a type of one name. The linker would silently give both the inline members of one."""

import re
import unittest
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from include_rules import Files, read_library

LIBRARY = read_library(Path(__file__).resolve().parents[2])
DEFINITION = re.compile(r"(?:template <.*> )?(?:struct|class|union|enum(?: class)?) ([\w:]+)(?: final)? [:{]")


def linked_types(text: str) -> Iterator[str]:
    """The full names of the types outside unnamed namespaces, in text as clang-format leaves it."""
    namespaces: list[str] = []
    for line in text.splitlines():
        if opened := re.fullmatch(r"namespace ?([\w:]*) \{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (defined := DEFINITION.match(line)) and all(namespaces):
            yield "::".join([*namespaces, defined[1]])


def clashes(library: Files) -> dict[str, set[str]]:
    homes = defaultdict(set)
    for path, text in library.items():
        for name in linked_types(text):
            homes[name].add(path)
    return {name: paths for name, paths in homes.items() if len(paths) > 1}


class TypeNames(unittest.TestCase):
    def test_each_type_has_one_home(self) -> None:
        self.assertEqual(clashes(LIBRARY), {})

    def test_a_second_definition_is_noticed(self) -> None:
        second = "namespace lacuna::detail {\nclass Walk {};\n}  // namespace lacuna::detail\n"
        self.assertEqual(list(clashes({**LIBRARY, "nn/src/new.cpp": second})), ["lacuna::detail::Walk"])
