#include "nn/src/optimizers/part.hpp"

#include "autodiff/src/ops/updates/table_rows.hpp"
#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::detail {

Part::Part(const Gradients& gradients, const Parameter& parameter, Rows rows) {
  const std::optional<SparseGradient> sparse = rows == Rows::all ? std::nullopt : gradients.sparse(parameter);
  if (sparse) {
    // A row's terms meet at its first use. The later uses are left with zeros.
    const Var firsts = first_uses(sparse->rows);
    gradient = scatter_add(zeros_like(sparse->values), firsts, sparse->values);
    read_rows_ = sparse->rows;
    written_rows_ = where(equal(firsts, arange(firsts.size())), read_rows_, -1);
  } else {
    gradient = gradients[parameter];
  }
  if (rows != Rows::nonzero || gradient.size() == 0) return;
  if (!sparse) read_rows_ = arange(gradient.shape()[0]);
  written_rows_ = where(any(reshape(gradient, {read_rows_.size(), -1}), 1), read_rows_, -1);
}

Var Part::read(const State& cell) const { return read_rows_.has_value() ? take(Var(cell), read_rows_) : Var(cell); }

void Part::write(State& cell, const Var& value) const {
  read_rows_.has_value() ? replace_rows_in(cell, written_rows_, value) : cell.assign(value);
}

void Part::write_weights(State weights, const Var& value) const {
  if (checks) require_finite(value);
  write(weights, value);
}

}  // namespace lacuna::detail
