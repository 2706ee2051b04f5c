// Lists of tensors, as Keras's recurrent layers and `tf.map_fn` use them. Each is kept stacked along a first axis.
#include "interop/src/import/idioms.hpp"
#include "interop/src/tensorflow/control.hpp"
#include "interop/src/tensorflow/families.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

// From (length, positions, items) to a new list that holds them.
constexpr std::string_view filled_list_op = "TensorListReserve and TensorListSetItem";
constexpr std::string_view grows = "resize_if_index_out_of_bounds";

bool has_flag(const NodeRecord& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  return found != node.attributes.end() && std::ranges::count(found->second.integers, 1) > 0;
}

Var list_of_zeros(const Node& node, const Var& length, Entries sizes, DType dtype) {
  sizes.insert(sizes.begin(), cast(length, DType::i64));
  node.reserve(sizes, dtype);
  return zeros(list_of(sizes), dtype);
}

Var reserved_list(const Node& node) {
  Entries sizes = node.has_input(0) ? node.entries(0) : Entries{entry(any_size)};
  if (std::ranges::any_of(sizes, [](const Var& size) { return number_in(size).value_or(0) < 0; }))
    node.refuse("of items whose shape is not given, if it is read before it is written");
  return list_of_zeros(node, node.scalar(1), std::move(sizes), node.dtype("element_dtype"));
}

Var with_items(const Var& list, const Var& positions, const Var& items) {
  return scatter_nd(list, unsqueeze(positions, -1), items);
}

Var length_to_hold(const Var& positions, const Var& least) {
  return max(concat({cast(flatten(positions), DType::i64) + 1, unsqueeze(cast(least, DType::i64), 0)}));
}

Var filled_list(const Node& node) {
  const Var& positions = node[1];
  if (positions.rank() > node[2].rank()) fail("there must be an item for each position");
  Entries sizes = sizes_of(node[2]);
  sizes.erase(sizes.begin(), sizes.begin() + positions.rank());
  const Var length = node.flag(grows) ? length_to_hold(positions, node.scalar(0)) : node.scalar(0);
  return with_items(list_of_zeros(node, length, std::move(sizes), node[2].dtype()), positions, node[2]);
}

Var written_list(const Node& node) {
  if (!node.flag(grows)) return with_items(node[0], node[1], node[2]);
  if (node[1].rank() == 0 && node.surroundings().loop_steps.has_value())
    node.refuse("that may lengthen a list which its loop also reads");
  const Var length = extent(node[0], 0);
  Entries sizes = sizes_of(node[0]);
  sizes.erase(sizes.begin());
  const Var added = list_of_zeros(node, length_to_hold(node[1], length) - length, std::move(sizes), node[0].dtype());
  return with_items(concat({node[0], added}), node[1], node[2]);
}

Var items_of(const Node& node) { return take(node[0], node[1]); }
Var same_list(const Node& node) { return node[0]; }

constexpr std::string_view write_settings = "element_dtype resize_if_index_out_of_bounds";

constexpr Converter lists_converters[] = {
    {filled_list_op, filled_list, {setting, setting, term}, grows},
    {set_items_op, written_list, {term, setting, term}, write_settings},
    {"TensorListConcatV2",
     [](const Node& node) { return flatten(node[0], 0, 1); },
     {moved, setting, setting},
     "element_dtype shape_type"},
    {"TensorListFromTensor", same_list, {moved, setting}, "element_dtype shape_type"},
    {"TensorListGather", items_of, {moved, setting, setting}, "element_dtype"},
    {"TensorListGetItem", items_of, {moved, setting, setting}, "element_dtype"},
    {"TensorListLength", [](const Node& node) { return cast(extent(node[0], 0), DType::i32); }, {sizes}},
    {"TensorListReserve", reserved_list, {setting, setting}, "dynamic_size element_dtype shape_type"},
    {"TensorListSetItem", written_list, {term, setting, term}, write_settings},
    {"TensorListStack", same_list, {moved, setting}, "element_dtype num_elements"},
};

}  // namespace

NodeRecord first_write(const NodeRecord& write, const NodeRecord& reserved) {
  NodeRecord node{std::string(filled_list_op), write.inputs, write.outputs, {}, write.is_usable};
  node.inputs[0] = reserved.inputs[1];
  if (has_flag(write, grows) || has_flag(reserved, "dynamic_size")) node.attributes[std::string(grows)].integers = {1};
  return node;
}

// An array is a handle, which each op takes first, and a "flow", which it takes last and which only orders the ops.
// Here the flow is the list, and nothing reads the handle.
NodeRecord with_lists_for_arrays(NodeRecord node) {
  const auto is = [&](std::string_view op, std::size_t inputs) {
    return node.op == op && node.inputs.size() == inputs;
  };
  const auto on_flow = [&](std::string op) {
    node.inputs.front() = node.inputs.back();
    node.inputs.pop_back();
    return NodeRecord{std::move(op), node.inputs, node.outputs, {}, node.is_usable};
  };
  if (is("TensorArrayWriteV3", 4)) return on_flow("TensorListSetItem");
  if (is("TensorArrayScatterV3", 4)) return on_flow(std::string(set_items_op));
  if (is("TensorArrayReadV3", 3) || is("TensorArrayGatherV3", 3)) return on_flow("TensorListGetItem");
  if (is("TensorArraySizeV3", 2)) return on_flow("TensorListLength");
  if (!is("TensorArrayV3", 1) || node.outputs.size() != 2) return node;
  return {"TensorListReserve",
          {"", node.inputs[0]},
          {node.outputs[1]},
          {{"dynamic_size", node.attributes["dynamic_size"]}},
          node.is_usable};
}

Family tensorflow_lists() { return lists_converters; }

}  // namespace lacuna::interop::importing
