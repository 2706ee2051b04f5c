"""Writes the frozen_* cases: Keras models and plain ops, frozen with a free batch size, with TensorFlow's results.

Usage: python from_tensorflow.py (needs tensorflow and safetensors)
"""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf
from case_files import folder_for, save_values
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

Results = dict[str, tf.Tensor]
random = np.random.default_rng(0)


def write(
    name: str, function: Callable[[tf.Tensor], Results], sample: list[int], weights: Sequence[tf.Variable]
) -> None:
    def named(x: tf.Tensor) -> Results:
        return {key: tf.identity(value, name=key) for key, value in function(x).items()}

    traced = tf.function(named).get_concrete_function(tf.TensorSpec([None, *sample], name="x"))
    graph = convert_variables_to_constants_v2(traced).graph.as_graph_def()
    graph.ClearField("debug_info")
    folder = folder_for(name)
    (folder / "model.pb").write_bytes(graph.SerializeToString(deterministic=True))

    x = tf.constant(random.normal(size=[3, *sample]), tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(x)
        results = function(x)
    # Freezing renames the variables, so each is found by its values.
    constants = {
        tf.make_ndarray(node.attr["value"].tensor).tobytes(): node.name for node in graph.node if node.op == "Const"
    }
    names = ["x", *(constants[weight.numpy().tobytes()] for weight in weights)]
    gradients = map(tf.convert_to_tensor, tape.gradient(results["output"], [x, *weights]))
    trainable = sum(weight.numpy().size for weight in weights)
    save_values(folder, {"x": x}, results, dict(zip(names, gradients, strict=True)), trainable)


def write_keras(name: str, sample: list[int], stack: list[keras.Layer]) -> None:
    model = keras.Sequential([keras.Input(sample), *stack])
    for weight in model.weights:
        low = 0.5 if weight.name in ("moving_variance", "gamma") else -0.6
        weight.assign(random.uniform(low, low + 1.2, weight.shape))
    write(name, lambda x: {"output": model(x)}, sample, [weight.value for weight in model.trainable_weights])


def mlp() -> list[keras.Layer]:
    activations = ["relu", "relu6", "elu", "selu", "gelu", "silu", "mish", "softplus", "softsign", "hard_silu"]
    return [
        layers.Normalization(mean=[0.1, 0.2, 0.3, 0.4], variance=[1.0, 2.0, 3.0, 4.0]),
        layers.Dense(5, "leaky_relu"),
        layers.BatchNormalization(),
        layers.Dropout(0.5),
        *(layer for name in activations for layer in (layers.Dense(5, name), layers.LayerNormalization(epsilon=0.1))),
        layers.BatchNormalization(center=False, scale=False),
        layers.PReLU(),
        layers.Dense(1, "sigmoid"),
    ]


def cnn() -> list[keras.Layer]:
    return [
        layers.Rescaling(0.5, 0.1),
        layers.ZeroPadding2D(((1, 0), (0, 1))),
        layers.Conv2D(4, 3, strides=2, padding="same", activation="tanh"),
        layers.BatchNormalization(),
        layers.DepthwiseConv2D(2, padding="same", depth_multiplier=2, activation="relu"),
        layers.SeparableConv2D(4, 2, padding="same", dilation_rate=2),
        layers.Conv2DTranspose(3, 3, strides=2, padding="same", activation="tanh"),
        layers.MaxPooling2D(3, strides=2, padding="same"),
        layers.UpSampling2D(),
        layers.Cropping2D(((1, 2), (0, 1))),
        layers.AveragePooling2D(3, strides=2, padding="same"),
        layers.UpSampling2D(interpolation="bilinear"),
        layers.LayerNormalization(epsilon=0.1),
        layers.Reshape((-1, 6)),
        layers.Conv1D(3, 2, dilation_rate=2, padding="causal"),
        layers.MaxPooling1D(4),
        layers.Flatten(),
        layers.Dense(2, "log_softmax"),
    ]


def arithmetic(x: tf.Tensor) -> list[tf.Tensor]:
    whole = tf.cast(x * 4, tf.int32)
    labels = tf.argmax(x[:, 0], -1, output_type=tf.int32)
    return [
        tf.math.floormod(whole, 3) + whole // 3 + tf.raw_ops.Mod(x=whole, y=3) + tf.reduce_mean(whole, 1, True),
        tf.matmul(whole, whole, transpose_b=True),
        tf.math.divide_no_nan(x, tf.round(x)) + tf.math.multiply_no_nan(x, tf.floor(x)),
        tf.sinh(x) + tf.cosh(x) + tf.atan2(x, x[:, ::-1]) + tf.math.log1p(x * x) + tf.math.expm1(x),
        tf.raw_ops.Select(condition=x[:, 0, 0] > 0, x=x, y=tf.add_n([x, x, tf.stop_gradient(x)])),
        tf.reduce_any(x > 1, 1) | ~tf.reduce_all(x >= -1, 1),
        tf.cumsum(x, -1, exclusive=True, reverse=True) * tf.cumsum(x, 0),
        tf.einsum("bij,bkj->bik", x, x),
        tf.linalg.band_part(x, 1, -1) + tf.linalg.band_part(x, -1, 1) * x,
        tf.one_hot(whole[:, 0], 3, 2.0, -1.0, axis=1),
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels, x[:, 1]),
    ]


