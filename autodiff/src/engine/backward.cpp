#include "lacuna/autodiff/backward.hpp"

#include <algorithm>
#include <mutex>

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/pass.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ir/cell.hpp"
#include "core/src/forks.hpp"
#include "core/src/pool_allocator.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna {

using detail::CellAccess;
using detail::describe;
using detail::fail;
using detail::VarAccess;

namespace {

Var seed_for(std::string_view caller, const Var& loss) {
  if (!loss.shape().is_fixed() || loss.size() != 1 || !is_floating(loss.dtype())) {
    fail("{}: the loss must be one floating-point element, not {}; reduce it with sum or mean", caller, describe(loss));
  }
  return Tensor::full(loss.shape(), 1, loss.dtype());
}

// A loss that is tracked stays so, even if the caller has switched tracking off since.
Var visible(const Masked& loss) {
  const detail::TrackingScope tracking(true);
  return loss.zero_filled();
}

const detail::Node* leaf_of(const Var& x) {
  const detail::Node* node = VarAccess::node(x).get();
  if (node == nullptr) fail("Gradients: {} is not tracked; make it with track", describe(x));
  if (!node->is_leaf()) fail("Gradients: {} comes from {} and is no leaf; use grad", describe(x), node->op->name);
  return node;
}

template <class Entries> auto place_of(Entries& entries, const detail::Node* leaf) {
  return std::ranges::lower_bound(entries, leaf->order, {}, [](const auto& entry) { return entry.leaf->order; });
}

template <class Entries> auto& slot_of(Entries& entries, const detail::NodeHandle& leaf) {
  const auto position = place_of(entries, leaf.get()) - entries.begin();
  if (position == entries.size() || entries[position].leaf.get() != leaf.get()) {
    entries.push_back({leaf, {}});
    std::rotate(entries.begin() + position, entries.end() - 1, entries.end());
  }
  return entries[position];
}

}  // namespace

// A sparse gradient's whole form is made once, so that pointers into it last as those into any other gradient do.
struct Gradients::KeptWhole {
  detail::ForkSafeMutex mutex;
  Var value;
};

void Gradients::Entry::set_rows(const SparseGradient& sparse) {
  kept = std::allocate_shared<KeptWhole>(detail::PoolAllocator<KeptWhole>());
  rows = sparse.rows;
  gradient = sparse.values;
}

Var Gradients::Entry::whole() const {
  if (!rows.has_value()) return gradient;
  const auto make = [&] {
    const detail::TrackingScope tracking(true);
    return detail::with_rows_added(zeros(leaf->outputs[0].spec.shape, gradient.dtype()), {rows, gradient});
  };
  // What is made in a recording must not outlast it.
  if (detail::thread_context.recording) return make();
  const std::scoped_lock lock(kept->mutex);
  if (!kept->value.has_value()) kept->value = make();
  return kept->value;
}

const Gradients::Entry* Gradients::find(const detail::Node* leaf) const {
  const Entry* entry = place_of(entries_, leaf);
  return entry != entries_.end() && entry->leaf.get() == leaf ? entry : nullptr;
}

Var Gradients::operator[](const Var& leaf) const {
  const Entry* entry = find(leaf_of(leaf));
  return entry != nullptr ? entry->whole() : zeros_like(leaf);
}

Var Gradients::operator[](const Parameter& parameter) const {
  const Entry* entry = find(CellAccess::cell(parameter)->leaf.get());
  return entry != nullptr ? entry->whole() : zeros(parameter.shape(), parameter.dtype());
}

std::optional<SparseGradient> Gradients::sparse(const Parameter& parameter) const {
  const Entry* entry = find(CellAccess::cell(parameter)->leaf.get());
  if (entry == nullptr || !entry->rows.has_value()) return std::nullopt;
  return SparseGradient{entry->rows, entry->gradient};
}

bool Gradients::contains(const Var& leaf) const { return find(leaf_of(leaf)) != nullptr; }

bool Gradients::contains(const Parameter& parameter) const {
  return find(CellAccess::cell(parameter)->leaf.get()) != nullptr;
}

void Gradients::set(const Parameter& parameter, const Var& gradient) {
  if (gradient.dtype() != parameter.dtype() || gradient.shape() != parameter.shape()) {
    fail("Gradients::set: {} is no gradient of \"{}\" {}{}", describe(gradient), parameter.name(), parameter.dtype(),
         parameter.shape());
  }
  const detail::NodeHandle& leaf = CellAccess::cell(parameter)->leaf;
  slot_of(entries_, leaf) = {leaf, gradient};
}

Gradients& Gradients::operator+=(const Gradients& other) {
  for (const Entry& entry : other.entries_) {
    Entry& sum = slot_of(entries_, entry.leaf);
    if (!sum.gradient.has_value()) {
      sum = entry;
    } else if (sum.rows.has_value() && entry.rows.has_value() &&
               detail::stays_sparse(sum.rows.size() + entry.rows.size(), entry.leaf->outputs[0].spec.shape)) {
      sum.set_rows({concat({sum.rows, entry.rows}), concat({sum.gradient, entry.gradient})});
    } else {
      sum = {entry.leaf, sum.whole() + entry.whole()};
    }
  }
  return *this;
}

Gradients& Gradients::operator*=(const Operand& factor) {
  for (Entry& entry : entries_) {
    const Var scalar = cast(factor.as(entry.gradient.dtype()), entry.gradient.dtype());
    if (scalar.rank() != 0) fail("Gradients: the factor must be a scalar, not {}", describe(scalar));
    if (entry.rows.has_value()) {
      entry.set_rows({entry.rows, entry.gradient * scalar});
    } else {
      entry.gradient *= scalar;
    }
  }
  return *this;
}

Gradients backward(const Var& loss, BackwardOptions options) {
  const Var seed = seed_for("backward", loss);
  if (!loss.is_tracked()) {
    fail(
        "backward: the loss {} is a constant: it depends on no Parameter or tracked Var, or was made under NoGrad or "
        "by a compiled function",
        describe(loss));
  }
  detail::Pass pass({&loss, 1}, {});
  pass.run({&loss, 1}, {&seed, 1}, options);
  return pass.leaf_gradients();
}

Gradients backward(const Masked& loss, BackwardOptions options) { return backward(visible(loss), options); }

std::vector<Var> grad(const Var& y, const std::vector<Var>& xs, BackwardOptions options) {
  const Var seed = seed_for("grad", y);
  for (const Var& x : xs) {
    if (!x.is_tracked()) fail("grad: {} is not tracked; make it with track", describe(x));
  }
  // Elsewhere a constant has a true gradient of zero, as in the second derivative of a linear function.
  if (!y.is_tracked() && !detail::thread_context.tracking) {
    fail("grad: {} is not tracked, and NoGrad is on; compute it outside NoGrad", describe(y));
  }
  const detail::VarList found = detail::pull_back({&y, 1}, {&seed, 1}, xs, options);
  std::vector<Var> gradients;
  gradients.reserve(xs.size());
  for (int i = 0; i < found.size(); ++i) gradients.push_back(found[i].has_value() ? found[i] : zeros_like(xs[i]));
  return gradients;
}

std::vector<Var> grad(const Masked& y, const std::vector<Var>& xs, BackwardOptions options) {
  return grad(visible(y), xs, options);
}

Var grad(const Var& y, const Var& x, BackwardOptions options) { return grad(y, std::vector{x}, options)[0]; }
Var grad(const Masked& y, const Var& x, BackwardOptions options) { return grad(visible(y), x, options); }

}  // namespace lacuna
