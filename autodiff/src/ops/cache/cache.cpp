// Attention reads the cache as it was, and the new rows apart from it. The write can then be a plan's last step, which
// cannot fail, and so may go over the cell itself.
#include "autodiff/src/ops/cache/cache.hpp"

#include <algorithm>
#include <cmath>

#include "autodiff/src/engine/transaction.hpp"
#include "autodiff/src/ops/neural/fused.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/views.hpp"
#include "core/src/walk.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "ops/src/neural/attention.hpp"

namespace lacuna::detail {
namespace {

std::int64_t rows_of(const TensorView& x) { return x.shape().dims()[x.rank() - 2]; }

template <class View> View some_rows(const View& x, std::int64_t first, std::int64_t count) {
  return x.with_layout(narrowed(x.layout(), x.rank() - 2, first, count));
}

Shape with_rows(const Shape& shape, std::int64_t rows) {
  Dims extents = shape.dims();
  extents[extents.size() - 2] = rows;
  return extents;
}

void require_room(std::int64_t capacity, std::int64_t length, std::int64_t steps) {
  if (length >= 0 && steps <= capacity - length) return;
  fail(
      "the cache has room for {} steps, and {} more cannot follow its {}; clear it, reset its Session, or make a "
      "larger one",
      capacity, steps, length);
}

void require_rows_fit(const TensorView& x, const TensorView& rows, const TensorView& start) {
  if (x.rank() < 2 || rows.rank() != x.rank()) fail("needs two operands [..., rows, width] of one rank");
  require_spec("the new rows", rows, x.dtype(), with_rows(x.shape(), rows_of(rows)));
  require_spec("the position", start, DType::i64, {});
  if (rows_of(x) != any_size && rows_of(rows) != any_size) require_room(rows_of(x), 0, rows_of(rows));
}

void write_rows(const TensorRef& x, const TensorView& rows, const TensorView& start) {
  const std::int64_t first = std::clamp<std::int64_t>(*start.data<std::int64_t>(), 0, rows_of(x) - rows_of(rows));
  copy_elements(rows, some_rows(x, first, rows_of(rows)));
}

// (x, rows, start)
constexpr Op put_rows_op{
    .name = "put_rows",
    .inputs = {3},
    .traits = Traits::updates_first_input | Traits::may_rewrite,
    .infer =
        [](const Call& call, Specs& specs) {
          require_rows_fit(call[0], call[1], call[2]);
          specs.push_back({call[0].dtype(), call[0].shape()});
        },
    .kernel = [](const Call& call, Outputs out) { write_rows(*out[0], call[1], call[2]); },
    .composed = [](std::span<const Var> inputs, const Attributes&) -> VarList {
      const Var& rows = inputs[1];
      const Var positions = unsqueeze(inputs[2] + arange(extent(rows, -2)), -1);
      return {scatter(inputs[0], broadcast_to(positions, sizes_of(rows)), rows, -2)};
    },
};

// Each of the two groups is keys, values and which rows are real.
enum CacheInput : std::uint8_t { past_input = 0, new_input = 3, new_query_input = 6, length_input };

void infer_attention_after(const Call& call, Specs& specs) {
  const TensorView& query = call[new_query_input];
  require_floating(query.dtype());
  if (query.rank() != 4) fail("needs queries [batch, heads, steps, width], not {}", query.shape());
  require_spec("the keys", call[new_input], query.dtype(), query.shape());
  require_spec("the values", call[new_input + 1], query.dtype(), query.shape());
  require_spec("the mask", call[new_input + 2], DType::boolean, {query.shape().dims()[0], 1, rows_of(query), 1});
  for (int part = 0; part < 3; ++part) {
    require_rows_fit(call[past_input + part], call[new_input + part], call[length_input]);
    if (!extents_agree(rows_of(call[past_input + part]), rows_of(call[past_input])))
      fail("the parts of the cache differ in length");
  }
  specs.push_back({query.dtype(), query.shape()});
}

void attention_after_kernel(const Call& call, Outputs out) {
  const TensorView& query = call[new_query_input];
  const std::int64_t length = *call[length_input].data<std::int64_t>();
  const std::int64_t steps = rows_of(query);
  require_room(rows_of(call[past_input]), length, steps);
  const std::int64_t total = length + steps;
  const auto joined = [&](int part) {
    const TensorView& later = call[new_input + part];
    Tensor all = Tensor::empty(with_rows(later.shape(), total), later.dtype());
    copy_elements(some_rows(call[past_input + part], 0, length), some_rows(all.mutable_ref(), 0, length));
    copy_elements(later, some_rows(all.mutable_ref(), length, steps));
    return all;
  };

  const Tensor valid = joined(2);
  Tensor visible = Tensor::empty({query.shape()[0], 1, steps, total}, DType::boolean);
  bool* seen = visible.mutable_ref().data<bool>();
  for (std::int64_t row = 0; row < query.shape()[0] * steps; ++row, seen += total) {
    bool* const future = std::copy_n(valid.data<bool>() + row / steps * total, length + row % steps + 1, seen);
    std::fill(future, seen + total, false);
  }
  const Tensor scale = Tensor::full({}, 1 / std::sqrt(std::max<std::int64_t>(query.shape()[-1], 1)), query.dtype());
  kernels::attention({query, joined(0), joined(1), scale, &visible.view(), false}, *out[0]);
}

VarList compose_attention_after(std::span<const Var> inputs, const Attributes& /*attributes*/) {
  const Var capacity = extent(inputs[past_input], -2);
  const Var in_use = unsqueeze(less(arange(capacity), inputs[length_input]), -1);
  const auto joined = [&](int part) {
    const Var& past = inputs[past_input + part];
    return concat({where(in_use, past, zeros({}, past.dtype())), inputs[new_input + part]}, -2);
  };
  return {attention(inputs[new_query_input], joined(0), joined(1),
                    {.causal = true, .mask = transpose(joined(2)), .offset = capacity})};
}

constexpr Op attention_after_op{
    .name = "attention_after",
    .inputs = {length_input + 1},
    .infer = infer_attention_after,
    .kernel = attention_after_kernel,
    .composed = compose_attention_after,
};

}  // namespace

OpList cache_ops() { return {&put_rows_op, &attention_after_op}; }

Var attention_after(const KeysAndValues& past, const Var& length, const Var& query, const KeysAndValues& steps) {
  return apply(attention_after_op,
               {past.keys, past.values, past.valid, steps.keys, steps.values, steps.valid, query, length});
}

Var put_rows(const Var& x, const Var& rows, const Var& start) { return apply(put_rows_op, {x, rows, start}); }

void put_rows_in(State& cell, const Var& rows, const Var& start) {
  Transaction::rewrite(cell, put_rows_op, {rows, start});
}

}  // namespace lacuna::detail
