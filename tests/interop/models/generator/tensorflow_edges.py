"""Writes the case edges_tensorflow: ops at ties, zeros, tails and negative attributes, with TensorFlow's results.

Usage: python tensorflow_edges.py (needs tensorflow and safetensors)
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from case_files import folder_for, save_values
from edge_cases import EXTREMES, PAIRS, POINTS, TIES, WHOLE_PAIRS, Array, Use, feeds_of, split_by_gradient, weights_for

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Digamma Elu Erf Erfc Erfinv Exp Expm1 Floor Inv IsFinite
    IsInf IsNan LeakyRelu Lgamma Log Log1p Neg OnesLike Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin
    Sinh Snapshot Softplus Softsign Sqrt Square Tan Tanh ZerosLike"""
BINARY = """Add AddV2 Atan2 Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum Minimum Mod
    Mul MulNoNan NotEqual Pow RealDiv SquaredDifference Sub TruncateDiv TruncateMod Xdivy Xlog1py Xlogy"""
WHOLE = "Div FloorDiv FloorMod Maximum Minimum Mod TruncateDiv TruncateMod"
# The others have no gradient, or no kernel for it.
WITHOUT_GRADIENT = ("Mod", "TruncateMod", "TruncateDiv", "Snapshot")


def raw(op: str, *fixed: Any, **attributes: Any) -> Callable[..., Any]:  # noqa: ANN401
    """The op on the arguments of a call, and then on `fixed`."""
    function = getattr(tf.raw_ops, op)
    names = list(inspect.signature(function).parameters)
    return lambda *inputs: function(**dict(zip(names, (*inputs, *fixed), strict=False)), **attributes)


def floats(*values: Any) -> Array:  # noqa: ANN401
    return np.array(values, np.float32)


def evaluate(use: Use) -> list[Array]:
    inputs = [tf.constant(x) for x in use.inputs]
    watched = [x for x in inputs if x.dtype.is_floating and use.differentiated]
    with tf.GradientTape() as tape:
        tape.watch(watched)
        y = use.function(*inputs)
    if not watched or not y.dtype.is_floating:
        return [y.numpy()]
    gradients = tape.gradient(y, watched, tf.constant(weights_for(y.shape)), tf.UnconnectedGradients.ZERO)
    return [y.numpy(), *(tf.convert_to_tensor(gradient).numpy() for gradient in gradients)]


def element_wise() -> Iterator[Use]:
    yield from (Use(op, raw(op), [POINTS], op not in WITHOUT_GRADIENT) for op in UNARY.split())
    yield from (Use(op, raw(op), PAIRS, op not in WITHOUT_GRADIENT) for op in BINARY.split())
    yield from (Use(f"{op}.int32", raw(op), WHOLE_PAIRS) for op in WHOLE.split())
    for alpha in (-0.5, 0, 2):
        yield Use(f"LeakyRelu.{alpha}", raw("LeakyRelu", alpha=alpha), [POINTS])
    yield Use("ClipByValue", raw("ClipByValue", 0.0, 1.0), [POINTS], differentiated=False)
    yield Use("clip_by_value", lambda x: tf.clip_by_value(x, 0.0, 1.0), [POINTS])
    # A logarithm shows the digits of a small result.
    tails: dict[str, list[float]] = {"Erfc": [3, 6, 9], "Exp": [-80], "Sigmoid": [-20, -80], "Softplus": [-20, -80]}
    tails |= {op: [1e-10, 1e-4] for op in ("Asinh", "Atanh", "Erf", "Expm1", "Log1p", "Sinh", "Tanh")}
    for op, points in tails.items():
        yield Use(f"{op}.tail", lambda x, op=op: tf.math.log(raw(op)(x)), [floats(*points)])


def reductions() -> Iterator[Use]:
    for op in ("Max", "Mean", "Min", "Prod", "Sum"):
        for name, axes in (("last", [-1]), ("none", np.zeros(0, np.int32)), ("all", [1, -2])):
            yield Use(f"{op}.{name}", raw(op, axes, keep_dims=name == "all"), [TIES])
        yield Use(f"{op}.extremes", raw(op, 1), [EXTREMES[:4]], differentiated=False)
        yield Use(f"{op}.empty", raw(op, 1), [TIES[:, :0]], differentiated=False)
        yield Use(f"{op}.int32", raw(op, 1), [-TIES.astype(np.int32)])
    for op in ("All", "Any"):
        yield from (Use(f"{op}.{width}", raw(op, -1), [TIES[:, :width] != 0]) for width in (0, 2))
    for op in ("ArgMax", "ArgMin"):
        yield Use(op, raw(op, -1), [TIES])
    for flags in range(4):
        options = {"exclusive": flags % 2 == 1, "reverse": flags > 1}
        yield Use(f"Cumsum.{flags}", raw("Cumsum", -1, **options), [TIES])
        yield Use(f"Cumsum.{flags}.extremes", raw("Cumsum", -1, **options), [EXTREMES[[0, 2, 3]]], differentiated=False)
        # TensorFlow's gradient divides by the terms, and so is wrong at a zero.
        yield Use(f"Cumprod.{flags}", raw("Cumprod", -1, **options), [TIES + 0.25])
        yield Use(f"Cumprod.{flags}.zeros", raw("Cumprod", 0, **options), [TIES], differentiated=False)
    ids = np.array([2, -1, 0, 2], np.int32)
    for fold in ("Max", "Min", "Prod", "Sum"):
        yield Use(f"UnsortedSegment{fold}", raw(f"UnsortedSegment{fold}", ids, 4), [TIES])
    for fold in ("Max", "Mean", "Min", "Prod", "Sum"):
        yield Use(f"Segment{fold}", raw(f"Segment{fold}", [0, 2, 2, 2]), [TIES])
    yield Use("L2Loss", raw("L2Loss"), [TIES])
    yield Use("AddN", lambda x: tf.add_n([x, x, tf.stop_gradient(x)]), [TIES])


