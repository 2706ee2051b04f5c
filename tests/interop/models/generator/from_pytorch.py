"""Writes the torch_* cases: models exported at one batch size, with PyTorch's results at another.

Usage: python from_pytorch.py [MODEL...] (needs torch, onnx, onnxscript and safetensors)
"""

import sys
from collections.abc import Callable
from typing import Any

import onnx
import torch
import torch.nn.functional as F
from case_files import folder_for, save_values
from torch import Tensor, nn


class Cnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(2, 4, 3, padding=1, padding_mode="reflect")
        self.norm = nn.BatchNorm2d(4)
        self.second = nn.Conv2d(4, 6, (3, 2), stride=(1, 2), dilation=(2, 1), padding=(2, 0), groups=2)
        self.head = nn.Linear(12, 3)
        self.register_buffer("mean", torch.rand(2, 1, 1))
        self.register_buffer("deviation", torch.rand(2, 1, 1) + 1)
        for values in self.norm.state_dict().values():
            if values.is_floating_point():
                values.uniform_(0.5, 1.5)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(F.relu(self.first((x - self.mean) / self.deviation)))
        x = F.avg_pool2d(F.gelu(self.second(F.max_pool2d(x, 3, 2, ceil_mode=True))), 2)
        return torch.tanh(self.head(x.view(x.size(0), -1)))


class Recurrent(nn.Module):
    def __init__(self, layers: nn.Module, width: int) -> None:
        super().__init__()
        self.layers = layers
        self.head = nn.Linear(width, 1)

    def forward(self, x: Tensor) -> Tensor:
        outputs, carried = self.layers(x)
        last = carried[1] if isinstance(carried, tuple) else carried
        return torch.tanh(self.head(outputs) + last[-1, :, None, :1])


class Attention(nn.Module):
    """Its norms are left as they start, equal to each other, and so the tracing exporter stores them once."""

    def __init__(self) -> None:
        super().__init__()
        self.places = nn.Parameter(torch.randn(5, 8))
        self.block = nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", batch_first=True)
        self.head = nn.Linear(8, 2)
        self.register_buffer("future", torch.full((5, 5), -torch.inf).triu(1))

    def forward(self, x: Tensor) -> Tensor:
        return torch.tanh(self.head(self.block(x + self.places, src_mask=self.future)))


class UNet(nn.Module):
    """It changes the size of its maps in each way that PyTorch has, and then warps them."""

    def __init__(self) -> None:
        super().__init__()
        self.down, self.norm = nn.Conv2d(2, 4, 3, stride=2, padding=1), nn.GroupNorm(2, 4)
        self.head = nn.Conv2d(13, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        small = self.norm(self.down(x))
        enlarged = [
            F.interpolate(small, scale_factor=2, mode="nearest"),
            F.interpolate(small, size=x.shape[2:], mode="bilinear"),
            F.interpolate(small, scale_factor=2.2, mode="bicubic", align_corners=True),
            F.pixel_shuffle(small, 2),
        ]
        flow = self.head(torch.cat(enlarged, 1)).permute(0, 2, 3, 1)
        return F.grid_sample(x, flow, padding_mode="border", align_corners=False)


def cnn3d() -> nn.Module:
    down = [nn.Conv3d(1, 2, 3, padding=1), nn.Tanh(), nn.MaxPool3d(2)]
    return nn.Sequential(*down, nn.ConvTranspose3d(2, 2, 3, 2, 1, 1), nn.Tanh(), nn.AvgPool3d((3, 2, 2), padding=1))


def write(name: str, build: Callable[[], nn.Module], sample: tuple[int, ...], **options: Any) -> None:  # noqa: ANN401
    torch.manual_seed(0)
    model = build().eval()
    path = folder_for(name) / "model.onnx"
    if options["dynamo"]:
        # This exporter merges equal weights without a trace, as those of a trained model never are.
        for weight in model.parameters():
            weight.data += 0.1 * torch.randn_like(weight)
        options["dynamic_shapes"] = [{0: "batch"}]
    else:
        options["dynamic_axes"] = {"x": {0: "batch"}}
    torch.onnx.export(model, (torch.randn(2, *sample),), path, input_names=["x"], output_names=["output"], **options)

    # The exporter's notes on each node quote the paths of the machine that it ran on.
    exported = onnx.load(path, load_external_data=False)
    for part in (exported.graph, *exported.graph.node):
        part.doc_string = ""
        del part.metadata_props[:]
    del exported.graph.value_info[:]
    path.write_bytes(exported.SerializeToString())
    for data in path.parent.glob("*.data"):
        if data.stat().st_size == 0:
            data.unlink()

    x = torch.randn(3, *sample, requires_grad=True)
    output = model(x)
    output.sum().backward()
    # An exporter that folds constants rearranges some weights, and gives those new names.
    names = {tensor.name for tensor in exported.graph.initializer} | {node.output[0] for node in exported.graph.node}
    gradients = {key: weight.grad.numpy() for key, weight in model.named_parameters() if key in names}
    trainable = sum(weight.numel() for weight in model.parameters())
    inputs, expected = {"x": x.detach().numpy()}, {"output": output.detach().numpy()}
    save_values(path.parent, inputs, expected, {"x": x.grad.numpy(), **gradients}, trainable)


def gru() -> nn.Module:
    return Recurrent(nn.GRU(3, 4, num_layers=2, batch_first=True), 4)


def lstm() -> nn.Module:
    return Recurrent(nn.LSTM(3, 4, bidirectional=True, batch_first=True), 8)


def main() -> None:
    models: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]]
    models = {"cnn": (Cnn, (2, 8, 8)), "gru": (gru, (5, 3)), "lstm": (lstm, (5, 3)), "attention": (Attention, (5, 8))}
    models |= {"unet": (UNet, (2, 6, 8)), "cnn3d": (cnn3d, (1, 4, 4, 6))}
    for name in sys.argv[1:] or models:
        build, sample = models[name]
        opset = {"attention": 14, "unet": 16}.get(name, 11)
        write(f"torch_{name}_traced", build, sample, dynamo=False, opset_version=opset, do_constant_folding=False)
        write(f"torch_{name}_dynamo", build, sample, dynamo=True, opset_version=20)


if __name__ == "__main__":
    main()
