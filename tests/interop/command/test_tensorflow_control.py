"""The limits on TensorFlow's loops and branches. tests/interop/models has their values and gradients."""

import graph_def as tf
import numpy as np
from command_case import CommandCase
from onnx_case import UNSUPPORTED
from safetensors.numpy import load_file, save_file


def counting_loop() -> bytes:
    """Counts from 0 to x, in TensorFlow 1's form."""
    frame = tf.field(2, "loop")
    nodes = [
        tf.placeholder("x", []),
        tf.floats("zero", [], 0),
        tf.floats("one", [], 1),
        tf.node("first", "Enter", "zero", frame_name=frame),
        tf.node("end", "Enter", "x", frame_name=frame, is_constant=tf.field(5, 1)),
        tf.node("step", "Enter", "one", frame_name=frame, is_constant=tf.field(5, 1)),
        tf.node("count", "Merge", "first", "next"),
        tf.node("differs", "NotEqual", "count", "end"),
        tf.node("goes_on", "LoopCond", "differs"),
        tf.node("switch", "Switch", "count", "goes_on"),
        tf.node("more", "AddV2", "switch:1", "step"),
        tf.node("next", "NextIteration", "more"),
        tf.node("last", "Exit", "switch"),
        tf.node("y", "Identity", "last"),
    ]
    return b"".join(nodes)


def nested_branches(depth: int) -> bytes:
    """Negates x if it is over 0, over 1, and so on."""
    nodes = [tf.placeholder("x", []), tf.node("in0", "Identity", "x"), tf.node(f"out{depth}", "Neg", f"in{depth}")]
    for level in range(depth):
        nodes += [
            tf.floats(f"bound{level}", [], level),
            tf.node(f"is_over{level}", "Greater", f"in{level}", f"bound{level}"),
            tf.node(f"switch{level}", "Switch", f"in{level}", f"is_over{level}"),
            tf.node(f"in{level + 1}", "Identity", f"switch{level}:1"),
            tf.node(f"out{level}", "Merge", f"switch{level}", f"out{level + 1}"),
        ]
    return b"".join([*nodes, tf.node("y", "Identity", "out0")])


class LimitTest(CommandCase):
    def run_on(self, x: float, flags: str = "", status: int = 0) -> str:
        save_file({"x": np.array(x, np.float32)}, self.folder / "in.safetensors")
        return self.lacuna(f"run model.pb --inputs=in.safetensors --save=out.safetensors {flags}", status)

    def result_for(self, x: float, flags: str = "") -> float:
        self.run_on(x, flags)
        return float(load_file(self.folder / "out.safetensors")["y"])

    def test_a_loop_stops_at_a_limit_that_can_be_raised(self) -> None:
        self.write("model.pb", counting_loop())
        self.assertIn("over the limit of 1000000", self.run_on(-1, status=1))
        self.assertIn("101 steps, over the limit of 100", self.run_on(101, "--max-loop-steps=100", 1))
        self.assertEqual(self.result_for(101, "--max-loop-steps=101"), 101)

    def test_branches_nest_eight_deep(self) -> None:
        self.write("model.pb", nested_branches(8))
        self.assertEqual([self.result_for(x) for x in (0, 7, 8)], [0, 7, -8])
        self.write("model.pb", nested_branches(9))
        self.assertIn("nested more than 8 deep", self.lacuna("inspect model.pb", UNSUPPORTED))

    def test_a_function_cannot_call_itself(self) -> None:
        call = tf.node("y", "PartitionedCall", "x", f=tf.field(10, tf.field(1, "again")))
        signature = tf.field(1, "again") + tf.field(2, tf.field(1, "x"))
        # A function's nodes are its field 3, where a graph's are its field 1.
        function = tf.field(1, signature) + tf.varint(3 << 3 | 2) + call[1:]
        self.write("model.pb", tf.placeholder("x", []) + call + tf.field(2, tf.field(1, function)))
        self.assertIn("more than 32 deep", self.lacuna("inspect model.pb", UNSUPPORTED))
