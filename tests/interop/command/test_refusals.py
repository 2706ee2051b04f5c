"""Models that the importers must refuse: unsupported, oversized, damaged, or with data outside their folder."""

import resource
from collections.abc import Sequence

import graph_def as tf
import numpy as np
from command_case import CommandCase
from numpy.testing import assert_array_equal
from onnx import NodeProto, TensorProto, helper, numpy_helper
from onnx.helper import make_node

UNSUPPORTED = 3
# As float32 this is 3 GiB, which is within max_bytes and could well be allocated.
LARGE = [3 << 18, 1 << 10]
VAST = [1 << 40, 1 << 40]
WEIGHT = np.array([1, 2, 3], np.float32)


def onnx_model(nodes: Sequence[NodeProto], *initializers: TensorProto, opset: int = 17) -> bytes:
    """From the input x to the output y."""
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 3])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "model", [x], [y], initializers)
    return bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]).SerializeToString())


def product_with(weight: TensorProto) -> bytes:
    return onnx_model([make_node("Mul", ["x", "w"], ["y"])], weight)


def declared(extents: Sequence[int], raw_data: bytes | None = None) -> TensorProto:
    return TensorProto(name="w", data_type=TensorProto.FLOAT, dims=extents, raw_data=raw_data)


def external(extents: Sequence[int], **entries: str) -> TensorProto:
    tensor = declared(extents)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)
    return tensor


def stored(name: str, *values: float) -> TensorProto:
    return numpy_helper.from_array(np.array(values), name)


class UnsupportedTest(CommandCase):
    def test_all_that_an_onnx_model_needs_is_listed_at_once(self) -> None:
        nodes = [
            make_node("Det", ["x"], ["a"]),
            make_node("Det", ["a"], ["b"]),
            make_node("Fused", ["b"], ["c"], domain="com.example"),
            make_node("Gelu", ["c"], ["d"], approximate="sigmoid"),
            make_node("Relu", ["d"], ["e"], slope=2),
            make_node("Cast", ["e"], ["f"], to=TensorProto.STRING),
            make_node("Squeeze", ["x"], ["y"]),
        ]
        self.write("model.onnx", onnx_model(nodes, numpy_helper.from_array(np.zeros(2, np.uint64), "w"), opset=6))
        message = self.lacuna("inspect model.onnx", UNSUPPORTED)
        for part in (
            'the op "Det", at "a" and 1 more',
            'the op "com.example.Fused", at "c"',
            'Gelu with approximate = "sigmoid", at "d"',
            'Relu with the attribute "slope", at "e"',
            'the type STRING, at "f"',
            'the type UINT64, at "w"',
            "Squeeze without axes",
            "opset 6, which is older than 7",
        ):
            self.assertIn(part, message)

    def test_all_that_a_graph_def_needs_is_listed_at_once(self) -> None:
        nodes = [
            tf.placeholder("x", [-1, 3]),
            tf.placeholder("words", [-1], tf.STRING),
            tf.node("merged", "Merge", "x", "next"),
            tf.node("next", "NextIteration", "merged"),
            tf.node("y", "BiasAdd", "x", "x", data_format=tf.field(2, "NCDHW")),
        ]
        self.write("model.pb", b"".join(nodes))
        message = self.lacuna("inspect model.pb", UNSUPPORTED)
        for part in ("a Merge that joins neither", "the type string", 'data_format = "NCDHW"'):
            self.assertIn(part, message)


class SizeTest(CommandCase):
    def test_a_tiny_model_that_declares_a_huge_tensor_is_refused_before_allocating(self) -> None:
        self.write("three.bin", WEIGHT.tobytes())
        one, sizes = tf.floats("one", [1, 1], 1), tf.integers("sizes", *LARGE)
        limit = "raise Limits::max_implied_bytes"
        for name, model, cause in (
            ("raw.onnx", product_with(declared(LARGE, b"1234")), "but the file has 4 for it"),
            ("listed.onnx", product_with(declared(LARGE)), "but the file lists 0"),
            ("external.onnx", product_with(external(LARGE, location="three.bin")), "truncated"),
            ("negative.onnx", product_with(declared([-1, -3], WEIGHT.tobytes())), "negative extent"),
            ("vast.onnx", product_with(declared(VAST, b"")), 'the initializer "w"'),
            ("filled.onnx", onnx_model([make_node("ConstantOfShape", ["s"], ["y"])], stored("s", *LARGE)), limit),
            *(
                (f"{op}.onnx", onnx_model([make_node(op, ["w", "s"], ["y"])], declared([1, 1], b"1234"), shape), limit)
                for op, shape in (("Expand", stored("s", *LARGE)), ("Tile", stored("s", *LARGE)))
            ),
            ("initializers.onnx", tf.field(7, tf.field(5, b"") * 10_000_000), limit),
            ("attributes.pb", tf.field(1, tf.field(5, b"") * 20_000_000), limit),
            ("repeated.pb", tf.floats("y", LARGE, 1), limit),
            ("zeros.pb", tf.floats("y", LARGE), limit),
            ("vast.pb", tf.floats("y", VAST, 1), 'the node "y"'),
            ("tiled.pb", one + sizes + tf.node("y", "Tile", "one", "sizes"), limit),
            ("filled.pb", tf.floats("one", [], 1) + sizes + tf.node("y", "Fill", "sizes", "one"), limit),
            ("outputs.pb", one + tf.node("y", "Unpack", "one", num=tf.field(3, 1 << 40)), "raise Limits::max_items"),
        ):
            with self.subTest(name):
                self.write(name, model)
                self.assertIn(cause, self.lacuna(f"inspect {name}", 1))
        most_kibibytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        self.assertLess(most_kibibytes, 1 << 20)

    def test_the_limit_on_implied_bytes_can_be_set(self) -> None:
        self.write("model.pb", tf.floats("y", [1024], 1, 2))
        self.assertIn("command line: --max-implied-bytes", self.lacuna("run model.pb --max-implied-bytes=4095", 1))
        self.lacuna("run model.pb --max-implied-bytes=4KiB --save=out.npy")
        assert_array_equal(np.load(self.folder / "out.npy"), [1] + [2] * 1023)

    def test_the_limit_on_implied_bytes_is_for_the_whole_file(self) -> None:
        self.write("model.pb", b"".join(tf.floats(f"y{i}", [1024], 1) for i in range(100)))
        self.assertIn('the node "y8"', self.lacuna("inspect model.pb --max-implied-bytes=32KiB", 1))


