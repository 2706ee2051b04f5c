"""ONNX's branches, loops, sequences and functions."""

import numpy as np
from onnx_case import UNSUPPORTED, Array, OnnxCase, floats

YES, NO = np.array(True), np.array(False)


def doubles(*shape: int) -> Array:
    return floats(*shape, dtype=np.float64)


def nested_loops(depth: int) -> str:
    """Adds x to itself, n times at each level."""
    nodes = f"out{depth} = Add(in{depth}, x)"
    for level in range(depth, 0, -1):
        step = f"(int64 i{level}, bool c{level}, float in{level}) => (bool d{level}, float out{level})"
        body = f"{step} {{ d{level} = Identity(c{level}) {nodes} }}"
        nodes = f'out{level - 1} = Loop(n, "", in{level - 1}) <body = g{level} {body}>'
    return f"m (float x, int64 n) => (float out0) {{ in0 = Identity(x) {nodes} }}"


class BranchTest(OnnxCase):
    def test_each_branch_has_its_own_names_weights_and_extents(self) -> None:
        self.model("""m (double[4] x, bool c) => (double[?] y) {
            y = If(c) <then_branch = a () => (double[4] r) <double[4] w = {1, 2, 3, 4}> { t = Sin(x) r = Mul(t, w) },
                       else_branch = b () => (double[8] r) { t = Mul(x, x) r = Concat<axis = 0>(t, x) }>
        }""")
        for choice in (YES, NO):
            self.agree_with_slope(doubles(4), c=choice)
        np.testing.assert_allclose(self.ours("grad", x=doubles(4), c=YES)["w"], np.sin(doubles(4)))

    def test_a_branch_that_fixed_sizes_rule_out_need_not_fit(self) -> None:
        self.model("""m (float[N, 3] x) => (float[N, 3] y) <int64[1] one = {1}> {
            width = Shape<start = 1>(x)
            c = Equal(width, one)
            y = If(c) <then_branch = a () => (float[N] r) { r = Squeeze(x, one) },
                       else_branch = b () => (float[N, 3] r) { r = Neg(x) }>
        }""")
        np.testing.assert_array_equal(self.ours(x=floats(2, 3))["y"], -floats(2, 3))

    def test_what_a_body_lacks_is_listed(self) -> None:
        self.model("""m (float[2] x, bool c) => (float[2] y) {
            y = If(c) <then_branch = a () => (float[2] r) { r = local.Odd(x) },
                       else_branch = b () => (float[2] s) { s = Relu<slope = 2>(x) }>
        }""")
        message = self.lacuna("inspect model.onnx", UNSUPPORTED)
        self.assertIn('the op "local.Odd", at "r"', message)
        self.assertIn('Relu with the attribute "slope", at "s"', message)


class LoopTest(OnnxCase):
    def test_a_loop_stops_by_its_count_or_its_condition_and_stacks_its_steps(self) -> None:
        self.model("""m (double[3] x, int64 n, bool go) => (double y, double[3] last) <double top = {40}> {
            last, all = Loop(n, go, x) <body = g (int64 i, bool c, double[3] s) => (bool d, double[3] t, double[3] u) {
                square = Mul(x, x)
                t = Add(s, square)
                total = ReduceSum<keepdims = 0>(t)
                d = Less(total, top)
                u = Sin(t)
            }>
            both = ReduceSum<keepdims = 0>(all)
            end = ReduceSum<keepdims = 0>(last)
            y = Add(both, end)
        }""")
        for count, go in ((3, YES), (2**63 - 1, YES), (0, YES), (5, NO)):
            with self.subTest(count=count, go=go):
                self.agree_with_slope(np.array([1.0, -2, 0.5]), n=np.array(count), go=go)

    def test_a_loop_reads_one_sequence_and_adds_to_another(self) -> None:
        self.model(
            """m (double[B, T] x) => (double[B, ?] y, int64 count) {
            columns = SplitToSequence<axis = 1>(x)
            n = SequenceLength(columns)
            first = SequenceAt(columns, last)
            begun = SequenceConstruct(first)
            s, made = Loop(n, "", first, begun) <body = g (int64 i, bool c, double[B, 1] h, seq(double[B, 1]) list)
                    => (bool d, double[B, 1] next, seq(double[B, 1]) longest) {
                d = Identity(c)
                column = SequenceAt(columns, i)
                mixed = Add(h, column)
                next = Tanh(mixed)
                longer = SequenceInsert(list, next)
                longest = SequenceInsert(longer, mixed)
            }>
            y = ConcatFromSequence<axis = 1>(made)
            count = SequenceLength(made)
        }""",
            last=np.array(-1),
        )
        self.agree_with_slope(doubles(2, 5))

    def test_a_sequence_may_hold_tensors_of_several_shapes(self) -> None:
        self.model("""m (double[7, 2] x) => (double[?, 2] y, double[?, 2] z) <int64 three = {3}, int64 one = {1}> {
            parts = SplitToSequence(x, three)
            fewer = SequenceErase(parts, one)
            more = SequenceInsert(fewer, x, one)
            y = ConcatFromSequence<axis = 0>(more)
            z = SequenceAt(fewer, one)
        }""")
        self.agree_with_slope(doubles(7, 2))

    def test_a_scan_follows_its_axes_and_directions(self) -> None:
        self.model("""m (double[2, T] x, double[2] first) => (double[2] last, double[2, T] y) {
            last, y = Scan(first, x, x) <num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = [1, 0],
                scan_output_axes = [-1], scan_output_directions = [1],
                body = g (double[2] s, double[2] a, double[2] b) => (double[2] t, double[2] u) {
                    p = Mul(s, a)
                    t = Add(p, b)
                    u = Sin(t)
                }>
        }""")
        self.agree_with_slope(doubles(2, 4), first=doubles(2))
        words = self.feed({"x": doubles(2, 4), "first": doubles(2)})
        self.assertIn("4 steps, over the limit of 3", self.lacuna(f"run {words} --max-loop-steps=3", 1))

    def test_a_value_that_grows_is_refused(self) -> None:
        self.model("""m (float[1] x, int64 n) => (float[?] y) {
            y = Loop(n, "", x) <body = g (int64 i, bool c, float[?] s) => (bool d, float[?] t) {
                d = Identity(c)
                t = Concat<axis = 0>(s, x)
            }>
        }""")
        self.assertIn("whose shape or type changes", self.lacuna("inspect model.onnx", UNSUPPORTED))


