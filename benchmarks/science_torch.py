"""The embedding workload in PyTorch, with a sparse gradient.

Usage: science_torch.py embedding FIXTURE
"""

import sys
from pathlib import Path

import protocol
import torch
from torch import Tensor
from torch.nn import functional


def main(_: str, fixture: str) -> None:
    fixed, arrays = protocol.load(Path(fixture))
    table = torch.tensor(fixed["table"], requires_grad=True)
    batches = [{name: torch.tensor(value) for name, value in batch.items()} for batch in arrays]

    def call(index: int) -> list[Tensor]:
        rows = functional.embedding(batches[index]["row"], table, sparse=True)
        loss = functional.mse_loss(rows, batches[index]["y"], reduction="sum") / 2
        (gradient,) = torch.autograd.grad(loss, table)
        table.detach().add_(gradient, alpha=-0.05)
        return [loss]

    protocol.report_results(call, lambda result: result.detach().numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
