#include "autodiff/src/ops/table.hpp"

#include <algorithm>

#include "core/src/lasting.hpp"

namespace lacuna::detail {

const OpList& all_ops() {
  return lasting([] {
    OpList list;
    for (const auto family :
         {elementwise_ops, view_ops, slicing_ops, joining_ops, creation_ops, reduction_ops, product_ops, check_ops,
          indexing_ops, spatial_ops, neural_ops, linalg_ops, custom_ops, update_ops, control_ops}) {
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