def moves(x: tf.Tensor) -> list[tf.Tensor]:
    widths = [[0, 1], [2, 0], [1, 2]]
    return [
        *(tf.pad(x, widths, mode) for mode in ("REFLECT", "SYMMETRIC")),
        tf.pad(x, widths, constant_values=3.0),
        *tf.split(x, [1, -1, 2], -1),
        *tf.split(x, 2, 1),
        tf.unstack(x, axis=1)[2],
        tf.slice(x, [1, 1, 2], [-1, 2, -1]),
        tf.reverse(x, [0, -1]),
        tf.broadcast_to(x[:, :1], tf.shape(x)) + tf.fill(tf.shape(x)[:1], x[0, 0, 0])[:, None, None],
        tf.gather(x, tf.argmin(x, 2), axis=2, batch_dims=1),
        tf.range(tf.size(x), 0, -tf.shape(x)[0]),
    ]


def images(x: tf.Tensor) -> list[tf.Tensor]:
    image = tf.reshape(x, [-1, 4, 3, 2])
    kernel = tf.reshape(x[0], [2, 3, 2, 2])
    batch = tf.shape(x)[0]
    scale, bias, mean = x[0, 0, :2], x[0, 1, :2], tf.stop_gradient(x[0, 2, :2])
    resizes = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    widths = [[0, 0], [1, 0], [2, 1], [0, 0]]
    return [
        tf.nn.conv2d(image, kernel, [2, 1], widths),
        tf.nn.max_pool2d(image, 3, [1, 2], widths),
        tf.nn.conv2d_transpose(image, kernel, [batch, 9, 8, 2], 2, "VALID"),
        tf.nn.conv2d_transpose(image, kernel, [batch, 10, 5, 2], [3, 2], "SAME"),
        tf.batch_to_space(tf.space_to_batch(image, [2, 3], [[1, 1], [0, 3]]), [3, 2], [[0, 1], [1, 0]]),
        tf.compat.v1.nn.fused_batch_norm(image, scale, bias)[0],
        tf.compat.v1.nn.fused_batch_norm(image, scale, bias, mean, mean * mean + 1, is_training=False)[0],
        *(tf.raw_ops.ResizeBilinear(images=image, size=[7, 2], **options) for options in resizes),
        *(tf.raw_ops.ResizeNearestNeighbor(images=image, size=[7, 2], **options) for options in resizes),
    ]


def ops(x: tf.Tensor) -> Results:
    families = (arithmetic, moves, images)
    results = {f"{family.__name__}{i}": value for family in families for i, value in enumerate(family(x))}
    floats = [tf.reduce_sum(tf.sin(value)) for value in results.values() if value.dtype.is_floating]
    return {**results, "output": tf.stack(floats)}


def main() -> None:
    write_keras("frozen_mlp", [4], mlp())
    write_keras("frozen_cnn", [8, 9, 2], cnn())
    write("frozen_ops", ops, [4, 6], [])


if __name__ == "__main__":
    main()
