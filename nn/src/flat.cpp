#include "nn/src/flat.hpp"

#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::detail {

Var join_flat(const std::vector<Var>& parts, DType dtype) {
  std::vector<Var> lists;
  lists.reserve(parts.size());
  for (const Var& part : parts) lists.push_back(cast(reshape(part, part.size()), dtype));
  return concat(lists);
}

std::vector<Var> split_flat(const Var& list, const std::vector<Var>& models) {
  std::vector<Var> parts;
  parts.reserve(models.size());
  std::int64_t start = 0;
  for (const Var& model : models) {
    parts.push_back(cast(reshape(list(Slice{start, start + model.size()}), model.shape()), model.dtype()));
    start += model.size();
  }
  return parts;
}

}  // namespace lacuna::detail
