// Ops that move entries by a fixed pattern: views, slices, joins and padding.
#include "autodiff/src/ops/creation.hpp"
#include "autodiff/src/ops/einsum/diagonal.hpp"
#include "autodiff/src/ops/padding.hpp"
#include "autodiff/src/ops/slicing.hpp"
#include "autodiff/src/ops/views.hpp"
#include "interop/src/onnx_export/converter.hpp"
#include "interop/src/onnx_notes.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using S = const Step&;
using detail::EntryKind;
using detail::integers_from;
using detail::Region;

constexpr std::int64_t past_last = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t before_first = std::numeric_limits<std::int64_t>::min();

const Integers& listed_axes(S step) { return step.attributes.as<detail::AxisList>().axes; }
Var result_shape(S step) { return to_var(step.attributes.as<detail::ResultShape>().shape); }

Var unchanged(S step) { return step[0]; }

Var with_gradient_to_second(S step) {
  return detach(step[0]) + where(is_finite(step[1]), step[1] - detach(step[1]), 0);
}

// An op whose attribute lists axes, of which there may be none. ONNX would take that to mean all.
auto on_axes(const char* type) {
  return [type](S s) { return listed_axes(s).size() == 0 ? s[0] : s.node(type, {s[0], to_var(listed_axes(s))}); };
}

Var flattened(S step) {
  const Var& x = step[0];
  if (x.rank() == 0) return reshape(x, 1);
  const auto [first, last] = step.attributes.as<detail::AxisRange>();
  VarList sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis > step.axis(first) && axis <= step.axis(last)) {
      sizes.back() *= extent(x, axis);
    } else {
      sizes.push_back(extent(x, axis));
    }
  }
  return reshape(x, integers_from(sizes));
}

Var permuted(S step) {
  Dims order = require_fixed(numbers_in(listed_axes(step)), "an order");
  for (std::int64_t& axis : order) axis = detail::resolve_axis(axis, order.size());
  return order == detail::axis_range(order.size()) ? step[0] : step.node("Transpose", {step[0]}, {{"perm", order}});
}

Var flipped(S step) {
  const int count = listed_axes(step).size();
  if (count == 0) return step[0];
  const Var backwards = to_var(Dims(count, -1));
  return step.node("Slice",
                   {step[0], backwards, to_var(Dims(count, before_first)), to_var(listed_axes(step)), backwards});
}

// One range of a region.
Var narrowed(const Var& x, int axis, const Region& region, int entry) {
  const std::int64_t kind = numbers_in(region.kinds)[entry];
  const std::int64_t known_stride = numbers_in(region.steps)[entry];
  if (kind == EntryKind::open_start + EntryKind::open_stop && known_stride == 1) return x;
  const Var stride = entry_of(region.steps, entry);
  const Var forwards = greater(stride, 0);
  const Var start = (kind & EntryKind::open_start) != 0 ? where(forwards, 0, -1) : entry_of(region.starts, entry);
  Var stop =
      (kind & EntryKind::open_stop) != 0 ? where(forwards, past_last, before_first) : entry_of(region.stops, entry);
  // Going backwards from before the first entry gives nothing, but ONNX would start at that entry.
  if (known_stride < 0 && (kind & EntryKind::open_start) == 0) {
    stop = where(logical_or(forwards, greater_equal(start, -extent(x, axis))), stop, 0);
  }
  Dims extents = x.shape().dims();
  extents[axis] = any_size;
  return node("Slice", {x, start(new_axis), stop(new_axis), to_var(axis), stride(new_axis)}, {x.dtype(), extents});
}

