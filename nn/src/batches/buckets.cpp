#include "nn/src/batches/buckets.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "autodiff/src/ops/masks.hpp"
#include "core/src/parallel.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::detail {
namespace {

// For each sample, the steps up to the last one in which anything is valid.
std::vector<std::int64_t> steps_in_use(const Masked& x) {
  if (!has_mask(x)) return std::vector(x.shape()[0], x.shape()[1]);
  Var valid = small_mask(x);
  while (valid.rank() > 2) valid = any(valid, -1);
  const Var ends = max(where(valid, arange(x.shape()[1]) + 1, 0), 1);
  return broadcast_to(ends, {x.shape()[0]}).value().to_vector<std::int64_t>();
}

}  // namespace

std::int64_t bucket_length(std::int64_t length) {
  const auto quarter = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(length))) / 4;
  return round_up(std::max<std::int64_t>(length, 1), std::max<std::int64_t>(quarter, 8));
}

std::vector<std::vector<std::int64_t>> bucket_lengths(const nn::Dataset& data, const std::vector<int>& sequences) {
  // Columns of one extent, such as frames and their targets, must go on matching.
  std::map<std::int64_t, std::vector<std::int64_t>> by_extent;
  for (const int column : sequences) {
    const Masked& x = data.masked(column);
    if (x.rank() < 2) fail("Batches: column {} is {}, but sequences are [samples, steps, ...]", column, x.shape());
    if (x.shape().size() == 0) continue;
    std::vector<std::int64_t>& lengths = by_extent.try_emplace(x.shape()[1], data.size()).first->second;
    std::ranges::transform(steps_in_use(x), lengths, lengths.begin(), [&](std::int64_t steps, std::int64_t known) {
      return std::max(known, std::min(bucket_length(steps), x.shape()[1]));
    });
  }
  std::vector<std::vector<std::int64_t>> lengths;
  for (const int column : sequences) {
    const std::int64_t extent = data.masked(column).shape()[1];
    lengths.push_back(by_extent.try_emplace(extent, data.size(), extent).first->second);
  }
  return lengths;
}

Var bucketed_order(const Var& order, const std::vector<std::int64_t>& lengths, const Var& batch_order,
                   std::int64_t batch_size) {
  std::vector<std::int64_t> sorted = order.value().to_vector<std::int64_t>();
  std::vector<std::int64_t> bucketed = sorted;
  // A short last batch keeps its random samples, or dropping it would always drop the longest.
  sorted.resize(batch_order.shape()[0] * batch_size);
  std::ranges::stable_sort(sorted, {}, [&](std::int64_t sample) { return lengths[sample]; });
  auto next = bucketed.begin();
  for (const std::int64_t batch : batch_order.value().to_vector<std::int64_t>()) {
    next = std::copy_n(sorted.begin() + batch * batch_size, batch_size, next);
  }
  return Tensor::from(bucketed, order.shape());
}

Masked first_steps(const Masked& x, std::int64_t length) {
  const auto cut = [&](const Var& part) {
    return part.has_value() && part.shape()[1] > length ? part(Slice{}, Slice{0, length}) : part;
  };
  return MaskedAccess::make(cut(raw_values(x)), cut(small_mask(x)), MaskedAccess::names(x));
}

}  // namespace lacuna::detail
