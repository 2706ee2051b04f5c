#pragma once

#include <set>

#include "autodiff/src/engine/observer.hpp"

namespace lacuna::op_table {

/// Which ops ran while it was alive.
class OpLog : public detail::Observer {
 public:
  void ran(const detail::Op& op, const detail::Inputs& /*inputs*/, const detail::Attributes& attributes,
           std::span<const Var> /*results*/) override {
    names.insert(op.name);
    if (has(op.traits, detail::Traits::shape_depends_on_data)) can_be_compiled = false;
    if (has(op.traits, detail::Traits::draws)) draws = true;
    if (attributes.has_code()) can_be_saved = false;
  }

  std::set<std::string_view> names;
  bool can_be_compiled = true;
  bool draws = false;
  bool can_be_saved = true;
};

}  // namespace lacuna::op_table
