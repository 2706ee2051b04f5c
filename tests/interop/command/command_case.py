"""Runs the `lacuna` command, which the variable LACUNA names, in a scratch folder."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path


class CommandCase(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name: str, contents: bytes | str) -> None:
        (self.folder / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)

    def lacuna(self, words: str, status: int = 0) -> str:
        return self.run_program(os.environ["LACUNA"], words, status)

    def run_program(self, program: str, words: str, status: int) -> str:
        """Its output or, if it is to fail, its errors, with each run of spaces as one."""
        command = [program, *words.split()]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=60, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return " ".join((done.stderr if status else done.stdout).split())
