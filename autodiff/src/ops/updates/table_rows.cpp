#include "autodiff/src/ops/updates/table_rows.hpp"

#include <bit>
#include <cstring>

#include "autodiff/src/engine/transaction.hpp"
#include "autodiff/src/ops/cumulating.hpp"
#include "autodiff/src/ops/neural/fused.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/pool.hpp"
#include "core/src/walk.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::detail {
namespace {

void require_row_list(const TensorView& list) {
  if (list.dtype() != DType::i64 || list.rank() != 1) fail("needs a list of i64, not {}", type_text(list));
}

void find_first_uses(const Call& call, Outputs out) {
  const auto entry = [&list = call[0]](std::int64_t at) { return list.data<std::int64_t>()[at * list.strides()[0]]; };
  const std::int64_t count = call[0].size();
  // A hash table of positions, at most a quarter full. Multiplying by 2^64 over the golden ratio spreads the entries.
  const int bits = std::bit_width(static_cast<std::uint64_t>(count)) + 2;
  const std::int64_t buckets = std::int64_t{1} << bits;
  const Scratch<std::int64_t> seen(buckets);
  std::fill_n(seen.data(), buckets, -1);
  auto* firsts = out[0]->data<std::int64_t>();
  for (std::int64_t at = 0; at < count; ++at) {
    auto bucket = static_cast<std::int64_t>(static_cast<std::uint64_t>(entry(at)) * 0x9E3779B97F4A7C15 >> (64 - bits));
    while (seen[bucket] >= 0 && entry(seen[bucket]) != entry(at)) bucket = (bucket + 1) & (buckets - 1);
    if (seen[bucket] < 0) seen[bucket] = at;
    firsts[at] = seen[bucket];
  }
}

// In a stable order, each run of equal entries starts with the first use.
VarList compose_first_uses(std::span<const Var> inputs, const Attributes& /*attributes*/) {
  const Var order = argsort(inputs[0]);
  const Var sorted = take(inputs[0], order);
  const Var region = arange(extent(order, 0));
  const Var starts = where(not_equal(sorted, take(sorted, maximum(region - 1, 0))), region, 0);
  return {scatter(order, order, take(order, take(starts, running_argmax(starts, 0, false))), 0)};
}

constexpr Op first_uses_op{
    .name = "first_uses",
    .infer =
        [](const Call& call, Specs& specs) {
          require_row_list(call[0]);
          specs.push_back({DType::i64, call[0].shape()});
        },
    .kernel = find_first_uses,
    .composed = compose_first_uses,
};

void infer_replace_rows(const Call& call, Specs& specs) {
  require_row_list(call[1]);
  if (call[0].rank() == 0) fail("a scalar has no rows");
  Dims listed = call[0].shape().dims();
  listed[0] = call[1].shape().dims()[0];
  require_spec("the new rows", call[2], call[0].dtype(), listed);
  specs.push_back({call[0].dtype(), call[0].shape()});
}

void replace_rows_kernel(const Call& call, Outputs out) {
  const TensorView& rows = call[1];
  const TensorView& values = call[2];
  if (values.size() == 0) return;
  const std::int64_t height = out[0]->shape()[0];
  const std::int64_t width = values.size() / rows.size();
  const std::int64_t row_bytes = width * size_of(values.dtype());
  const Walk source(values);
  for (std::int64_t at = 0; at < rows.size(); ++at) {
    const std::int64_t row = rows.data<std::int64_t>()[at * rows.strides()[0]];
    if (row < 0 || row >= height) continue;
    std::byte* target = out[0]->bytes() + row * row_bytes;
    if (source.is_flat()) {
      std::memcpy(target, values.bytes() + at * row_bytes, row_bytes);
    } else {
      source.read(values.bytes(), at * width, width, target);
    }
  }
}

// A spare first row takes the values whose rows are not in the table.
VarList compose_replace_rows(std::span<const Var> inputs, const Attributes& /*attributes*/) {
  const Var& table = inputs[0];
  const Var& rows = inputs[1];
  std::vector<PadWidth> widths(table.rank(), {0, 0});
  widths[0] = {1, 0};
  const Var region = where(logical_and(greater_equal(rows, 0), less(rows, extent(table, 0))), rows + 1, 0);
  return {scatter_nd(pad(table, widths), unsqueeze(region, -1), inputs[2])(Slice{1})};
}

// (table, rows, values). A scatter would check its indices, and so could not go over a cell's old value.
constexpr Op replace_rows_op{
    .name = "replace_rows",
    .inputs = {3},
    .traits = Traits::updates_first_input | Traits::may_rewrite,
    .saves = Saves::inputs,
    .infer = infer_replace_rows,
    .kernel = replace_rows_kernel,
    .composed = compose_replace_rows,
};

}  // namespace

OpList table_row_ops() { return {&first_uses_op, &replace_rows_op}; }

Var listed_rows(const Var& indices, std::int64_t height) {
  const Var list = cast(reshape(indices, {-1}), DType::i64);
  return where(less(list, 0), list + height, list);
}

Var first_uses(const Var& list) { return apply(first_uses_op, {list}); }

Var replace_rows(const Var& table, const Var& rows, const Var& values) {
  return apply(replace_rows_op, {table, rows, values});
}

void replace_rows_in(State& table, const Var& rows, const Var& values) {
  Transaction::rewrite(table, replace_rows_op, {rows, values});
}

}  // namespace lacuna::detail
