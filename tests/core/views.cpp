// Seeded random chains of views, against a model that keeps every element in a list.
#include "core/src/views.hpp"

#include "core/src/walk.hpp"
#include "tests/support/tensors.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

using detail::Walk;

struct Model {
  Dims extents;
  std::vector<double> values;

  // A model of `shape` whose element at each position is this one's at `source(position)`.
  template <class Source> Model rearranged(const Shape& shape, const Source& source) const {
    Model result{shape.dims(), {}};
    for (std::int64_t index = 0; index < shape.size(); ++index) {
      Dims position = shape.dims();
      std::int64_t rest = index;
      for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) position[axis] = rest % shape[axis];
      const Dims from = source(position);
      std::int64_t flat = 0;
      for (int axis = 0; axis < from.size(); ++axis) flat = flat * extents[axis] + from[axis];
      result.values.push_back(values.at(flat));
    }
    return result;
  }
};

// A tensor and its model, taken through the same random steps.
class Chain {
 public:
  explicit Chain(unsigned seed) : engine_(seed) {
    for (std::int64_t rank = pick(1, 4); rank > 0; --rank) model.extents.push_back(pick(1, 6));
    if (seed % 4 == 0) model.extents = {pick(1, 20), pick(1, 70)};
    base = tensor = random_tensor(model.extents, all_dtypes[seed % all_dtypes.size()], seed, 0, 255);
    model.values = tensor.to_vector<double>();
  }

  std::int64_t pick(std::int64_t low, std::int64_t high) { return std::uniform_int_distribution(low, high)(engine_); }

  void step() {
    constexpr std::array steps{&Chain::slice, &Chain::permute, &Chain::repeat, &Chain::reshape};
    (this->*steps.at(pick(tensor.rank() == 0 ? 1 : 0, 3)))();
  }

  Tensor base;
  Tensor tensor;
  Model model;

 private:
  void slice() {
    const std::int64_t axis = pick(0, tensor.rank() - 1);
    const std::int64_t extent = model.extents[axis];
    const std::int64_t step = pick(1, 3) * (pick(0, 1) == 0 ? 1 : -1);
    const std::int64_t start = step > 0 ? pick(0, extent / 3) : extent - 1 - pick(0, extent / 3);
    Dims extents = model.extents;
    extents[axis] = 0;
    for (std::int64_t at = start; at >= 0 && at < extent; at += step) ++extents[axis];
    std::vector<Index> index(axis, Slice{});
    index.emplace_back(Slice{.start = start - pick(0, 1) * extent, .step = step});
    tensor = tensor.slice(index);
    model = model.rearranged(extents, [&](Dims position) {
      position[axis] = start + step * position[axis];
      return position;
    });
  }

  void permute() {
    Dims axes = detail::axis_range(tensor.rank());
    std::shuffle(axes.begin(), axes.end(), engine_);
    Dims extents;
    for (const std::int64_t axis : axes) extents.push_back(model.extents[axis]);
    tensor = tensor.permute(axes);
    model = model.rearranged(extents, [&](const Dims& position) {
      Dims from = position;
      for (int axis = 0; axis < axes.size(); ++axis) from[axes[axis]] = position[axis];
      return from;
    });
  }

  void repeat() {
    if (tensor.size() > 300) return;
    const std::int64_t axis = pick(0, tensor.rank());
    std::vector<Index> index(axis, Slice{});
    index.emplace_back(new_axis);
    tensor = tensor.slice(index);
    Dims extents = model.extents = tensor.shape().dims();
    extents[axis] = pick(1, 10);
    tensor = tensor.broadcast_to(extents);
    model = model.rearranged(extents, [&](Dims position) {
      position[axis] = 0;
      return position;
    });
  }

  void reshape() {
    model.extents = {};
    std::int64_t rest = tensor.size();
    for (int attempt = 0; attempt < 5; ++attempt) {
      const std::int64_t extent = pick(1, 6);
      if (rest % extent != 0) continue;
      model.extents.push_back(extent);
      rest /= extent;
    }
    Dims wanted = model.extents;
    wanted.push_back(-1);
    model.extents.push_back(rest);
    tensor = tensor.reshape(wanted);
  }

  std::mt19937 engine_;
};

void check_walk(Chain& chain) {
  const Tensor expected = tensor_of(chain.model.values, {chain.tensor.size()}, chain.tensor.dtype());
  const std::int64_t begin = chain.pick(0, expected.size() - 1);
  const std::int64_t count = chain.pick(1, expected.size() - begin);
  const Tensor part = expected(Slice{begin, begin + count});
  const Walk walk(chain.tensor);

  // The buffer is longer than the range, to show a write past its end.
  Tensor buffer = Tensor::zeros({count + 16}, part.dtype());
  walk.read(chain.tensor.view().bytes(), begin, count, buffer.mutable_ref().bytes());
  CHECK(same_bits(buffer(Slice{0, count}), part));
  CHECK(same_bits(buffer(Slice{count}), Tensor::zeros({16}, part.dtype())));

  if (const std::byte* run = walk.find_run(chain.tensor.view().bytes(), begin, count)) {
    CHECK(same_bits(TensorView(run, part.dtype(), Shape{count}), part));
  }
  CHECK(same_bits(expected(Slice{walk.period()}), expected(Slice{0, expected.size() - walk.period()})));
}

void check_write(const Chain& chain) {
  const TensorView& view = chain.tensor.view();
  if (view.base() != chain.base.view().base() || std::ranges::count(view.strides(), 0) > 0) return;
  Tensor canvas = Tensor::zeros(chain.base.shape(), view.dtype());
  const TensorRef target = canvas.mutable_ref().with_layout(view.layout());
  detail::copy_elements(view, target);
  CHECK(same_bits(target, view));
  const auto untouched = std::ranges::count(canvas.to_vector<double>(), 0) - std::ranges::count(chain.model.values, 0);
  CHECK(untouched == canvas.size() - view.size());
}

TEST_CASE("random chains of views read and write the elements that a naive model does") {
  for (unsigned seed = 0; seed < 500; ++seed) {
    CAPTURE(seed);
    Chain chain(seed);
    for (int step = 0; step < 5; ++step) {
      chain.step();
      REQUIRE(chain.tensor.shape() == Shape(chain.model.extents));
      REQUIRE(chain.tensor.to_vector<double>() == chain.model.values);
      check_walk(chain);
      check_write(chain);
    }
  }
}

TEST_CASE("a large strided copy is whole when threads share it") {
  const Tensor x = counting({601, 503}, DType::i32).permute({1, 0});
  const Tensor copy = with_threads(2, [&] { return x.contiguous(); });
  std::int64_t wrong = 0;
  const auto* values = copy.data<std::int32_t>();
  for (std::int64_t i = 0; i < 601 * 503; ++i) wrong += values[i] != i % 601 * 503 + i / 601 ? 1 : 0;
  CHECK(wrong == 0);
}

TEST_CASE("views overlap only if their address ranges meet") {
  const Tensor x = counting({4, 4});
  CHECK_FALSE(detail::may_overlap(x(0), x(1)));
  CHECK_FALSE(detail::may_overlap(x(1, Slice{.step = -1}), x(2)));
  CHECK_FALSE(detail::may_overlap(x(Slice{1, 1}), x));
  CHECK(detail::may_overlap(x(Slice{.step = -1}, 0), x(0, 0)));
  CHECK(detail::may_overlap(x(Slice{0, 2}), x(1, -1)));
}

}  // namespace
}  // namespace lacuna::test
