#include "nn/src/named_cells.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "autodiff/src/engine/transaction.hpp"
#include "core/src/fail.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna::detail {
namespace {

/// The value that a cell is about to get, and the name under which it came.
struct Assignment {
  const NamedCell* target;
  Tensor value;
};

bool fits(const Tensor& tensor, const State& cell) {
  const bool converts = is_floating(tensor.dtype()) && is_floating(cell.dtype());
  return tensor.shape() == cell.shape() && (converts || tensor.dtype() == cell.dtype());
}

/// For contiguous tensors of one dtype and shape.
bool same_bytes(const TensorView& a, const TensorView& b) {
  return std::equal(a.bytes(), a.bytes() + a.size() * size_of(a.dtype()), b.bytes());
}

}  // namespace

NamedTensors values_by_name(std::span<const NamedCell> cells) {
  CellList list;
  for (const NamedCell& named : cells) {
    if (thread_context.recording != nullptr) named.cell.value();  // It throws, and says why.
    list.push_back(CellAccess::cell(named.cell).get());
  }
  const auto values = Transaction::read_together(list);
  NamedTensors tensors;
  for (int i = 0; i < values.size(); ++i) tensors.emplace(cells[i].name, values[i]);
  return tensors;
}

void assign_by_name(std::span<const NamedCell> cells, const NamedTensors& tensors, nn::LoadOptions options) {
  std::string faults;
  std::unordered_map<const Cell*, Assignment> assignments;
  std::unordered_set<const Cell*> found;
  std::unordered_set<std::string_view> names;
  for (const NamedCell& target : cells) {
    names.insert(target.name);
    const auto entry = tensors.find(target.name);
    if (entry == tensors.end()) continue;
    const State& cell = target.cell;
    const Cell* identity = CellAccess::cell(cell).get();
    found.insert(identity);
    if (!fits(entry->second, cell)) {
      faults += fmt::format("\n  wrong shape or dtype: {:?} is {}, not {}{}", target.name, type_text(entry->second),
                            cell.dtype(), cell.shape());
      continue;
    }
    const Tensor value = cast(entry->second, cell.dtype()).value().contiguous();
    const Assignment& first = assignments.try_emplace(identity, Assignment{&target, value}).first->second;
    if (first.target != &target && !same_bytes(first.value, value)) {
      faults += fmt::format("\n  tied but different: {:?} and {:?}", first.target->name, target.name);
    }
  }
  for (const NamedCell& target : cells) {
    if (options.allow_missing || found.contains(CellAccess::cell(target.cell).get())) continue;
    faults += fmt::format("\n  missing: {:?}", target.name);
  }
  for (const auto& entry : tensors) {
    if (!options.allow_extra && !names.contains(entry.first)) faults += fmt::format("\n  extra: {:?}", entry.first);
  }
  if (faults.empty() && found.empty() && !cells.empty() && !tensors.empty()) {
    faults = fmt::format("\n  no name is in both: the model has {:?} and the like, and the tensors {:?}",
                         cells.front().name, tensors.begin()->first);
  }
  if (!faults.empty()) fail("the tensors do not match the model, so nothing was loaded:{}", faults);

  Transaction transaction;
  for (const NamedCell& target : cells) {
    const auto entry = assignments.find(CellAccess::cell(target.cell).get());
    if (entry != assignments.end() && entry->second.target == &target) State(target.cell).assign(entry->second.value);
  }
  transaction.commit();
}

}  // namespace lacuna::detail
