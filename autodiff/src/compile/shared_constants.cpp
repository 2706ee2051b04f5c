#include "autodiff/src/compile/shared_constants.hpp"

#include "core/src/tensor_access.hpp"

namespace lacuna::detail {
namespace {

// A smaller one costs no more than the instructions around it.
constexpr std::size_t least_shared_bytes = 1024;

std::string_view bytes_in(const Tensor& buffer) {
  return {reinterpret_cast<const char*>(buffer.view().bytes()),
          static_cast<std::size_t>(buffer.size() * size_of(buffer.dtype()))};
}

}  // namespace

Tensor SharedConstants::shared(const Tensor& buffer) {
  const std::size_t hash = std::hash<std::string_view>()(bytes_in(buffer));
  for (auto [known, end] = by_hash_.equal_range(hash); known != end; ++known) {
    if (known->second.dtype() == buffer.dtype() && bytes_in(known->second) == bytes_in(buffer)) return known->second;
  }
  return by_hash_.emplace(hash, buffer)->second;
}

void SharedConstants::share(GraphData& graph) {
  std::erase_if(by_hash_,
                [](const auto& entry) { return TensorAccess::is_writable(entry.second); });  // No plan holds it.
  // Whole buffers are shared, since each plan may view another part of one.
  std::unordered_map<const void*, std::pair<Tensor, Tensor>> replacements;
  for (Tensor& constant : graph.constants) {
    const Tensor buffer = TensorAccess::owner(constant);
    if (bytes_in(buffer).size() < least_shared_bytes) continue;
    auto& [original, replacement] = replacements[TensorAccess::identity(buffer)];
    if (!original.has_value()) std::tie(original, replacement) = std::pair(buffer, shared(buffer));
    constant = TensorAccess::view_of(replacement, constant.view().layout());
  }
}

}  // namespace lacuna::detail