def neural() -> Iterator[Use]:
    image = np.tile(TIES, (2, 2))[None, :7, :6].reshape(1, 7, 3, 2)
    for op in ("Softmax", "LogSoftmax"):
        yield Use(op, raw(op), [EXTREMES[[1, 4]]])
        yield Use(f"{op}.infinite", raw(op), [EXTREMES[3:4]], differentiated=False)
    logits, labels = floats([1e4, -1e4, 0], [1, 1, 1]), floats([0, 1, 0], [0.5, 0, 0.5])
    yield Use("SoftmaxCrossEntropy", lambda x: raw("SoftmaxCrossEntropyWithLogits", labels)(x)[0], [logits])
    yield Use("SparseCrossEntropy", lambda x: raw("SparseSoftmaxCrossEntropyWithLogits", [1, 2])(x)[0], [logits])
    for op in ("AvgPool", "MaxPool"):
        for padding in ("SAME", "VALID"):
            yield Use(f"{op}.{padding}", raw(op, [1, 2, 3, 1], [1, 3, 1, 1], padding), [image - 5])
    kernel = TIES.reshape(2, 2, 2, 2)
    yield Use("Conv2D", raw("Conv2D", [1, 3, 2, 1], "SAME"), [image, kernel])
    yield Use("DepthwiseConv2dNative", raw("DepthwiseConv2dNative", [1, 2, 2, 1], "SAME"), [image, kernel])
    yield Use("BiasAdd", raw("BiasAdd"), [image, floats(0, -1)])
    yield Use("LRN", raw("LRN", depth_radius=1, bias=2.0, alpha=0.5, beta=0.75), [TIES.reshape(1, 2, 2, 4)])
    for options in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        for op in ("ResizeBilinear", "ResizeNearestNeighbor"):
            for size in ([1, 5], [13, 2]):
                yield Use(".".join([op, *options, str(size[0])]), raw(op, size, **options), [image])


