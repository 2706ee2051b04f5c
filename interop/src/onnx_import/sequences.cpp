// Sequences of tensors, and optional values. Neither is a value of the Graph: they exist only while it is recorded.
#include "interop/src/onnx_import/sequences.hpp"
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

const Sequence& sequence_at(const Node& node, int input) {
  if (!node.any_value(input).sequence) fail("input {} must be a sequence, not a tensor", input);
  return *node.any_value(input).sequence;
}

const Sequence& whole_sequence(const Node& node) {
  if (sequence_at(node, 0).head != nullptr) node.refuse("of a sequence that its loop carries from step to step");
  return sequence_at(node, 0);
}

Var length_of(const Sequence& sequence) {
  Var length = entry(0);
  for (const Var& run : sequence.runs) length += extent(run, 0);
  return length;
}

// The position in input `input`, or else the last, counted from the start. It has none if only a run can tell.
std::optional<std::int64_t> known_position(const Node& node, int input, std::int64_t past_the_end = 0) {
  const std::optional<std::int64_t> length = number_in(length_of(whole_sequence(node)));
  const std::optional<std::int64_t> given = node.has_input(input) ? number_in(node.scalar(input)) : -1;
  if (!length || !given) return std::nullopt;
  if (*given < -*length || *given >= *length + past_the_end)
    fail("the position {} is out of range for a sequence of {}", *given, *length);
  return *given < 0 ? *given + *length : *given;
}

// The sequence with `removed` tensors from `position` on giving way to `added`.
Value edited(const Node& node, std::optional<std::int64_t> position, std::int64_t removed, const Var& added) {
  if (!position) node.refuse("at a position that is not fixed");
  Sequence result;
  const auto keep = [&](std::int64_t begin, std::int64_t end) {
    std::int64_t start = 0;
    for (const Var& run : sequence_at(node, 0).runs) {
      const std::int64_t count = run.shape().dims()[0];
      const std::int64_t from = std::max(begin, start) - start;
      const std::int64_t to = std::min(end, start + count) - start;
      if (from < to) result.runs.push_back(to - from == count ? run : run(Slice{from, to}));
      start += count;
    }
  };
  keep(0, *position);
  if (added.has_value()) result.runs.push_back(added);
  keep(*position + removed, to_the_end);
  return value_of_sequence(std::move(result));
}

// Each node that changes a sequence has its own list of the runs.
void reserve_copy(const Node& node) {
  constexpr std::int64_t runs_in_an_item = 16;
  node.reserve_ops(std::ssize(sequence_at(node, 0).runs) / runs_in_an_item);
}

Value inserted(const Node& node) {
  reserve_copy(node);
  if (node.has_input(2)) return edited(node, known_position(node, 2, 1), 0, unsqueeze(node[1], 0));
  Sequence longer = sequence_at(node, 0);
  longer.runs.push_back(unsqueeze(node[1], 0));
  return value_of_sequence(std::move(longer));
}

Value erased(const Node& node) {
  reserve_copy(node);
  return edited(node, known_position(node, 1), 1, {});
}

Var tensor_at(const Node& node) {
  const Sequence& sequence = whole_sequence(node);
  if (std::optional<std::int64_t> position = known_position(node, 1)) {
    for (const Var& run : sequence.runs) {
      if (*position < run.shape().dims()[0]) return run(*position);
      *position -= run.shape().dims()[0];
    }
  }
  return take(as_one_run(node, sequence), node.scalar(1));
}

Value sequence_from(const std::vector<Var>& tensors) {
  Sequence sequence;
  for (const Var& tensor : tensors) sequence.runs.push_back(unsqueeze(tensor, 0));
  return value_of_sequence(std::move(sequence));
}

Value split_to_sequence(const Node& node) {
  const Var& x = node[0];
  const int axis = detail::resolve_axis(node.axis("axis", 0), x.rank());
  if (node.has_input(1) && node[1].rank() > 0) return sequence_from(split(x, list_of(node.entries(1)), axis));
  const std::optional<std::int64_t> size = node.has_input(1) ? number_in(node.scalar(1)) : 1;
  if (size == 1) {
    const Var run = moved_axis(x, axis, 0);
    return value_of_sequence({{node.has_input(1) || node.flag("keepdims", true) ? unsqueeze(run, axis + 1) : run}});
  }
  const std::optional<std::int64_t> total = number_in(extent(x, axis));
  if (!size || !total) node.refuse("into a number of parts that is not fixed, unless each has one slice");
  if (*size <= 0) fail("the parts cannot have the size {}", *size);
  node.reserve_ops(*total / *size);
  std::vector<std::int64_t> sizes(*total / *size, *size);
  if (*total % *size != 0) sizes.push_back(*total % *size);
  return sequence_from(split(x, sizes, axis));
}

Var concatenated(const Node& node) {
  const std::vector<Var>& runs = whole_sequence(node).runs;
  if (runs.empty()) fail("the sequence is empty");
  const bool stacks = node.flag("new_axis");
  const int axis = detail::resolve_axis(node.axis("axis"), runs[0].rank() - (stacks ? 0 : 1));
  node.reserve_ops(std::ssize(runs));
  std::vector<Var> parts;
  parts.reserve(runs.size());
  for (const Var& run : runs)
    parts.push_back(stacks ? moved_axis(run, 0, axis) : flatten(moved_axis(run, 0, axis), axis, axis + 1));
  return parts.size() == 1 ? parts[0] : concat(parts, axis);
}

Value present(const Node& node) {
  if (!node.has_input(0)) node.refuse("that is empty");
  return node.any_value(0);
}

constexpr Converter sequences_converters[] = {
    {"ConcatFromSequence", concatenated, {moved}, "axis new_axis"},
    {"Optional", present, {moved}, "type"},
    {"OptionalGetElement", present, {moved}},
    {"OptionalHasElement", [](const Node& node) { return full({}, node.has_input(0), DType::boolean); }, {sizes}},
    {"SequenceAt", tensor_at, {moved, setting}},
    {"SequenceConstruct", [](const Node& node) { return sequence_from(node.inputs()); }, {moved, more}},
    {"SequenceEmpty", [](const Node&) { return value_of_sequence({}); }, {}, "dtype"},
    {"SequenceErase", erased, {moved, setting}},
    {"SequenceInsert", inserted, {moved, moved, setting}},
    {"SequenceLength", [](const Node& node) { return length_of(whole_sequence(node)); }, {sizes}},
    {"SplitToSequence", split_to_sequence, {moved, setting}, "axis keepdims"},
};

}  // namespace

Value value_of_sequence(Sequence sequence) {
  return {.var = {}, .sequence = std::make_shared<const Sequence>(std::move(sequence))};
}

Var as_one_run(const Node& node, const Sequence& sequence) {
  const std::vector<Var>& runs = sequence.runs;
  if (runs.empty()) node.refuse("with a sequence that is empty");
  const auto item = [](const Var& run) { return Shape(detail::extents(run.shape(), 1, run.rank())); };
  if (!std::ranges::all_of(runs, [&](const Var& run) { return detail::shapes_agree(item(run), item(runs[0])); }))
    node.refuse("with a sequence whose tensors differ in shape");
  node.reserve_ops(std::ssize(runs));
  return runs.size() == 1 ? runs[0] : concat(runs);
}

Family onnx_sequences() { return sequences_converters; }

}  // namespace lacuna::interop::importing
