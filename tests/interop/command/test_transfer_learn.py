"""Whole jobs with `transfer_learn`, which the variable TRANSFER_LEARN names."""

import os
import unittest
from typing import Any

import numpy as np
import onnx
import onnxruntime
from command_case import CommandCase
from onnx import TensorProto, helper, numpy_helper

Array = np.ndarray[Any, Any]
# A body that has learnt to find edges in two directions.
EDGES = np.array([[[[1, -1], [1, -1]]] * 3, [[[1, 1], [-1, -1]]] * 3], np.float32) / 3


def stripes(count: int, size: int) -> tuple[Array, Array]:
    """Noisy grey images that are plain, striped down or striped across."""
    rng = np.random.default_rng(size)
    wave = np.tile(80 * np.sin(np.arange(size) * 16 / size), (size, 1))
    labels = rng.integers(0, 3, count)
    return (np.stack([0 * wave, wave, wave.T])[labels] + rng.uniform(110, 140, (count, size, size))).astype(
        np.uint8
    ), labels


@unittest.skipUnless(os.environ.get("TRANSFER_LEARN"), "the examples are not built")
class TransferLearn(CommandCase):
    def setUp(self) -> None:
        super().setUp()
        nodes = [
            helper.make_node("Conv", ["pixels", "edges"], ["slopes"]),
            helper.make_node("Relu", ["slopes"], ["maps"]),
            helper.make_node("GlobalAveragePool", ["maps"], ["means"]),
            helper.make_node("Flatten", ["means"], ["pooled"]),
            helper.make_node("MatMul", ["pooled", "old_head"], ["logits"]),
            helper.make_node("Softmax", ["logits"], ["shares"]),
        ]
        weights = [numpy_helper.from_array(EDGES, "edges"), numpy_helper.from_array(np.ones((2, 5), "f"), "old_head")]
        pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [None, 3, 12, 12])
        shares = helper.make_tensor_value_info("shares", TensorProto.FLOAT, [None, 5])
        graph = helper.make_graph(nodes, "pretrained", [pixels], [shares], weights)
        (self.folder / "hub/onnx").mkdir(parents=True)
        onnx.save(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), self.folder / "hub/onnx/model.onnx"
        )
        images, labels = stripes(120, 16)
        np.savez(self.folder / "data.npz", x=images, y=np.where(np.arange(120) % 3 == 0, np.nan, labels))

    def transfer(self, words: str, status: int = 0) -> str:
        return self.run_program(os.environ["TRANSFER_LEARN"], words, status)

    def saved_weights(self) -> dict[str, Array]:
        stored = onnx.load(self.folder / "transferred.onnx").graph.initializer
        return {tensor.name: numpy_helper.to_array(tensor) for tensor in stored}

    def test_the_body_is_kept_and_the_export_classifies_images_of_another_size_in_onnxruntime(self) -> None:
        said = self.transfer("hub data.npz")
        self.assertIn('80 have one of 3 labels the body ends at "pooled", with 2 features', said)
        self.assertTrue(said.endswith("100.0%"), said)
        np.testing.assert_array_equal(self.saved_weights()["edges"], EDGES)
        self.assertNotIn("old_head", self.saved_weights())

        images, labels = stripes(20, 30)
        (scores,) = onnxruntime.InferenceSession(self.folder / "transferred.onnx").run(
            None, {"images": images[..., None]}
        )
        np.testing.assert_array_equal(scores.argmax(1), labels)

    def test_tuning_moves_the_body(self) -> None:
        said = self.transfer("hub/onnx/model.onnx data.npz --features maps --tuning-epochs 1")
        self.assertTrue(said.endswith("100.0%"), said)
        self.assertTrue(0 < np.abs(self.saved_weights()["edges"] - EDGES).max() < 1e-3)

    def test_a_folder_without_a_model_is_an_error(self) -> None:
        self.assertIn("holds neither model.onnx nor onnx/model.onnx", self.transfer(". data.npz", 1))