class DamageTest(CommandCase):
    def test_a_model_that_is_cut_anywhere_is_refused(self) -> None:
        # One node, since a GraphDef that is cut between two is a whole, smaller graph.
        models = {"cut.onnx": product_with(declared([3], WEIGHT.tobytes())), "cut.pb": tf.floats("y", [2], 1, 2)}
        for name, model in models.items():
            self.write(name, model)
            self.lacuna(f"inspect {name}")
            for length in range(len(model)):
                with self.subTest(name, length=length):
                    self.write(name, model[:length])
                    self.assertRegex(self.lacuna(f"inspect {name}", 1), "truncated|has no nodes")

    def test_a_broken_graph_names_its_fault(self) -> None:
        relu = make_node("Relu", ["x"], ["y"])
        for name, model, cause in (
            ("cycle.onnx", onnx_model([make_node("Add", ["x", "y"], ["y"])]), '"y" depends on itself'),
            ("absent.onnx", onnx_model([make_node("Relu", ["z"], ["y"])]), '"y" reads "z", which is not a value'),
            ("twice.onnx", onnx_model([relu, relu]), 'two values are named "y"'),
            ("few.onnx", onnx_model([make_node("Add", ["x"], ["y"])]), 'the Add at "y"'),
            ("shapes.onnx", product_with(declared([2], bytes(8))), 'the Mul at "y"'),
            ("cycle.pb", tf.node("a", "Relu", "b") + tf.node("b", "Relu", "a"), "depends on itself"),
            ("absent.pb", tf.node("y", "Relu", "z"), 'it reads "z", which is not a value'),
        ):
            with self.subTest(name):
                self.write(name, model)
                self.assertIn(cause, self.lacuna(f"inspect {name}", 1))


class ExternalDataTest(CommandCase):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "model/data").mkdir(parents=True)
        (self.folder / "model2").mkdir()
        for name in ("outside.bin", "model2/w.bin"):
            self.write(name, WEIGHT.tobytes())
        self.write("model/data/w.bin", bytes(5) + WEIGHT.tobytes())

    def read_weight(self, status: int, **entries: str) -> str:
        self.write("model/model.onnx", product_with(external([3], **entries)))
        return self.lacuna("run model/model.onnx --output=w", status)

    def test_it_is_found_from_the_folder_of_the_model(self) -> None:
        self.assertEqual(self.read_weight(0, location="data/w.bin", offset="5", length="12"), "w: f32[3] [1. 2. 3.]")

    def test_it_may_not_leave_the_folder(self) -> None:
        (self.folder / "model/link.bin").symlink_to("../outside.bin")
        (self.folder / "model/up").symlink_to("..")
        for location in (
            "../outside.bin",
            "data/../../outside.bin",
            "absent/../link.bin",
            "../model2/w.bin",
            "link.bin",
            "up/outside.bin",
            str(self.folder / "outside.bin"),
        ):
            with self.subTest(location):
                self.assertRegex(self.read_weight(1, location=location), "stays inside the model's folder|cannot open")

    def test_it_must_hold_the_tensor(self) -> None:
        self.assertIn("cannot open", self.read_weight(1, location="absent.bin"))
        self.assertIn("truncated", self.read_weight(1, location="data/w.bin", offset="6"))
        self.assertIn("takes 12 bytes", self.read_weight(1, location="data/w.bin", length="8"))
        self.assertIn("not a number of bytes", self.read_weight(1, location="data/w.bin", offset="-1"))
