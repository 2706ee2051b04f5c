"""ONNX's ops and types, where the standard's own cases leave them untried."""

import os
import subprocess
import sys
import unittest

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from onnx_case import OnnxCase, floats


class EdgeTest(OnnxCase):
    def test_pad_crops_before_it_wraps(self) -> None:
        self.model('m (float[5] x, int64[2] p) => (float[?] y) { y = Pad<mode = "wrap">(x, p) }')
        assert_array_equal(self.ours(x=np.arange(1, 6, dtype=np.float32), p=np.array([-2, 2]))["y"], [3, 4, 5, 3, 4])
        for mode in ("wrap", "edge", "reflect"):
            self.model(
                f'm (float[2, 6] x) => (float[?, ?] y) {{ y = Pad<mode = "{mode}">(x, p) }}', p=np.array([0, 2, 0, -3])
            )
            self.agree_with_slope(floats(2, 6))

    def test_celu_with_a_negative_alpha(self) -> None:
        self.model("m (float[2] x) => (float[2] y) { y = Celu<alpha = -1.0>(x) }")
        assert_allclose(self.ours(x=np.array([-1, 2], np.float32))["y"], [1 - np.e, 2], rtol=1e-6)
        assert_allclose(self.ours("grad --wrt=x", x=np.array([-1, 200], np.float32))["x"], [np.e, 1], rtol=1e-6)

    def test_pow_keeps_an_odd_exponent_odd(self) -> None:
        self.model("m (float x, int64 n) => (float y, float z) <int64 k = {16777217}> { y = Pow(x, n) z = Pow(x, k) }")
        self.assertEqual(self.ours(x=np.array(-1, np.float32), n=np.array(16_777_217)), {"y": -1, "z": -1})

    def test_recurrences_over_sequences_of_any_length(self) -> None:
        for op, gates, attributes, more in (
            ("GRU", 3, "", ""),
            ("LSTM", 4, "", ", h"),
            ("LSTM", 4, "", ", h, p"),
            ("RNN", 1, ', activations = ["Tanh", "Sigmoid"]', ""),
        ):
            with self.subTest(op, inputs=more):
                self.model(
                    f"""m (float[T, 3, 4] x, int32[3] n, float[2, 3, 5] h)
                            => (float[T, 2, 3, 5] y, float[2, 3, 5] last) {{
                        y, last = {op}<hidden_size = 5, direction = "bidirectional"{attributes}>(x, w, r, b, n, h{more})
                    }}""",
                    w=floats(2, gates * 5, 4),
                    r=floats(2, gates * 5, 5) / 2,
                    b=floats(2, gates * 10),
                    p=floats(2, 15),
                )
                inputs = {"n": np.array([4, 0, 2], np.int32), "h": floats(2, 3, 5)}
                self.agree_with_slope(floats(4, 3, 4), **inputs)
                assert_array_equal(self.ours("run", x=floats(4, 3, 4), **inputs)["last"][:, 1], 0)


class FunctionOpTest(OnnxCase):
    def test_they_have_gradients_at_free_sizes(self) -> None:
        stored = {"w": floats(8), "v": floats(4), "cos": floats(9, 2), "sin": floats(9, 2)[::-1], "bias": floats(4, 4)}
        stored["at"] = np.array([[0, 3, 8, 1], [2, 2, 5, 7]])
        for node in (
            "GroupNormalization<num_groups = 2>(x, v, v)",
            "RMSNormalization(x, w)",
            "LpNormalization<p = 1, axis = 1>(x)",
            "MeanVarianceNormalization<axes = [0, 2]>(x)",
            "RotaryEmbedding<num_heads = 2, interleaved = 1>(x, cos, sin, at)",
            "Attention<q_num_heads = 2, kv_num_heads = 2, is_causal = 1>(x, x, x)",
            "Attention<q_num_heads = 2, kv_num_heads = 2, softcap = 2.0>(x, x, x, bias)",
        ):
            with self.subTest(node):
                self.model(f"m (float[B, T, 8] x) => (float[B, T, 8] y) {{ t = {node} y = Sin(t) }}", 23, **stored)
                self.agree_with_slope(floats(2, 4, 8))

    def test_a_query_that_sees_no_key_gives_zeros(self) -> None:
        seen = np.array([[True, False], [False, False]])
        for mask in (seen, np.where(seen, 0, -np.inf).astype(np.float32)):
            self.model("m (float[1, 1, 2, 3] x) => (float[1, 1, 2, 3] y) { y = Attention(x, x, x, k) }", 23, k=mask)
            x = floats(1, 1, 2, 3)
            assert_allclose(self.ours(x=x)["y"][0, 0], [x[0, 0, 0], [0, 0, 0]], rtol=1e-6)
            assert_allclose(self.ours("grad --wrt=x", x=x)["x"][0, 0], [[1, 1, 1], [0, 0, 0]], atol=1e-6)


