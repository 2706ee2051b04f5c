#include "nn/src/checkpoint.hpp"

#include <unordered_set>

#include "autodiff/src/ir/cell.hpp"
#include "core/src/file_kind.hpp"
#include "nn/src/registry.hpp"

namespace lacuna::detail {
namespace {

constexpr FileKind checkpoint_kind{"checkpoint", 1};
constexpr auto model_section = "model/";
constexpr auto optimizer_section = "optimizer/";

// An optimizer may train parameters that are in no store, such as a Graph's.
void add_outside_parameters(const nn::ParameterStore& store, const nn::Optimizer& optimizer,
                            std::vector<NamedCell>& cells) {
  std::unordered_set<const Cell*> in_store;
  for (const State& cell : store.cells()) in_store.insert(CellAccess::cell(cell).get());
  for (const Parameter& parameter : optimizer.parameters()) {
    if (in_store.contains(CellAccess::cell(parameter).get())) continue;
    cells.push_back({optimizer_section + parameter.name() + "/weights", parameter});
  }
}

void require_distinct_names(const std::vector<NamedCell>& cells) {
  std::unordered_set<std::string_view> names;
  for (const NamedCell& named : cells) {
    if (names.insert(named.name).second) continue;
    fail("a checkpoint cannot hold two cells called \"{}\"; give each parameter a name of its own", named.name);
  }
}

std::vector<NamedCell> named_cells(const nn::ParameterStore& store, const nn::Optimizer* optimizer) {
  std::vector<NamedCell> cells;
  for (const State& cell : store.cells()) cells.push_back({model_section + cell.name(), cell});
  if (optimizer == nullptr) return cells;
  for (const State& cell : optimizer->cells()) cells.push_back({optimizer_section + cell.name(), cell});
  add_outside_parameters(store, *optimizer, cells);
  require_distinct_names(cells);
  return cells;
}

void load_into(const std::filesystem::path& path, nn::ParameterStore& store, nn::Optimizer* optimizer) {
  const Safetensors checkpoint = read_checkpoint(path);
  with_context([&] { return "cannot load the checkpoint " + path.string(); },
               [&] { restore_checkpoint(checkpoint, store, optimizer); });
}

}  // namespace

NamedTensors section_of(const NamedTensors& tensors, std::string_view prefix) {
  NamedTensors section;
  for (auto at = tensors.lower_bound(prefix); at != tensors.end() && at->first.starts_with(prefix); ++at) {
    section.emplace(at->first.substr(prefix.size()), at->second);
  }
  return section;
}

void add_section(NamedTensors& tensors, std::string_view prefix, const NamedTensors& section) {
  for (const auto& [name, tensor] : section) tensors.insert_or_assign(std::string(prefix) + name, tensor);
}

std::vector<NamedCell> weight_cells(const nn::ParameterStore& store, const nn::Optimizer& optimizer) {
  std::vector<NamedCell> cells = StoreAccess::registry(store.root()).state_dict_cells();
  add_outside_parameters(store, optimizer, cells);
  require_distinct_names(cells);
  return cells;
}

Safetensors capture_checkpoint(const nn::ParameterStore& store, const nn::Optimizer& optimizer) {
  return {values_by_name(named_cells(store, &optimizer)), checkpoint_kind.metadata()};
}

bool is_checkpoint(const Safetensors& file) {
  const auto kind = file.metadata.find(FileKind::kind_key);
  return kind != file.metadata.end() && kind->second == checkpoint_kind.name;
}

Safetensors read_checkpoint(const std::filesystem::path& path) {
  Safetensors file = load_safetensors(path);
  with_context(path.native(), [&] { checkpoint_kind.require(file.metadata); });
  return file;
}

void restore_checkpoint(const Safetensors& checkpoint, nn::ParameterStore& store, nn::Optimizer* optimizer) {
  NamedTensors wanted = checkpoint.tensors;
  std::erase_if(wanted, [&](const auto& entry) {
    return !entry.first.starts_with(model_section) && !(optimizer && entry.first.starts_with(optimizer_section));
  });
  assign_by_name(named_cells(store, optimizer), wanted);
}

}  // namespace lacuna::detail

namespace lacuna::nn {

void save_checkpoint(const std::filesystem::path& path, const ParameterStore& store, const Optimizer& optimizer) {
  const Safetensors checkpoint = detail::with_context([&] { return "saving " + path.string(); },
                                                      [&] { return detail::capture_checkpoint(store, optimizer); });
  save_safetensors(path, checkpoint.tensors, checkpoint.metadata);
}

void load_checkpoint(const std::filesystem::path& path, ParameterStore& store, Optimizer& optimizer) {
  detail::load_into(path, store, &optimizer);
}

void load_checkpoint(const std::filesystem::path& path, ParameterStore& store) {
  detail::load_into(path, store, nullptr);
}

}  // namespace lacuna::nn
