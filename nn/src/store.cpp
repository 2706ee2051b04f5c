#include "lacuna/nn/store.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/src/fail.hpp"
#include "nn/src/checkpoint.hpp"
#include "nn/src/registry.hpp"

namespace lacuna::nn {
namespace {

using detail::CellAccess;
using detail::CellKind;
using detail::fail;
using detail::kind_of;
using detail::NamedCell;

std::string dotted(const std::string& scope, std::string_view name) {
  if (name.empty() || name.starts_with('.') || name.ends_with('.') || name.find("..") != std::string_view::npos) {
    fail("{:?} cannot be a name within the scope {:?}: no part of a dotted name may be empty", name, scope);
  }
  return scope.empty() ? std::string(name) : fmt::format("{}.{}", scope, name);
}

bool lies_within(std::string_view name, std::string_view scope) {
  return scope.empty() || (name.starts_with(scope) && (name.size() == scope.size() || name[scope.size()] == '.'));
}

}  // namespace

Scope::Scope(std::shared_ptr<detail::Registry> registry, std::string name)
    : registry_(std::move(registry)), name_(std::move(name)) {}

Scope Scope::operator/(std::string_view name) const { return {registry_, dotted(name_, name)}; }

Scope Scope::operator/(std::int64_t position) const { return *this / std::to_string(position); }

DType Scope::dtype() const { return registry_->options.dtype; }

Parameter Scope::parameter(std::string_view name, const Shape& shape, const Initializer& initializer) const {
  const std::string full_name = dotted(name_, name);
  Parameter made(full_name, registry_->first_value(full_name, shape, initializer));
  registry_->add(made);
  return made;
}

State Scope::buffer(std::string_view name, const Tensor& initial) const {
  State made(dotted(name_, name), initial);
  registry_->add(made);
  return made;
}

Rng Scope::rng(std::string_view name) const {
  Rng made = registry_->generator(dotted(name_, name));
  registry_->add(made.state());
  return made;
}

void Scope::initialize(const Parameter& parameter, const Initializer& initializer) const {
  NamedCell& place = registry_->place_of(parameter);
  place.cell.assign(registry_->first_value(place.name, parameter.shape(), initializer));
}

void Scope::tie(Parameter& member, const Parameter& shared) const {
  NamedCell& place = registry_->place_of(member);
  registry_->place_of(shared);
  if (member.is(shared)) return;
  if (member.shape() != shared.shape()) {
    fail("cannot tie {:?} {} to {:?} {}: their shapes differ", member.name(), member.shape(), shared.name(),
         shared.shape());
  }
  // The layers that are tied to it would be left with a cell that the store no longer has.
  if (std::ranges::count_if(registry_->cells, [&](const NamedCell& entry) { return entry.cell.is(member); }) > 1) {
    fail("cannot tie {:?} to {:?}: it is shared already, so tie the other to it", member.name(), shared.name());
  }
  place.cell = shared;
  member = shared;
}

std::vector<Parameter> Scope::parameters() const {
  std::vector<Parameter> found;
  std::unordered_set<const detail::Cell*> seen;
  for (const NamedCell& entry : registry_->cells) {
    const auto& cell = CellAccess::cell(entry.cell);
    if (cell->kind == CellKind::parameter && lies_within(entry.name, name_) && seen.insert(cell.get()).second) {
      found.push_back(CellAccess::parameter(cell));
    }
  }
  return found;
}

void Scope::set_frozen(bool frozen, FreezeOptions options) const {
  std::vector<Parameter> within = parameters();
  bool has_statistics = false;
  for (auto& [name, statistics] : registry_->statistics) {
    if (!lies_within(name, name_)) continue;
    has_statistics = true;
    statistics.is_in_frozen_scope = frozen;
    if (options.statistics || !frozen) CellAccess::cell(statistics.mean)->frozen = frozen;
  }
  if (within.empty() && !has_statistics) fail("set_frozen: the scope {:?} has no parameters", name_);
  for (Parameter& parameter : within) parameter.set_frozen(frozen);
}

ParameterStore::ParameterStore(StoreOptions options) : root_(std::make_shared<detail::Registry>(options), "") {
  if (!is_floating(options.dtype)) fail("a store's parameters are f32 or f64, not {}", options.dtype);
}

Parameter ParameterStore::parameter(std::string_view name) const {
  const NamedCell* entry = root_.registry_->find(name);
  if (entry == nullptr || kind_of(entry->cell) != CellKind::parameter) fail("the store has no parameter {:?}", name);
  return CellAccess::parameter(CellAccess::cell(entry->cell));
}

std::int64_t ParameterStore::parameter_count() const {
  std::int64_t elements = 0;
  for (const Parameter& each : parameters()) elements += each.shape().size();
  return elements;
}

std::vector<State> ParameterStore::cells() const {
  std::vector<State> found;
  for (const NamedCell& entry : root_.registry_->cells) {
    const bool is_alias = entry.name != entry.cell.name();
    if (!is_alias) found.push_back(entry.cell);
  }
  return found;
}

NamedTensors ParameterStore::state_dict() const { return detail::values_by_name(root_.registry_->model_cells()); }

void ParameterStore::load_state_dict(const NamedTensors& tensors, LoadOptions options) {
  detail::assign_by_name(root_.registry_->model_cells(), tensors, options);
}

void ParameterStore::save(const std::filesystem::path& path) const {
  save_safetensors(path, detail::with_context([&] { return "saving " + path.string(); }, [&] { return state_dict(); }));
}

void ParameterStore::load(const std::filesystem::path& path, LoadOptions options) {
  const Safetensors file = load_safetensors(path);
  detail::with_context(path.native(), [&] {
    if (detail::is_checkpoint(file)) fail("it is a checkpoint, not a state dict; use nn::load_checkpoint");
    load_state_dict(file.tensors, options);
  });
}

}  // namespace lacuna::nn
