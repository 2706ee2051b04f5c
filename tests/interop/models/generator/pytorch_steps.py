"""Writes the step_* cases: new models, whose equal tensors an exporter merges, with their outputs after one step.

Usage: python pytorch_steps.py (needs torch, onnx, onnxscript and safetensors)
"""

import copy
from collections.abc import Callable
from typing import Any

import onnx
import torch
from case_files import folder_for, save_values
from safetensors.numpy import save_file
from torch import Tensor, nn

RATE = 0.1
# The others quote the paths of the machine that the exporter ran on, or are long.
KEPT_NOTES = ("graph_signature", "fx_node", "folded_from")


class Plain(nn.Module):
    """Norms as they start, and an LSTM's first state of zeros."""

    def __init__(self) -> None:
        super().__init__()
        self.batch_norm = nn.BatchNorm1d(4)
        self.layer_norm = nn.LayerNorm(4)
        self.lstm = nn.LSTM(4, 4, batch_first=True)
        self.head = nn.Linear(4, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(self.layer_norm(self.batch_norm(x)))[0][:, -1])


class Shared(Plain):
    """A layer that is used twice, beside one that only starts as its equal."""

    def __init__(self) -> None:
        super().__init__()
        self.twice = nn.LayerNorm(4)
        self.linear = nn.Linear(4, 4)
        self.clone = copy.deepcopy(self.linear)
        self.gain = nn.Parameter(torch.ones(4))
        self.groups = nn.GroupNorm(4, 4)
        self.convolution = nn.Conv1d(4, 4, 1)
        nn.init.zeros_(self.convolution.bias)
        nn.init.zeros_(self.head.bias)

    def forward(self, x: Tensor) -> Tensor:
        x = self.convolution(self.groups(x)).tanh() * self.gain
        return super().forward(self.twice(self.clone(self.twice(self.linear(x)))))


class Lookalikes(Shared):
    """Parameters that look like constants, and the reverse."""

    def __init__(self) -> None:
        super().__init__()
        self.temperature = nn.Parameter(torch.tensor(2.0))
        self.places = nn.Parameter(torch.zeros(1, 4, 4))
        self.register_buffer("waves", torch.randn(9, 4))
        self.register_buffer("projection", torch.randn(4, 4))

    def forward(self, x: Tensor) -> Tensor:
        x = (x * 2.0 + self.places + self.waves[:4]) @ self.projection * torch.arange(4.0)
        return super().forward(x) * self.temperature


def write(name: str, build: Callable[[], nn.Module], notes: tuple[str, ...], **options: Any) -> None:  # noqa: ANN401
    torch.manual_seed(0)
    model, x = build().eval(), torch.randn(3, 4, 4)
    path = folder_for(name) / "model.onnx"
    torch.onnx.export(model, (x,), path, input_names=["x"], output_names=["output"], external_data=False, **options)
    exported = onnx.load(path)
    for part in (exported.graph, *exported.graph.node, *exported.graph.value_info, *exported.graph.initializer):
        part.doc_string = ""
        kept = [copy.copy(note) for note in part.metadata_props if note.key.endswith(notes)]
        del part.metadata_props[:]
        part.metadata_props.extend(kept)
    onnx.save(exported, path)

    output = model(x.requires_grad_())
    output.sum().backward()
    trainable = sum(weight.numel() for weight in model.parameters())
    save_values(path.parent, {"x": x.detach()}, {"output": output.detach()}, {"x": x.grad}, trainable)
    torch.optim.SGD(model.parameters(), RATE).step()
    save_file({"output": model(x).detach().numpy()}, path.parent / "stepped.safetensors")


def main() -> None:
    write("step_dynamo", Lookalikes, KEPT_NOTES, dynamo=True)
    write("step_dynamo_without_notes", Plain, (), dynamo=True)
    write("step_traced", Shared, (), dynamo=False)


if __name__ == "__main__":
    main()