def moves() -> Iterator[Use]:
    counted = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    ranges: list[list[float]] = [[0, 1, 0.01], [1, 0, -0.1], [0, 0.3, 0.1], [2, 2, 1], [-1, 1.1, 0.7]]
    for i, bounds in enumerate(ranges):
        yield Use(f"Range.{i}", raw("Range"), [np.array(x, np.float32) for x in bounds], differentiated=False)
        yield Use(f"Range.{i}.fixed", lambda x, bounds=bounds: x + tf.range(*bounds, dtype=tf.float32), [floats(0)])
    yield Use("Range.int32", raw("Range"), [np.array(x, np.int32) for x in (7, -4, -3)])
    yield from (
        Use(f"LinSpace.{n}", raw("LinSpace", n), [np.array(x, np.float32) for x in (2, -1)], False) for n in (1, 4)
    )
    for dtype in (tf.int32, tf.bool):
        yield Use(f"Cast.{dtype.name}", raw("Cast", dtype), [floats(-2.5, -0.5, -0.0, 0.5, 1.5, 255.9)])
    functions: dict[str, Callable[..., Any]] = {
        "StridedSlice": lambda x: x[::-1, -9:9:2, None, 9:0:-2],
        "StridedSlice.empty": lambda x: x[..., -1, 3:1],
        "Slice": raw("Slice", [2, 1, 0], [0, -1, 4]),
        "GatherV2": raw("GatherV2", [[3, 3], [0, 3]], -1, batch_dims=1),
        "GatherNd": raw("GatherNd", [[1, 2], [1, 2]]),
        "MirrorPad": raw("MirrorPad", [[2, 0], [0, 3], [0, 0]], "SYMMETRIC"),
        "PadV2": raw("PadV2", [[0, 1], [0, 0], [2, 0]], -1.0),
        "Tile": raw("Tile", [1, 2, 1]),
        "ReverseV2": raw("ReverseV2", [-1, 0]),
        "ReverseSequence": raw("ReverseSequence", [0, 3], 2, 0),
        "Roll": raw("Roll", [-5, 1, 2], [-1, 1, 1]),
        "ExpandDims": raw("ExpandDims", -2),
        "ConcatV2": lambda x: tf.concat([x, x[:, :0], x], -2),
        "Pack": lambda x: tf.stack(tf.unstack(x, axis=-2), -1),
        "SplitV": lambda x: tf.split(x, [0, -1, 1], -1)[1],
        "MatrixBandPart": raw("MatrixBandPart", 0, -1),
        "MatrixDiagPartV3": lambda x: tf.linalg.diag_part(x, k=-1),
        "MatrixDiagV3": lambda x: tf.linalg.diag(x, k=1),
        "MatrixSetDiagV3": lambda x: tf.linalg.set_diag(x, -x[:, :, 0]),
        "MatrixDiag": lambda x: raw("MatrixSetDiag")(
            raw("MatrixDiag")(x[0]) + 1, raw("MatrixDiagPart")(x)[0, :, None] * x[1]
        ),
        "DepthToSpace": lambda x: tf.nn.depth_to_space(tf.concat([x, -x], -1)[None], 2),
        "SpaceToDepth": lambda x: tf.nn.space_to_depth(tf.transpose(x, [0, 2, 1])[None], 2),
        "ScatterNd": lambda x: tf.scatter_nd([[2], [2]], x, [3, 3, 4]),
        "TensorScatterAdd": lambda x: tf.tensor_scatter_nd_add(x, [[1, 0], [1, 0]], x[0, 1:]),
        "TensorScatterSub": lambda x: tf.tensor_scatter_nd_sub(x, [[1, 0], [1, 0]], x[0, 1:]),
        "TensorScatterUpdate": lambda x: tf.tensor_scatter_nd_update(x, [[1, 0], [0, 0]], x[0, 1:]),
        "Cross": lambda x: tf.linalg.cross(x[0, :, :3], x[1, :, 1:] ** 2),
        "BatchMatMulV2": lambda x: tf.matmul(x, x[:1], adjoint_a=True),
        "Einsum": lambda x: tf.einsum("...ij,kj->...k", x, x[0]),
        "SelectV2": lambda x: tf.where(x[0] > 5, x, -x[:, :1]),
        "Where": lambda x: tf.where(x % 5),
        "ShapeN": lambda x: tf.concat(tf.shape_n([x, x[0]]), 0),
    }
    yield from (Use(name, function, [counted]) for name, function in functions.items())
    yield Use("OneHot", lambda x: tf.one_hot(x, 3, axis=0), [np.array([-1, 0, 3, 2], np.int32)])
    yield Use("InvertPermutation", raw("InvertPermutation"), [np.array([2, 0, 3, 1], np.int32)])
    yield from (Use(f"TopKV2.{i}", lambda x, i=i: tf.math.top_k(x, 3)[i], [TIES]) for i in range(2))


def linear_algebra() -> Iterator[Use]:
    matrix = (TIES + 5 * np.eye(4, dtype=np.float32)[::-1]) / 4
    yield from (Use(op, raw(op), [matrix]) for op in ("MatrixDeterminant", "MatrixInverse"))
    yield Use("MatrixInverse.adjoint", raw("MatrixInverse", adjoint=True), [matrix])
    yield Use("MatrixSolve", raw("MatrixSolve", adjoint=True), [matrix, TIES])
    yield Use("LogMatrixDeterminant", lambda x: tf.multiply(*tf.linalg.slogdet(x)), [matrix])
    # Only the lower triangle is read.
    yield Use("Cholesky", raw("Cholesky"), [TIES + 9 * np.eye(4, dtype=np.float32)])
    for lower in (False, True):
        op = raw("MatrixTriangularSolve", lower=lower, adjoint=lower)
        yield Use(f"MatrixTriangularSolve.{lower}", op, [matrix + 3, TIES])


def main() -> None:
    uses = [part for use in element_wise() for part in split_by_gradient(use, evaluate)]
    uses += [*reductions(), *neural(), *moves(), *linear_algebra()]
    gradients: dict[str, Any] = {}
    expected, terms, weights = {}, [], []
    graph = tf.Graph()
    for use in uses:
        expected[f"{use.name}.y"], *found = evaluate(use)
        gradients |= dict(zip(use.input_names(), found, strict=False))
        with graph.as_default():
            inputs = [tf.compat.v1.placeholder(x.dtype, x.shape, name) for name, x in feeds_of([use]).items()]
            y = tf.identity(use.function(*inputs), f"{use.name}.y")
            if found:
                terms.append(tf.reshape(y, [-1]))
                weights.append(weights_for(expected[f"{use.name}.y"].shape).ravel())
    with graph.as_default():
        tf.multiply(tf.concat(terms, 0), np.concatenate(weights), "output")
    folder = folder_for("edges_tensorflow")
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))
    save_values(folder, feeds_of(uses), expected, gradients, 0)


if __name__ == "__main__":
    main()
