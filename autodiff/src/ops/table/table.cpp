// This refers to every op, and a folder is linked whole. Alone in its own, it is left out of most programs.
#include "autodiff/src/ops/table.hpp"

#include <algorithm>

#include "core/src/lasting.hpp"

namespace lacuna::detail {

const OpList& all_ops() {
  return lasting([] {
    OpList list;
    for (const auto family :
         {attention_ops, block_ops,      check_ops,       control_ops, convolution_ops,   creation_ops,
          custom_ops,    einsum_ops,     elementwise_ops, gather_ops,  joining_ops,       label_ops,
          linalg_ops,    norm_ops,       ordering_ops,    padding_ops, pooling_ops,       product_ops,
          random_ops,    recurrence_ops, reduction_ops,   root_ops,    selection_ops,     slicing_ops,
          softmax_ops,   update_ops,     validity_ops,    view_ops,    decomposition_ops, cache_ops,
          table_row_ops, cumulation_ops}) {
      for (const Op* op : family()) list.push_back(op);
    }
    std::ranges::sort(list, {}, &Op::name);
    return list;
  });
}

const Op* find_op(std::string_view name) {
  const auto found = std::ranges::lower_bound(all_ops(), name, {}, &Op::name);
  return found != all_ops().end() && (*found)->name == name ? *found : nullptr;
}

}  // namespace lacuna::detail
