// Lists of tensors, as Keras's recurrent layers and `tf.map_fn` use them. Each is kept stacked along a first axis.
#include "interop/src/import/idioms.hpp"
#include "interop/src/tensorflow/control.hpp"
#include "interop/src/tensorflow/families.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

Var list_of_zeros(const Node& node, const Var& length, Entries sizes, DType dtype) {
  sizes.insert(sizes.begin(), cast(length, DType::i64));
  node.reserve(sizes, dtype);
  return zeros(list_of(sizes), dtype);
}

Var reserved_list(const Node& node) {
  Entries sizes = node.entries(0);
  if (std::ranges::any_of(sizes, [](const Var& size) { return number_in(size).value_or(0) < 0; }))
    node.refuse("of items whose shape is not given, unless a loop only writes them");
  return list_of_zeros(node, node.scalar(1), std::move(sizes), node.dtype("element_dtype"));
}

Var with_items(const Var& list, const Var& positions, const Var& items) {
  return scatter_nd(list, unsqueeze(positions, -1), items);
}

Var filled_list(const Node& node) {
  const Entries sizes = sizes_of(node[2]);
  if (sizes.empty()) fail("the items must be stacked");
  return with_items(list_of_zeros(node, node.scalar(0), {sizes.begin() + 1, sizes.end()}, node[2].dtype()), node[1],
                    node[2]);
}

Var same_list(const Node& node) { return node[0]; }

constexpr Converter lists_converters[] = {
    {filled_list_op, filled_list, {setting, setting, term}},
    {"TensorListFromTensor", same_list, {moved, setting}, "element_dtype shape_type"},
    {"TensorListGetItem",
     [](const Node& node) { return take(node[0], node[1]); },
     {moved, setting, setting},
     "element_dtype"},
    {"TensorListLength", [](const Node& node) { return cast(extent(node[0], 0), DType::i32); }, {sizes}},
    {"TensorListReserve", reserved_list, {setting, setting}, "element_dtype shape_type"},
    {"TensorListSetItem",
     [](const Node& node) { return with_items(node[0], node[1], node[2]); },
     {term, setting, term},
     "element_dtype resize_if_index_out_of_bounds=0"},
    {"TensorListStack", same_list, {moved, setting}, "element_dtype num_elements"},
};

}  // namespace

Family tensorflow_lists() { return lists_converters; }

}  // namespace lacuna::interop::importing
