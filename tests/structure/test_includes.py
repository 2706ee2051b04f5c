"""The library keeps the rules of includes, and a breach of each is noticed."""

import unittest
from pathlib import Path

from include_rules import faults, read_library

LIBRARY = read_library(Path(__file__).resolve().parents[2])


class Includes(unittest.TestCase):
    maxDiff = None

    def assert_noticed(self, path: str, line: str, fault: str) -> None:
        """One more line in a file of the library gives just that one more fault."""
        changed = {**LIBRARY, path: f"{LIBRARY.get(path, '')}\n{line}\n"}
        added = set(faults(changed)) - set(faults(LIBRARY))
        self.assertEqual(len(added), 1, added)
        self.assertIn(fault, added.pop())

    def test_the_library_keeps_the_rules(self) -> None:
        self.assertEqual(faults(LIBRARY), [])

    def test_a_later_folder_is_noticed_in_any_spelling(self) -> None:
        for name in ('"autodiff/src/ops/table.hpp"', "<autodiff/src/ops/table.hpp>", '"../ops/table.hpp"'):
            with self.subTest(name):
                self.assert_noticed("autodiff/src/engine/new.cpp", f"#include {name}", "engine/ comes before ops/")

    def test_a_folder_outside_the_order_is_noticed(self) -> None:
        self.assert_noticed("autodiff/src/other/new.cpp", "", "in no folder of the order")

    def test_a_layer_that_may_not_be_used_is_noticed(self) -> None:
        self.assert_noticed("core/src/new.cpp", '#include "lacuna/autodiff/var.hpp"', "core may not use autodiff")
        self.assert_noticed("interop/src/new.cpp", '#include "lacuna/nn/fit.hpp"', "interop may not use nn")

    def test_an_undeclared_header_is_noticed(self) -> None:
        self.assert_noticed("nn/src/new.cpp", '#include "core/src/team.hpp"', "does not declare it")

    def test_a_declared_header_that_no_other_layer_uses_is_noticed(self) -> None:
        self.assert_noticed("core/internal_headers.txt", "team.hpp", "no other layer includes it")
        self.assert_noticed("core/internal_headers.txt", "absent.hpp", "no other layer includes it")

    def test_a_private_header_in_a_public_one_is_noticed(self) -> None:
        self.assert_noticed("core/include/lacuna/new.hpp", '#include "core/src/fail.hpp"', "only public ones")