Var sliced(S step) {
  const auto& region = step.attributes.as<Region>();
  const Dims& kinds = require_fixed(numbers_in(region.kinds), "kinds of index");
  const auto named = std::ranges::count_if(kinds, [](std::int64_t kind) { return kind <= EntryKind::position; });
  Var x = step[0];
  int axis = 0;
  for (int entry = 0; entry < kinds.size(); ++entry) {
    if (kinds[entry] == EntryKind::rest) {
      axis += step[0].rank() - static_cast<int>(named);
    } else if (kinds[entry] == EntryKind::position) {
      x = take(x, entry_of(region.starts, entry), axis);
    } else {
      x = kinds[entry] == EntryKind::inserted ? unsqueeze(x, axis) : narrowed(x, axis, region, entry);
      ++axis;
    }
  }
  return x;
}

auto slice_writer(Combine combine) {
  return [combine](S s) {
    return write_through([&](const Var& x) { return detail::slice(x, s.attributes); }, s[0], s[1], combine);
  };
}

Var padded(S step) {
  const auto& [before, after] = step.attributes.as<detail::PadWidths>();
  if (before.size() == 0) return step[0];
  const Var unpadded = zeros({step[0].rank() - before.size()}, DType::i64);
  const Var widths = unpadded.size() == 0 ? concat({to_var(before), to_var(after)})
                                          : concat({unpadded, to_var(before), unpadded, to_var(after)});
  return step.wide_node("Pad", {wide(step[0]), widths, wide(step[1])});
}

Var padding_indices(S step) {
  const auto& [axis, before, after, mode] = step.attributes.as<detail::AxisPadding>();
  const Var size = extent(step[0], step.axis(axis));
  const Var positions = arange(-entry_of(before, 0), size + entry_of(after, 0));
  if (mode == PadMode::edge) return clip(positions, 0, size - 1);
  if (mode == PadMode::wrap) return mod(positions, size);
  const int repeats_ends = mode == PadMode::symmetric ? 1 : 0;
  const Var period = maximum(2 * (size - 1 + repeats_ends), 1);
  const Var phase = mod(positions, period);
  return minimum(phase, period - repeats_ends - phase);
}

Var diagonal(S step) {
  const auto [first, second] = step.attributes.as<detail::Diagonal>();
  const int kept = step.axis(first);
  const int dropped = step.axis(second);
  Dims along_kept(step[0].rank(), 1);
  along_kept[kept] = -1;
  return squeeze(take_along_axis(step[0], reshape(arange(extent(step[0], kept)), along_kept), dropped), dropped);
}

}  // namespace

Converters shape_converters() {
  return {
      {"identity", unchanged},
      {"checked_labels", unchanged},
      {"detach", [](S s) { return record({.type = "Identity", .results = s.results, .note = detach_note}, s.inputs); }},
      {"read_as", with_gradient_to_second},
      // A rule cannot be exported, so the function gets its own gradient back.
      {"custom_gradient",
       [](S s) { return s.source != nullptr && s.source->op.name == "detach" ? (*s.source)[0] : s[0]; }},
      {"shape_of", [](S s) { return s[0].shape().is_fixed() ? to_var(s[0].shape()) : s.node("Shape", s.inputs); }},
      {"iota",
       [](S s) {
         return s.node("Range", {integer(0), entry_of(s.attributes.as<detail::Iota>().count, 0), integer(1)});
       }},
      {"reshape",
       [](S s) {
         return s.node("Reshape", {s[0], result_shape(s)}, {{"allowzero", 1}});
       }},
      {"flatten", flattened},
      {"broadcast_to",
       [](S s) {
         return s.node("Expand", {s[0], result_shape(s)});
       }},
      {"permute", permuted},
      {"squeeze", on_axes("Squeeze")},
      {"unsqueeze", on_axes("Unsqueeze")},
      {"flip", flipped},
      {"slice", sliced},
      {"update_slice", slice_writer(Combine::replace)},
      {"slice_add", slice_writer(Combine::add)},
      {"concat",
       [](S s) {
         return s.node("Concat", s.inputs, {{"axis", s.axis(s.attributes.as<detail::OneAxis>().axis)}});
       }},
      {"pad", padded},
      {"pad_indices", padding_indices},
      {"diagonal", diagonal},
  };
}

}  // namespace lacuna::interop::onnx_export
