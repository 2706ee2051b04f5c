"""The command on tables with times and booleans."""

import numpy as np
from command_case import CommandCase

SHOP = "day;at;open;sales;note\n01/05/2022;08:30:00.000001;True;0,1234567891;=1+1\n02/05/2022;;False;;x\n"
FLAGS = "--time-format=%d/%m/%Y%n%T --time day --clock at --booleans"


class Times(CommandCase):
    def setUp(self) -> None:
        super().setUp()
        self.write("shop.csv", SHOP)

    def test_inspect_shows_their_range(self) -> None:
        text = self.lacuna(f"inspect shop.csv {FLAGS}")
        self.assertIn("4 columns (2 numeric, 1 text, 1 time)", text)
        self.assertIn("day time 1 2022-05-01 08:30:00.000001 2022-05-01 08:30:00.000001", text)

    def test_convert_saves_them_exactly(self) -> None:
        self.assertIn("times 0: day", self.lacuna(f"convert shop.csv shop.npz {FLAGS}"))
        with np.load(self.folder / "shop.npz") as arrays:
            times = arrays["times"].view("datetime64[us]")
            self.assertEqual(times.astype(str).tolist(), [["2022-05-01T08:30:00.000001"], ["NaT"]])
            self.assertEqual(arrays["times_valid"].tolist(), [[True], [False]])

    def test_convert_to_csv_keeps_digits_and_labels(self) -> None:
        self.lacuna(f"convert shop.csv plain.csv {FLAGS}")
        self.assertEqual(
            (self.folder / "plain.csv").read_text(),
            'day,note,open,sales\n2022-05-01 08:30:00.000001,"\'=1+1",1,0.1234567891\n,x,0,\n',
        )

    def test_doubt_names_the_flag(self) -> None:
        self.assertIn("--time-format", self.lacuna("inspect shop.csv --time day", status=1))

    def test_each_time_has_its_own_format(self) -> None:
        self.write("two.csv", "a,b,x\n01/02/2020,01/02/2020,1\n")
        text = self.lacuna("inspect two.csv --time a --time-format %d/%m/%Y --time b --time-format %m/%d/%Y")
        self.assertIn("a time 0 2020-02-01 2020-02-01 b time 0 2020-01-02", text)
