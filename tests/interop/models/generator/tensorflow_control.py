"""Writes the control_* cases: loops and branches in each of the forms that TensorFlow saves, with its results.

Usage: python tensorflow_control.py (needs tensorflow and safetensors)
"""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from case_files import folder_for, save_values
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

Function = Callable[[tf.Tensor], tf.Tensor]
X = np.random.default_rng(0).normal(size=[2, 5, 3]).astype(np.float32)


def nested(x: tf.Tensor) -> tf.Tensor:
    """A branch in a loop in a loop, and then two branches on one predicate, of which the second needs the first."""
    total = tf.reduce_sum(x * x)

    def shrink(y: tf.Tensor) -> list[tf.Tensor]:
        return [tf.cond(tf.reduce_max(y) > 4, lambda: y / 3, lambda: y / 2 - total / 1000)]

    def step(i: tf.Tensor, y: tf.Tensor) -> list[tf.Tensor]:
        return [i + 1, *tf.while_loop(lambda y: tf.reduce_max(y) > 1, shrink, [y + 5 * x])]

    y = tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, [0, x])[1]
    never = tf.while_loop(lambda y: tf.reduce_max(y) > 100, lambda y: [y - 1], [y])[0]
    is_small = total < 0
    first, scale = tf.cond(is_small, lambda: (y, tf.constant(2.0)), lambda: (tf.sin(never), tf.constant(3.0)))
    with tf.control_dependencies([tf.debugging.assert_positive(scale)]):
        return tf.cond(is_small, lambda: first, lambda: first * scale)


def lists(x: tf.Tensor) -> tf.Tensor:
    """A list that a loop only writes, and one that it reads back."""

    def step(i: tf.Tensor, sums: tf.TensorArray) -> list[tf.Tensor]:
        return [i + 1, sums.write(i, sums.read(i - 1) + x[0, i])]

    first = tf.TensorArray(tf.float32, 5, element_shape=[3], clear_after_read=False).write(0, x[0, 0])
    return tf.map_fn(tf.function(tf.tanh), x) * tf.while_loop(lambda i, _: i < 5, step, [1, first])[1].stack()


def growing(x: tf.Tensor) -> tf.Tensor:
    """Lists whose items have free extents: one that is first written outside its loop, and two that lengthen."""
    sums = tf.scan(lambda total, row: tf.tanh(total + row), x, reverse=True)

    def step(i: tf.Tensor, rows: tf.TensorArray) -> list[tf.Tensor]:
        return [i + 1, rows.write(i, tf.sin(sums[:, i]))]

    def filled(start: int, rows: tf.TensorArray) -> tf.TensorArray:
        return tf.while_loop(lambda i, _: i < tf.shape(x)[1], step, [start, rows])[1]

    empty = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    begun = tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, x[:, 0])
    return filled(0, empty).concat() * filled(1, begun).concat()


def arrays(x: tf.Tensor) -> tf.Tensor:
    """What TensorFlow 1 builds on its arrays."""
    scaled = tf.map_fn(lambda rows: tf.map_fn(lambda row: row * tf.reduce_sum(rows), rows), x)
    return tf.scan(lambda total, row: tf.tanh(total + row), scaled, reverse=True) + tf.foldl(tf.multiply, x)


def save(name: str, graph: tf.compat.v1.GraphDef, function: Function, trainable: int) -> None:
    graph.ClearField("debug_info")
    for node in [*graph.node, *(node for each in graph.library.function for node in each.node_def)]:
        node.ClearField("experimental_debug_info")
        node.ClearField("experimental_type")
    (folder_for(name) / "model.pb").write_bytes(graph.SerializeToString(deterministic=True))
    x = tf.constant(X)
    with tf.GradientTape() as tape:
        tape.watch(x)
        output = function(x)
    save_values(folder_for(name), {"x": X}, {"output": output}, {"x": tape.gradient(output, x)}, trainable)


def write_frozen(name: str, function: Function, trainable: int = 0) -> None:
    for form, lowers in (("functions", False), ("switches", True)):
        # Traced afresh, since taking a gradient adds outputs to a function.
        named = tf.function(lambda x: tf.identity(function(x), "output"))
        traced = named.get_concrete_function(tf.TensorSpec([None, None, 3], name="x"))
        graph = convert_variables_to_constants_v2(traced, lower_control_flow=lowers).graph.as_graph_def()
        save(f"control_{name}_{form}", graph, named, trainable)


def main() -> None:
    keras.utils.set_random_seed(0)
    layers = [keras.layers.GRU(4, return_sequences=True), keras.layers.LSTM(2, go_backwards=True)]
    model = keras.Sequential([keras.Input([None, 3]), *layers])
    write_frozen("recurrent", model, model.count_params())
    write_frozen("nested", nested)
    write_frozen("lists", lists)
    write_frozen("growing", growing)

    tf.compat.v1.disable_control_flow_v2()
    for function in (nested, arrays):
        with tf.Graph().as_default() as graph:
            tf.identity(function(tf.compat.v1.placeholder(tf.float32, [None, None, 3], "x")), "output")
        save(f"control_{function.__name__}_version1", graph.as_graph_def(), function, 0)


if __name__ == "__main__":
    main()
