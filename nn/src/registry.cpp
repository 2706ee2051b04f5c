#include "nn/src/registry.hpp"

#include <algorithm>

#include "core/src/fail.hpp"

namespace lacuna::detail {
namespace {

/// The first half of a generator's state; the second counts its draws.
std::int64_t seed_of(const Rng& rng) { return rng.state().value()(0).item<std::int64_t>(); }

}  // namespace

void Registry::add(const State& cell) {
  if (!positions_.try_emplace(cell.name(), cells.size()).second) {
    fail("the store already has a cell {:?}: give each layer a scope of its own, and share weights by `tie`",
         cell.name());
  }
  cells.push_back({cell.name(), cell});
}

void Registry::add_average(const State& cell) {
  add(cell);
  averages_.insert(cell.name());
}

NamedCell* Registry::find(std::string_view name) {
  const auto position = positions_.find(name);
  return position == positions_.end() ? nullptr : &cells[position->second];
}

NamedCell& Registry::place_of(const Parameter& parameter) {
  NamedCell* place = find(parameter.name());
  if (place == nullptr || !place->cell.is(parameter)) {
    fail("the parameter {:?} is not one of this store's", parameter.name());
  }
  return *place;
}

std::vector<NamedCell> Registry::state_dict_cells() const {
  std::vector<NamedCell> listed = cells;
  std::erase_if(listed, [](const NamedCell& entry) { return kind_of(entry.cell) == CellKind::generator; });
  return listed;
}

std::vector<NamedCell> Registry::model_cells() const {
  std::vector<NamedCell> listed = state_dict_cells();
  std::erase_if(listed, [&](const NamedCell& entry) { return is_average(entry.name); });
  return listed;
}

Rng Registry::generator(const std::string& name) const { return Rng(seed_of(Rng(options.seed).derive(name)), name); }

Tensor Registry::first_value(const std::string& name, const Shape& shape, const nn::Initializer& initializer) const {
  return with_context([&] { return fmt::format("initialising {:?}", name); },
                      [&] {
                        if (!initializer) fail("the initialiser is empty");
                        Rng rng = generator(name);
                        Tensor value = initializer(rng, shape, options.dtype).value();
                        if (value.dtype() != options.dtype || value.shape() != shape) {
                          fail("the initialiser gave {}, not {}{}", type_text(value), options.dtype, shape);
                        }
                        return value;
                      });
}

void set_sum_across_ranks(const nn::ParameterStore& store, SumAcrossRanks sum) {
  StoreAccess::registry(store.root()).sum_across_ranks = std::move(sum);
}

RankStreams::RankStreams(const nn::ParameterStore& store, int rank) {
  if (rank == 0) return;
  flipped_bits_ = seed_of(Rng(0).derive(rank));
  for (const State& cell : store.cells()) {
    if (kind_of(cell) != CellKind::generator) continue;
    generators_.push_back({cell, Tensor::empty(cell.shape(), cell.dtype()), Tensor::empty(cell.shape(), cell.dtype())});
  }
  move_into(&Generator::moved);
}

RankStreams::~RankStreams() { move_into(&Generator::moved_back); }

void RankStreams::move_into(Tensor Generator::*room) {
  for (Generator& generator : generators_) {
    Cell& cell = *CellAccess::cell(generator.cell);
    const Tensor before = cell.load();
    auto* const state = (generator.*room).mutable_ref().data<std::int64_t>();
    std::copy_n(before.data<std::int64_t>(), before.size(), state);
    *state ^= flipped_bits_;
    cell.store(std::move(generator.*room));
  }
}

}  // namespace lacuna::detail
