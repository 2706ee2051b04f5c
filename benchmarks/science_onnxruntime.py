"""The served workloads in onnxruntime, with every input and output bound once.

Usage: science_onnxruntime.py mlp_one|gru_stream FIXTURE
"""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import protocol
from fixtures import BATCHES, Arrays
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper


def serve(nodes: list[NodeProto], weights: Arrays, feeds: list[Arrays], outputs: list[NDArray[Any]]) -> None:
    """A call on batch K reads `feeds[K]` and writes "y" to `outputs[K]`, both in place."""
    typed = feeds[0] | {"y": outputs[0]}
    *inputs, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, v.shape) for name, v in typed.items())
    initializers = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "served", inputs, [result], initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    bindings = [session.io_binding() for _ in feeds]
    for binding, feed, output in zip(bindings, feeds, outputs, strict=True):
        for name, value in feed.items():
            binding.bind_input(name, "cpu", 0, np.float32, value.shape, value.ctypes.data)
        binding.bind_output("y", "cpu", 0, np.float32, output.shape, output.ctypes.data)

    def call(batch: int) -> list[NDArray[Any]]:
        session.run_with_iobinding(bindings[batch])
        return [outputs[batch]]

    protocol.report_results(call, np.asarray)


def mlp_one(p: Arrays, batches: list[Arrays]) -> None:
    def linear(name: str, x: str, y: str) -> NodeProto:
        return helper.make_node("Gemm", [x, f"{name}.weight", f"{name}.bias"], [y], transB=1)

    nodes = [linear("fc1", "x", "a1"), helper.make_node("Relu", ["a1"], ["h1"])]
    nodes += [linear("fc2", "h1", "a2"), helper.make_node("Relu", ["a2"], ["h2"]), linear("fc3", "h2", "y")]
    serve(nodes, p, batches, [np.zeros((1, 10), np.float32) for _ in batches])


def gru_stream(p: Arrays, batches: list[Arrays]) -> None:
    def update_first(name: str) -> NDArray[Any]:
        reset, update, candidate = np.split(p[name], 3)
        return np.expand_dims(np.concatenate([update, reset, candidate]), 0)

    weights = {"w": update_first("ih.weight"), "r": update_first("hh.weight")}
    weights["b"] = np.concatenate([update_first("ih.bias"), update_first("hh.bias")], 1)
    node = helper.make_node("GRU", ["x", "w", "r", "b", "", "h"], ["", "y"], hidden_size=128, linear_before_reset=1)
    # Each call's output is the next call's state, and the two buffers take turns.
    buffers = [np.zeros((1, 1, 128), np.float32) for _ in range(2)]
    feeds = [{"x": batch["x"][None], "h": buffers[index % 2]} for index, batch in enumerate(batches)]
    serve([node], weights, feeds, [buffers[(index + 1) % 2] for index in range(BATCHES)])


if __name__ == "__main__":
    {"mlp_one": mlp_one, "gru_stream": gru_stream}[sys.argv[1]](*protocol.load(Path(sys.argv[2])))