class LimitTest(OnnxCase):
    def test_an_endless_loop_is_stopped_even_after_it_is_saved(self) -> None:
        self.model("""m (float x) => (float y) {
            y = Loop("", "", x) <body = g (int64 i, bool c, float s) => (bool d, float t) {
                d = Identity(c)
                t = Neg(s)
            }>
        }""")
        words = self.feed({"x": floats()})
        message = self.lacuna(f"run {words} --max-loop-steps=100", 1)
        self.assertIn("101 steps, over the limit of 100", message)
        self.assertIn("command line: --max-loop-steps", message)
        self.lacuna("convert model.onnx model.safetensors --max-loop-steps=100")
        self.assertIn("limit of 100", self.lacuna("run model.safetensors --inputs=in.safetensors", 1))

    def test_a_vast_count_is_refused_before_the_first_step(self) -> None:
        self.model(nested_loops(1))
        self.assertIn("limit of 1000000", self.lacuna(f"run {self.feed({'x': floats(), 'n': np.array(2**62)})}", 1))

    def test_nested_loops_share_the_limit(self) -> None:
        self.model(nested_loops(3))
        inputs = {"x": np.array(1, np.float32), "n": np.array(4)}
        self.assertEqual(self.ours(f"run --max-loop-steps={4 + 16 + 64}", **inputs)["out0"], 65)
        self.assertIn("limit of 83", self.lacuna(f"run {self.feed(inputs)} --max-loop-steps=83", 1))

    def test_loops_nest_eight_deep(self) -> None:
        self.model(nested_loops(8))
        self.assertEqual(self.ours(x=np.array(1, np.float32), n=np.array(2))["out0"], 257)
        self.model(nested_loops(9))
        self.assertIn("nested more than 8 deep", self.lacuna("inspect model.onnx", UNSUPPORTED))


class FunctionTest(OnnxCase):
    HEADER = '<domain: "local", opset_import: ["": 21, "local": 1]>'

    def test_calls_have_their_own_names_attributes_and_omitted_inputs(self) -> None:
        self.model(f"""m (float[5] x) => (float[5] y) <float low = {{-0.1}}> {{
            t = local.Outer<slope = 0.5>(x, low)
            u = local.Inner(x)
            y = Add(t, u)
        }}
        {self.HEADER} Outer <slope> (a, bound) => (b) {{ t = Neg(a) b = local.Inner<alpha: float = @slope>(t, bound) }}
        {self.HEADER} Inner <alpha: float = 0.25> (a, bound) => (b) {{
            t = LeakyRelu<alpha: float = @alpha>(a)
            b = Clip(t, bound)
        }}""")
        self.agree_with_slope(floats(5))

    def test_a_function_cannot_call_itself_or_multiply_without_end(self) -> None:
        graph = "m (float x) => (float y) { y = local.F0(x) }"
        self.model(f"{graph} {self.HEADER} F0 (a) => (b) {{ b = local.F0(a) }}")
        self.assertIn("more than 32 deep", self.lacuna("inspect model.onnx", UNSUPPORTED))
        doubling = (
            f"{self.HEADER} F{i} (a) => (b) {{ t = local.F{i + 1}(a) b = local.F{i + 1}(t) }}" for i in range(30)
        )
        self.model(graph + " ".join(doubling))
        self.assertIn("Limits::max_items", self.lacuna("inspect model.onnx --max-items=10000", 1))
