#pragma once

#include "autodiff/src/ir/attributes.hpp"
#include "lacuna/autodiff/indexing.hpp"

namespace lacuna::detail {

/// The attributes of the gathers and scatters. The op fixes the first two members, which say which others it has.
struct Indexing {
  IndexForm form;
  bool is_scatter;
  std::int64_t axis = 0;
  std::int64_t batch_dims = 0;
  Combine combine = Combine::add;  // A scatter of slices always adds.

  Fields fields() {
    Fields own;
    if (form != IndexForm::points) own.push_back({"axis", &axis});
    if (form != IndexForm::elements) own.push_back({"batch_dims", &batch_dims});
    if (form != IndexForm::slices && is_scatter) own.push_back({"combine", Choice(&combine, Combine::max)});
    return own;
  }

  /// Only for attributes that the shape rule has accepted.
  Addressing addressing() const { return {form, static_cast<int>(axis), static_cast<int>(batch_dims)}; }
};

/// Positions in a value, which can be read or written. Each of the two has the other as its gradient.
struct IndexedRegion {
  Addressing addressing;
  const Var& indices;
  /// Which indices count, if it has a value. The others read zeros and write nothing.
  Var valid = {};

  Var read(const Var& x) const;
  /// In place, if nothing else holds the buffer of x.
  Var write(Var x, const Var& updates, Combine combine) const;
};

class Backward;
struct Op;

extern const Op scatter_add_op;

/// The gradient rule of a scatter that wrote to `region`. Its input 0 is x, and its input 2 is the updates.
void scatter_gradient(Backward& rule, const IndexedRegion& region, Combine combine);

}  // namespace lacuna::detail
