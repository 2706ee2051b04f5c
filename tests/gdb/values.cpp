// The values that session.txt and docs/how-to/debugging.md print in gdb.
#include <cstring>
#include <limits>

#include <lacuna/lacuna.hpp>

namespace {

void stop_here() {}

/// The memory of an object whose constructor has not run.
template <class T> union Unconstructed {
  explicit Unconstructed(int byte) { std::memset(static_cast<void*>(&object), byte, sizeof(T)); }
  ~Unconstructed() {}  // NOLINT(modernize-use-equals-default): a defaulted one would be deleted

  T object;
};

}  // namespace

int main() {
#include "debugging.body.inc"

  using Floats = std::numeric_limits<float>;
  const Tensor floats = Tensor::from<float>(
      {0.1F, -0.0F, 16777216, Floats::max(), Floats::denorm_min(), -Floats::infinity(), Floats::quiet_NaN()}, {7});
  const Tensor doubles = Tensor::from<double>({1.0 / 3, 1e300}, {2});
  const Tensor longs = Tensor::from<std::int64_t>({-9007199254740993, 100}, {2});
  const Tensor bytes = Tensor::from<std::uint8_t>({0, 65, 255}, {3});
  const Tensor flags = Tensor::from<bool>({true, false, true}, {3});
  const Tensor grid = Tensor::from<std::int32_t>({1, 2, 3, 4, 5, -6}, {2, 3});
  const Tensor scalar = Tensor::full({}, 2.5);

  const Tensor transposed = grid.permute({1, 0});
  const Tensor reversed = grid(1, Slice{.step = -1});
  const Tensor repeated = grid(Slice{}, Slice{1, 2}).broadcast_to({2, 2});
  std::array<double, 4> buffer{1, 2, 3, 4};
  const TensorRef writable(buffer.data(), {2, 2});
  const TensorView strided(buffer.data(), {2}, {2});
  const Tensor borrowed = Tensor::borrow(strided);

  const Var counting = arange(1000000);
  const Var matrix = reshape(counting, {1000, 1000});
  const Tensor vast = scalar.broadcast_to({10000000, 10000000});
  const Tensor many_axes = scalar.broadcast_to(Shape(Dims(max_rank, 2)));
  const Tensor no_elements = Tensor::zeros({1000000000, 0});

  const Masked all_valid{Var(grid)};
  const Masked by_column(grid, flags);
  const Masked by_row(grid, Tensor::from<bool>({false, true}, {2, 1}));
  const Masked masked_view = by_column(Slice{}, Slice{1});
  const Masked named = by_column.rename({"a name too long to lie in its string", ""});
  const Masked tracked_gaps = mask_nan(track(floats(Slice{5})));
  const Masked long_gaps(counting, greater(counting, 1));

  State steps("steps", Tensor::zeros({}, DType::i64));
  steps.assign(steps + 7);
  Parameter frozen("encoder.blocks.0.bias", doubles);
  frozen.set_frozen(true);
  const std::vector<Var> list{scalar, track(scalar)};
  [[maybe_unused]] const Var& reference = list[1];

  Var recorded;
  Masked recorded_gaps;
  Graph::record([&](Recorder& recorder) {
    recorded = recorder.placeholder("input", DType::f32, {any_size, 3});
    recorded_gaps = mask_nan(recorded);
    recorder.output("output", recorded);
  });
  const Shape open_shape{any_size, 3};

  const Tensor no_tensor;
  const Var no_var;
  const Masked no_masked;
  const Unconstructed<Tensor> wild_tensor(0x5a);
  const Unconstructed<Var> wild_var(0xff);
  const Unconstructed<Masked> wild_masked(0x01);
  const Unconstructed<Parameter> wild_parameter(0xff);
  const Unconstructed<Shape> wild_shape(0x7f);
  // A stale pointer may well lead to memory that can be read.
  const std::vector<std::int64_t> noise(100, 0x0102030405060708);
  Unconstructed<Var> stale_var(0);
  const void* const address = noise.data();
  std::memcpy(static_cast<void*>(&stale_var.object), &address, sizeof(address));

  stop_here();
}
