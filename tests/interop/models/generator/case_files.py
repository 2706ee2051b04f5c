"""Writes the values of one case in the layout that ../README.md gives."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

Arrays = dict[str, Any]


def folder_for(name: str) -> Path:
    folder = Path(__file__).parents[1] / "cases" / name
    folder.mkdir(exist_ok=True)
    return folder


def save_values(folder: Path, inputs: Arrays, expected: Arrays, gradients: Arrays, trainable: int) -> None:
    for name, arrays in (("inputs", inputs), ("expected", expected), ("gradients", gradients)):
        metadata = {"trainable": str(trainable)} if name == "gradients" else None
        save_file(
            {key: np.array(value, order="C") for key, value in arrays.items()}, folder / f"{name}.safetensors", metadata
        )
