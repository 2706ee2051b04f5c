"""Imported ops on images and volumes beside onnxruntime, at seeded shapes and settings."""

import itertools
import random
from typing import Any

import numpy as np
import onnxruntime
from command_case import CommandCase
from onnx import helper, numpy_helper
from safetensors.numpy import load_file, save_file

Array = np.ndarray[Any, Any]
COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def floats(values: object) -> Array:
    return np.array(values, np.float32)


class SpatialOps(CommandCase):
    """Each test adds nodes to one model. Their first inputs are fed, and every other one has open extents."""

    def setUp(self) -> None:
        super().setUp()
        self.rng, self.normal = random.Random(0), np.random.default_rng(0).standard_normal
        self.nodes: list[Any] = []
        self.feeds: dict[str, Array] = {}
        self.constants: dict[str, Array] = {}

    def real(self, *shape: int) -> Array:
        return floats(self.normal(shape))

    def numbers(self, low: int, high: int, count: int) -> list[int]:
        return [self.rng.randint(low, high) for _ in range(count)]

    def add(self, op: str, *inputs: Array | None, fed: int = 1, **attributes: Any) -> None:  # noqa: ANN401
        output = f"y{len(self.nodes)}"
        names = ["" if value is None else f"{output}_{i}" for i, value in enumerate(inputs)]
        for i, value in enumerate(inputs):
            if value is not None:
                (self.feeds if i < fed else self.constants)[names[i]] = value
        self.nodes.append(helper.make_node(op, names, [output], **attributes))

    def save(self, opset: int) -> bytes:
        def described(name: str, value: Array, is_open: bool) -> Any:  # noqa: ANN401
            shape = [None] * value.ndim if is_open and value.ndim > 1 else value.shape
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)

        inputs = [described(*feed, i % 2 == 1) for i, feed in enumerate(self.feeds.items())]
        outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in self.nodes]
        stored = [numpy_helper.from_array(value, name) for name, value in self.constants.items()]
        graph = helper.make_graph(self.nodes, "cases", inputs, outputs, stored)
        model = bytes(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9).SerializeToString()
        )
        self.write("model.onnx", model)
        save_file(self.feeds, self.folder / "inputs.safetensors")
        return model

    def compare(self, opset: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        expected = onnxruntime.InferenceSession(self.save(opset), options).run(None, self.feeds)
        self.lacuna("run model.onnx --inputs=inputs.safetensors --save=found.safetensors")
        found = load_file(self.folder / "found.safetensors")
        for node, wanted in zip(self.nodes, expected, strict=True):
            settings = [(self.feeds | self.constants)[name] for name in node.input if name]
            with self.subTest(helper.printable_node(node), inputs=[x if x.ndim == 1 else x.shape for x in settings]):
                np.testing.assert_allclose(found[node.output[0]], wanted, rtol=1e-4, atol=2e-5, strict=True)

    def add_resizes(self, coordinates: str, **attributes: Any) -> None:  # noqa: ANN401
        attributes["coordinate_transformation_mode"] = coordinates
        is_opset_11 = coordinates == "tf_half_pixel_for_nn"
        omitted = floats([]) if is_opset_11 else None
        # onnxruntime copies an input that keeps its shape, whatever the scales, so the width always changes.
        scales = floats([1, 1, self.rng.choice([0.5, 0.7, 1, 1.5, 2, 3]), self.rng.choice([0.3, 0.5, 0.75, 1.7, 2])])
        fed = 1 if coordinates == "align_corners" else self.rng.choice([1, 3])
        self.add("Resize", self.real(2, 1, *self.numbers(4, 9, 2)), omitted, scales, fed=fed, **attributes)
        sizes = np.array([2, 1, *self.numbers(1, 12, 2)])
        x = self.real(2, 1, *self.numbers(1, 9, 2))
        fed = 1 if is_opset_11 else self.rng.choice([1, 4])  # Its empty region and scales stay constants.
        self.add("Resize", x, omitted, omitted, sizes, fed=fed, **attributes)

    def test_the_nearest_cell_is_the_same_at_every_tie(self) -> None:
        for coordinates, rounding, _ in itertools.product(COORDINATES, ROUNDINGS, range(4)):
            self.add_resizes(coordinates, nearest_mode=rounding)
        self.add("Resize", np.arange(6, dtype=np.uint8).reshape(2, 3), None, floats([1.5, 2]))
        self.compare(19)

    def test_filters_agree_at_the_edges_and_when_they_widen(self) -> None:
        for coordinates, mode, antialias in itertools.product(COORDINATES, ["linear", "cubic"], [0, 1]):
            self.add_resizes(coordinates, mode=mode, antialias=antialias)
            if mode == "cubic" or antialias:
                self.add_resizes(coordinates, mode=mode, antialias=antialias, exclude_outside=1, cubic_coeff_a=-0.5)
        self.add("Resize", self.real(1, 2, 3, 4, 2), None, floats([1, 1, 2, 0.5, 1.5]), mode="linear")
        self.compare(19)

    def test_regions_axes_and_aspect_ratios(self) -> None:
        for mode, region in itertools.product(
            ["nearest", "linear", "cubic"], [[0.1, 0.3, 0.8, 1.2], [0.9, -0.2, 0, 1]]
        ):
            crop: dict[str, Any] = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
            sizes = np.array(self.numbers(1, 4, 2))
            self.add("Resize", self.real(1, 2, 5, 6), floats(region), None, sizes, axes=[2, 3], mode=mode, **crop)
        for mode, policy in itertools.product(["nearest", "linear"], ["not_larger", "not_smaller"]):
            ratio: dict[str, Any] = {"keep_aspect_ratio_policy": policy, "axes": [3, 2]}
            self.add("Resize", self.real(1, 2, 5, 7), None, None, np.array([4, 8]), mode=mode, **ratio)
        self.compare(19)

    def add_old_resizes(self, op: str, scales: list[float]) -> None:
        for mode, height, width in itertools.product(["nearest", "linear"], scales, scales):
            self.add(op, self.real(1, 2, 5, 7), floats([1, 1, height, width]), mode=mode, fed=self.rng.choice([1, 2]))

    def test_upsample(self) -> None:
        self.add_old_resizes("Upsample", [1, 1.5, 2, 2.7])
        self.compare(9)

    def test_resize_of_opset_10(self) -> None:
        self.add_old_resizes("Resize", [0.4, 0.75, 1, 1.5])
        self.compare(10)

    def test_resize_of_opset_11(self) -> None:
        for rounding in ROUNDINGS:
            self.add_resizes("tf_half_pixel_for_nn", nearest_mode=rounding)
        self.compare(11)

    def test_resize_is_refused_where_the_standard_and_its_runtimes_differ(self) -> None:
        corners = {"coordinate_transformation_mode": "align_corners"}
        self.add("Resize", self.real(2, 4), None, floats([1, 0.6]), fed=3, **corners)
        self.save(19)
        self.assertIn("align_corners and scales that are not constants", self.lacuna("inspect model.onnx", 3))

    def test_a_negative_size_is_an_error_even_if_it_is_fed(self) -> None:
        self.add("Resize", self.real(2, 4), None, None, np.array([2, -3]), fed=4)
        self.save(19)
        self.assertIn("-3", self.lacuna("run model.onnx --inputs=inputs.safetensors", 1))

    def test_a_small_file_cannot_ask_for_a_huge_volume(self) -> None:
        self.add("ConvTranspose", self.real(1, 1, 2, 2, 2), self.real(1, 1, 2, 2, 2), output_padding=[10**9, 0, 0])
        self.save(19)
        self.assertIn("over the limit", self.lacuna("inspect model.onnx", 1))

    def test_grids_inside_outside_and_on_ties(self) -> None:
        sides = ["zeros", "border", "reflection"]
        for mode, side, corners in itertools.product(["nearest", "linear", "cubic"], sides, [0, 1]):
            how: dict[str, Any] = {"mode": mode, "padding_mode": side, "align_corners": corners}
            self.add("GridSample", self.real(2, 2, 3, 5), 1.5 * self.real(2, 4, 3, 2), fed=2, **how)
            self.add("GridSample", self.real(1, 1, 5, 4), np.round(6 * self.real(1, 6, 6, 2)) / 4, **how)
            if mode != "cubic":
                self.add("GridSample", self.real(2, 1, 2, 3, 4), self.real(2, 2, 1, 3, 3), **how)
        for corners in (0, 1):
            self.add("AffineGrid", self.real(2, 2, 3), np.array([2, 1, 3, 4]), align_corners=corners)
            self.add("AffineGrid", self.real(2, 3, 4), np.array([2, 1, 2, 3, 4]), align_corners=corners, fed=2)
        self.compare(20)

    def test_windows_over_volumes(self) -> None:
        for trial in range(24):
            window, groups = self.numbers(2, 3, 3), 1 + trial % 2
            motion: dict[str, Any] = {"strides": self.numbers(1, 2, 3)}
            if trial % 3 == 0:
                motion["auto_pad"] = self.rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
            else:
                motion |= {"pads": self.numbers(0, 1, 6), "dilations": self.numbers(1, 2, 3)}
            x = self.real(2, 2, *self.numbers(5, 7, 3))
            self.add("Conv", x, self.real(4, 2 // groups, *window), self.real(4), group=groups, **motion)
            self.add("ConvTranspose", x, self.real(2, 2, *window), self.real(2 * groups), group=groups, **motion)
            pool = {"kernel_shape": window, "ceil_mode": int(trial % 3 == 1), **motion}
            self.add("MaxPool", x, **pool)
            self.add("AveragePool", x, count_include_pad=trial % 2, **pool)
        self.compare(21)

    def test_a_transposed_convolution_finds_its_padding_from_its_output(self) -> None:
        for size, rule in itertools.product([[7, 9], [6, 6], [4, 8], [8, 10]], ["NOTSET", "SAME_UPPER", "SAME_LOWER"]):
            operands = self.real(1, 2, 3, 4), self.real(2, 2, 3, 3), self.real(2)
            self.add("ConvTranspose", *operands, strides=[2, 2], output_shape=size, auto_pad=rule)
        self.compare(21)

    def test_blocks(self) -> None:
        for block in (1, 2, 3):
            self.add("DepthToSpace", self.real(2, 2 * block * block, 2, 3), blocksize=block)
            self.add("DepthToSpace", self.real(2, 2 * block * block, 2, 3), blocksize=block, mode="CRD")
            self.add("SpaceToDepth", self.real(2, 2, 2 * block, 3 * block), blocksize=block)
        self.compare(13)
