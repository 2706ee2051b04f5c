"""Times MiniLM and ResNet-18 on one core: inference beside onnxruntime, and a step of Adam beside PyTorch.

Usage: models.py LACUNA_MODEL MINILM.onnx RESNET18.onnx

It needs onnxruntime, torch, transformers and timm. Each figure is the least CPU time of a call, over three turns.
PyTorch's models have the same shapes and random weights, and batch norms that use their running statistics, as the
export's do.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import timm
import torch
from safetensors.numpy import save_file
from transformers import BertConfig, BertModel

Feeds = dict[str, np.ndarray[Any, Any]]
TOKENS = 64


def least_seconds(call: Callable[[], object]) -> float:
    call()
    times: list[float] = []
    while sum(times) < 1 or len(times) < 3:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def feeds_of(name: str, batch: int) -> Feeds:
    rng = np.random.default_rng(0)
    if name == "resnet18":
        return {"x": rng.normal(size=(batch, 3, 224, 224)).astype(np.float32)}
    tokens = rng.integers(1000, 20_000, (batch, TOKENS))
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}


def onnxruntime_run(model: str, feeds: Feeds) -> Callable[[], float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return lambda: float(np.square(session.run(None, feeds)[0]).mean())


def pytorch_step(name: str, feeds: Feeds) -> Callable[[], None]:
    config = BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
    model = (timm.create_model(name) if name == "resnet18" else BertModel(config, add_pooling_layer=False)).eval()
    adam = torch.optim.Adam(model.parameters(), lr=1e-6, fused=True)
    tensors = {key: torch.from_numpy(value) for key, value in feeds.items()}

    def step() -> None:
        adam.zero_grad()
        output = model(**tensors)
        (output if name == "resnet18" else output[0]).square().mean().backward()
        adam.step()

    return step


def main(program: str, minilm: str, resnet18: str) -> None:
    torch.set_num_threads(1)
    environment = os.environ | {"LACUNA_NUM_THREADS": "1"}
    print(f"{'model':<10}{'job':<7}{'batch':>6}{'peer, ms':>10}{'Lacuna, ms':>12}{'over the peer':>15}")
    for name, model in {"minilm": minilm, "resnet18": resnet18}.items():
        for job, batch in itertools.product(("run", "train"), (1, 16)):
            feeds = feeds_of(name, batch)
            run = onnxruntime_run(model, feeds)
            peer = run if job == "run" else pytorch_step(name, feeds)
            with tempfile.TemporaryDirectory() as folder:
                save_file(feeds, inputs := Path(folder) / "inputs.safetensors")
                turns = []
                for _ in range(3):
                    output = subprocess.check_output([program, model, inputs, job], env=environment, text=True)
                    value, seconds = map(float, output.split())
                    np.testing.assert_allclose(value, run(), rtol=1e-3)
                    turns.append((least_seconds(peer), seconds))
            theirs, ours = np.min(turns, axis=0) * 1e3
            print(f"{name:<10}{job:<7}{batch:>6}{theirs:>10.1f}{ours:>12.1f}{theirs / ours:>15.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
