"""Whole jobs with `impute_csv`, which the variable IMPUTE_CSV names."""

import csv
import os
import random
import unittest
from xml.etree import ElementTree

from command_case import CommandCase


@unittest.skipUnless(os.environ.get("IMPUTE_CSV"), "the examples are not built")
class ImputeCsv(CommandCase):
    def impute(self, words: str, status: int = 0) -> str:
        return self.run_program(os.environ["IMPUTE_CSV"], words, status)

    def write_soils(self) -> None:
        rng = random.Random(1)
        soils = [rng.choice([("clay", 10), ("loam", 20), ("sand", 30)]) for _ in range(200)]
        rows = [f"{soil},{depth},{depth / 10 + rng.gauss(0, 0.02):.2f},note {rng.random()}\n" for soil, depth in soils]
        self.write("train.csv", "soil,depth,<wet & cold>,note\n" + "".join(rows))

    def test_a_saved_model_fills_a_file_of_other_order_and_labels_and_changes_nothing_else(self) -> None:
        self.write_soils()
        self.assertIn('left as text: "note"', self.impute("train.csv --save model --steps 400"))
        later = 'id;<wet & cold>;"soil";depth\r\n007;3,00;{};30\r\n;1,0;peat;10\r\n9;2,00;"loam";{}\r\n4;{};;30'
        self.write("later.csv", later.format("", "NA", ""))
        self.impute("later.csv --model model --intervals bounds.csv")

        with (self.folder / "bounds.csv").open() as file:
            depth, wet = csv.DictReader(file)
        self.assertEqual([depth["column"], depth["row"], wet["column"]], ["depth", "3", "<wet & cold>"])
        self.assertLessEqual(float(wet["low"]), float(wet["value"]))
        self.assertAlmostEqual(float(wet["value"]), 3, delta=0.05)
        expected = later.format("sand", "20", wet["value"].replace(".", ",")).replace(";;30", ";sand;30")
        self.assertEqual((self.folder / "later.filled.csv").read_bytes(), expected.encode())
        picture = ElementTree.parse(self.folder / "later.filled.csv.svg")
        self.assertIn("<wet & cold>", [element.text for element in picture.iter()])

        self.write("short.csv", "soil,depth\nclay,\n")
        self.assertIn("<wet & cold>", self.impute("short.csv --model model", status=1))

    def test_series_may_run_backwards_and_an_empty_column_is_named(self) -> None:
        rows = [
            f"{site},2024-01-{day:02},{'' if day == 9 else day * site},\n"
            for day in range(31, 0, -1)
            for site in (1, 3)
        ]
        self.write("sites.csv", "site,day,count,spare\n" + "".join(rows))
        report = self.impute("sites.csv --time day --group site --steps 8")
        self.assertIn('no values to learn from: "spare"', report)
        self.assertIn("1,2024-01-09,9,\n3,2024-01-09,27,\n", (self.folder / "sites.filled.csv").read_text())

    def test_fills_have_as_many_digits_as_the_file(self) -> None:
        rows = [f"{i},{12_345_678 + i / 4:.2f},{51.5 + i / 1e7:.7f},123456789012\n" for i in range(1, 60)]
        whole = "second,meter,latitude,serial\n" + "".join(rows)
        self.write("meter.csv", whole.replace(rows[32], "33,,,\n"))
        self.impute("meter.csv --time second --steps 8 --save model")
        self.assertEqual((self.folder / "meter.filled.csv").read_text(), whole)
        self.assertIn(">12345693<", (self.folder / "meter.filled.csv.svg").read_text())
        self.write("later.csv", "second,meter,latitude,serial\n1,1,1,\n")
        self.impute("later.csv --model model")
        self.assertIn(",123456789012\n", (self.folder / "later.filled.csv").read_text())

        self.write("short.csv", "a,b\n0.1,1\n0.2,1\n,1\n")
        self.impute("short.csv --steps 1")
        self.assertRegex((self.folder / "short.filled.csv").read_text(), r"\n0\.\d{1,9},1\n$")

    def test_groups_are_new_in_a_file_that_is_read_like_another(self) -> None:
        for name, sites in (("first.csv", "ab"), ("second.csv", "cd")):
            rows = [f"{site},{'' if i == 9 else i + 100 * k}\n" for k, site in enumerate(sites) for i in range(40)]
            self.write(name, "site,count\n" + "".join(rows))
        self.impute("second.csv --like first.csv --group site --steps 8")
        self.assertIn("d,108\nd,109\n", (self.folder / "second.filled.csv").read_text())

        self.impute("first.csv --save model --steps 1")
        self.assertIn("site as a category", self.impute("second.csv --model model --group site", status=1))

    def test_a_table_of_names_has_nothing_to_fill(self) -> None:
        self.write("names.csv", "name,town\nAda,Bath\nBo,York\nCy,\nDi,Ely\n")
        self.assertIn("nothing to fill", self.impute("names.csv", status=1))

    def test_no_other_file_may_take_the_place_of_the_input(self) -> None:
        self.write_soils()
        self.assertIn("named for two things", self.impute("train.csv --save ./train.csv", status=1))
