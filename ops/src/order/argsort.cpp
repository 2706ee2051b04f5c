#include "ops/src/order/argsort.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "ops/src/packed.hpp"

namespace lacuna::kernels {
namespace {

// Sorting costs this much for each entry, in the units of `parallel_for`.
constexpr std::int64_t entry_cost = 200;

// A key above a position. No two are equal, so any sort is stable, and one comparison needs no branch.
using Entry = __uint128_t;

// An unsigned number that orders as the value does.
template <class T> std::uint64_t key_of(T value) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return ~std::uint64_t{0};
    const auto bits = std::bit_cast<std::uint64_t>(value == 0 ? 0.0 : double{value});
    return (bits & sign) != 0 ? ~bits : bits | sign;
  } else {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(value)) ^ sign;
  }
}

// One line along the axis. Its entries, and those of its result, are `stride` apart.
struct Line {
  std::int64_t length;
  std::int64_t stride;
  const bool* valid;

  bool is_valid(std::int64_t position) const { return valid == nullptr || valid[position * stride]; }
};

// Lists the valid entries, and gives the end of that list.
template <class T> Entry* list_entries(const T* values, const Line& line, bool descending, Entry* entries) {
  for (std::int64_t position = 0; position < line.length; ++position) {
    if (!line.is_valid(position)) continue;
    const std::uint64_t key = key_of(values[position * line.stride]);
    *entries++ = Entry{descending ? ~key : key} << 64 | static_cast<std::uint64_t>(position);
  }
  return entries;
}

void write_order(Entry* first, Entry* last, const Line& line, std::int64_t wanted, std::int64_t* out) {
  if (wanted < last - first) {
    std::partial_sort(first, first + wanted, last);
  } else {
    std::sort(first, last);
  }
  std::int64_t done = 0;
  for (; done < std::min(wanted, last - first); ++done)
    out[done * line.stride] = static_cast<std::int64_t>(first[done]);
  for (std::int64_t position = 0; done < wanted; ++position) {
    if (!line.is_valid(position)) out[done++ * line.stride] = position;
  }
}

}  // namespace

void argsort(const TensorView& x, const TensorView* valid, int axis, bool descending, const TensorRef& out) {
  if (out.size() == 0) return;
  const Packed values(x);
  std::optional<Packed> mask;
  if (valid != nullptr) mask = packed_as(*valid, x.shape());
  const std::int64_t length = x.shape()[axis];
  const std::int64_t wanted = out.shape()[axis];
  const std::int64_t stride = detail::extent_product(x.shape(), axis + 1, x.rank());

  detail::parallel_for(x.size() / length, length * entry_cost, [&](std::int64_t begin, std::int64_t end) {
    const detail::Scratch<Entry> entries(length);
    for (std::int64_t number = begin; number < end; ++number) {
      const std::int64_t block = number / stride * stride;
      const std::int64_t start = block * length + number % stride;
      const Line line{length, stride, mask ? mask->data<bool>() + start : nullptr};
      Entry* last = detail::dispatch(x.dtype(), [&]<class T>() {
        return list_entries(values.data<T>() + start, line, descending, entries.data());
      });
      write_order(entries.data(), last, line, wanted, out.data<std::int64_t>() + block * wanted + number % stride);
    }
  });
}

}  // namespace lacuna::kernels
