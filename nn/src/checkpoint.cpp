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
constexpr auto named_optimizers_section = "optimizers/";

// Each with the section that holds it.
using Sections = std::vector<std::pair<std::string, const nn::Optimizer*>>;

Sections sections_of(const nn::Optimizer* optimizer) {
  return optimizer ? Sections{{optimizer_section, optimizer}} : Sections();
}

Sections sections_of(const nn::NamedOptimizers& optimizers) {
  Sections sections;
  for (const auto& [name, optimizer] : optimizers) {
    if (name.empty() || name.find('/') != std::string::npos) {
      fail("a checkpoint cannot hold an optimizer called {:?}: a name is not empty, and has no slash", name);
    }
    sections.emplace_back(named_optimizers_section + name + "/", &optimizer);
  }
  return sections;
}

// An optimizer may train parameters that are in no store, such as a Graph's.
void add_outside_parameters(const nn::ParameterStore& store, const nn::Optimizer& optimizer, const std::string& section,
                            std::vector<NamedCell>& cells) {
  std::unordered_set<const Cell*> in_store;
  for (const State& cell : store.cells()) in_store.insert(CellAccess::cell(cell).get());
  for (const Parameter& parameter : optimizer.parameters()) {
    if (in_store.contains(CellAccess::cell(parameter).get())) continue;
    cells.push_back({section + parameter.name() + "/weights", parameter});
  }
}

void require_distinct_names(const std::vector<NamedCell>& cells) {
  std::unordered_set<std::string_view> names;
  for (const NamedCell& named : cells) {
    if (names.insert(named.name).second) continue;
    fail("a checkpoint cannot hold two cells called \"{}\"; give each parameter a name of its own", named.name);
  }
}

std::vector<NamedCell> named_cells(const nn::ParameterStore& store, const Sections& optimizers) {
  std::vector<NamedCell> cells;
  for (const State& cell : store.cells()) cells.push_back({model_section + cell.name(), cell});
  for (const auto& [section, optimizer] : optimizers) {
    for (const State& cell : optimizer->cells()) cells.push_back({section + cell.name(), cell});
    add_outside_parameters(store, *optimizer, section, cells);
  }
  require_distinct_names(cells);
  return cells;
}

Safetensors capture_cells(const nn::ParameterStore& store, const Sections& optimizers) {
  return {values_by_name(named_cells(store, optimizers)), checkpoint_kind.metadata()};
}

// A program that only serves a model has no `WeightAverage`, whose cells are SCOPE/NAME, SCOPE.count and SCOPE.steps.
void drop_absent_averages(const std::vector<NamedCell>& cells, NamedTensors& wanted) {
  constexpr std::string_view counter = ".count";
  std::vector<std::string> scopes;
  for (const auto& entry : wanted) {
    if (entry.first.ends_with(counter) && std::ranges::count(cells, entry.first, &NamedCell::name) == 0)
      scopes.push_back(entry.first.substr(0, entry.first.size() - counter.size()));
  }
  for (const std::string& scope : scopes) {
    if (std::erase_if(wanted, [&](const auto& entry) { return entry.first.starts_with(scope + "/"); }) == 0) continue;
    wanted.erase(scope + ".count");
    wanted.erase(scope + ".steps");
  }
}

void restore_cells(const Safetensors& checkpoint, nn::ParameterStore& store, const Sections& optimizers) {
  NamedTensors wanted = checkpoint.tensors;
  std::erase_if(wanted, [&](const auto& entry) {
    const std::string& name = entry.first;
    const bool is_of_optimizer = name.starts_with(optimizer_section) || name.starts_with(named_optimizers_section);
    return !name.starts_with(model_section) && (optimizers.empty() || !is_of_optimizer);
  });
  const std::vector<NamedCell> cells = named_cells(store, optimizers);
  if (optimizers.empty()) drop_absent_averages(cells, wanted);
  assign_by_name(cells, wanted);
}

void save_from(const std::filesystem::path& path, const nn::ParameterStore& store, const auto& optimizers) {
  const Safetensors checkpoint = with_context([&] { return "saving " + path.string(); },
                                              [&] { return capture_cells(store, sections_of(optimizers)); });
  save_safetensors(path, checkpoint.tensors, checkpoint.metadata);
}

void load_into(const std::filesystem::path& path, nn::ParameterStore& store, const auto& optimizers) {
  const Safetensors checkpoint = read_checkpoint(path);
  with_context([&] { return "cannot load the checkpoint " + path.string(); },
               [&] { restore_cells(checkpoint, store, sections_of(optimizers)); });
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
  add_outside_parameters(store, optimizer, optimizer_section, cells);
  require_distinct_names(cells);
  return cells;
}

Safetensors capture_checkpoint(const nn::ParameterStore& store, const nn::Optimizer& optimizer) {
  return capture_cells(store, sections_of(&optimizer));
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
  restore_cells(checkpoint, store, sections_of(optimizer));
}

}  // namespace lacuna::detail

namespace lacuna::nn {

void save_checkpoint(const std::filesystem::path& path, const ParameterStore& store, const Optimizer& optimizer) {
  detail::save_from(path, store, &optimizer);
}

void save_checkpoint(const std::filesystem::path& path, const ParameterStore& store,
                     const NamedOptimizers& optimizers) {
  detail::save_from(path, store, optimizers);
}

void load_checkpoint(const std::filesystem::path& path, ParameterStore& store, Optimizer& optimizer) {
  detail::load_into(path, store, &optimizer);
}

void load_checkpoint(const std::filesystem::path& path, ParameterStore& store, const NamedOptimizers& optimizers) {
  detail::load_into(path, store, optimizers);
}

void load_checkpoint(const std::filesystem::path& path, ParameterStore& store) {
  detail::load_into(path, store, nullptr);
}

}  // namespace lacuna::nn