class TypeTest(OnnxCase):
    def test_a_cast_to_half_precision_rounds_as_numpy_does_and_passes_its_gradient(self) -> None:
        self.model("m (float[N] x) => (float16[N] y) { y = Cast<to = 10>(x) }")
        halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
        ties = (halves[1:] + halves[:-1]) / 2
        x = np.concatenate(
            [halves, -ties, np.nextafter(ties, np.inf), [65519, 65520, -1e38, np.inf, np.nan]], dtype="f"
        )
        with np.errstate(over="ignore"):
            assert_array_equal(self.ours(x=x)["y"], x.astype(np.float16))
        assert_array_equal(self.ours("grad --wrt=x", x=ties)["x"], 1)

    def test_narrow_integers_wrap(self) -> None:
        self.model("m (int8[2] x) => (int8[2] y, int32[2] z) { y = Add(x, x) z = Cast<to = 6>(y) }")
        assert_array_equal(self.ours(x=np.array([100, -65], np.int32))["z"], [-56, 126])

    def test_quantised_weights_of_any_size(self) -> None:
        weights = np.random.default_rng(0).integers(-128, 128, (64, 40), np.int8)
        self.model(
            "m (float[2, 64] x) => (float[2, 40] y) { w = DequantizeLinear(q, s, z) t = MatMul(x, w) y = Sin(t) }",
            q=weights,
            s=np.abs(floats(40)) / 999,
            z=weights[0],
        )
        self.agree_with_slope(floats(2, 64))
        self.assertIn("has no parameters", self.lacuna("grad model.onnx", 1))

    @unittest.skipIf("ASAN_OPTIONS" in os.environ, "the shadow memory of AddressSanitizer would count")
    def test_loading_holds_no_second_copy_of_the_weights(self) -> None:
        def peak_bytes(weight: np.ndarray[tuple[int], np.dtype[np.generic]]) -> int:
            self.model("m () => (float[N] y) { y = Cast<to = 1>(w) }", w=weight)
            # A child's peak starts from that of its parent, so a small program goes in between.
            program = "import os, sys; _, s, u = os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0); print(s, u[2])"
            words = f"{os.environ['LACUNA']} inspect {self.folder / 'model.onnx'}".split()
            done = subprocess.run(
                [sys.executable, "-S", "-c", program, *words], capture_output=True, text=True, check=True
            )
            status, kibibytes = done.stdout.split()[-2:]
            self.assertEqual(status, "0")
            return 1024 * int(kibibytes)

        idle = peak_bytes(np.ones(1, np.float32))
        for dtype, growth in ((np.float32, 1.2), (np.float16, 2.2), (np.int8, 1.2)):
            weight = np.ones(1 << 24, dtype)
            self.assertLess(peak_bytes(weight) - idle, growth * weight.nbytes)


class RandomTest(OnnxCase):
    def test_each_draw_has_its_distribution(self) -> None:
        self.model("""m (float[N] x, float[1, 2] logits)
                => (float[N] a, double[N] b, float[N] c, int32[1, N] d, float[N] e) {
            a = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
            b = RandomUniform<shape = [20000], low = -1.0, high = 5.0, dtype = 11, seed = 1.0>()
            c = Bernoulli(x)
            d = Multinomial<sample_size = 20000>(logits)
            e = RandomNormal<shape = [20000]>()
        }""")
        drawn = self.ours(x=np.full(20000, 0.2, np.float32), logits=np.log([[1, 9]], dtype=np.float32))
        for name, mean, deviation in (("a", 3, 2), ("b", 2, 3**0.5), ("c", 0.2, 0.4), ("d", 0.9, 0.3), ("e", 0, 1)):
            assert_allclose([drawn[name].mean(), drawn[name].std()], [mean, deviation], atol=0.03 * deviation)
        self.assertLess(abs(np.corrcoef(drawn["a"], drawn["e"])[0, 1]), 0.03)

    def test_a_loop_draws_afresh_at_each_step(self) -> None:
        self.model("""m (int64 n) => (float[N, 1] y) {
            y = Loop(n, "") <body = g (int64 i, bool c) => (bool d, float[1] r) {
                d = Identity(c)
                r = RandomUniform<shape = [1]>()
            }>
        }""")
        self.assertEqual(len(np.unique(self.ours(n=np.array(6))["y"])), 6)


class PipelineTest(OnnxCase):
    def test_an_unknown_category_is_an_error_unless_it_may_be_zeros(self) -> None:
        text = """m (int64[2] x) => (float[2, 3] y) {{
            y = ai.onnx.ml.OneHotEncoder<cats_int64s = [5, 1, 9], zeros = {}>(x)
        }}"""
        self.model(text.format(1))
        self.agree(x=np.array([9, 4]))
        self.model(text.format(0))
        self.assertIn(
            "4 is not one of the model's 3 categories", self.lacuna(f"run {self.feed({'x': np.array([9, 4])})}", 1)
        )

    def test_features_are_normalised_joined_and_weighed(self) -> None:
        for norm in ("MAX", "L1", "L2"):
            self.model(f"""m (float[N, 2] x) => (float[N, 2] y) {{
                t = ai.onnx.ml.Normalizer<norm = "{norm}">(x)
                u = ai.onnx.ml.FeatureVectorizer<inputdimensions = [2, 1]>(t, x)
                y = ai.onnx.ml.LinearRegressor<targets = 2, coefficients = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]>(u)
            }}""")
            self.agree(x=np.array([[1, -3], [0, 0], [-2, -1]], np.float32))


class OpsetTest(OnnxCase):
    def test_the_oldest_is_read(self) -> None:
        text = (
            "m (float[2, 3] x) => (float[2, 3] y) { t = BatchNormalization<spatial = 1>(x, w, w, w, v) y = Softmax(t) }"
        )
        self.model(text, 7, w=floats(3), v=np.abs(floats(3)))
        self.agree_with_slope(floats(2, 3))

    def test_one_that_is_not_released_loads_with_a_warning(self) -> None:
        for opset, warns in ((27, False), (28, True)):
            self.model("m (float x) => (float y) { y = Neg(x) }", opset)
            command = [os.environ["LACUNA"], "inspect", str(self.folder / "model.onnx")]
            errors = subprocess.run(command, capture_output=True, text=True, check=True).stderr
            self.assertEqual("warning" in errors and "opset 28" in errors, warns)
