#pragma once

#include <map>
#include <set>
#include <vector>

#include "autodiff/src/ir/cell.hpp"
#include "nn/src/named_cells.hpp"
#include "nn/src/ranks/sharing.hpp"

namespace lacuna::detail {

/// A batch norm's running statistics, which are held while the cell of their mean is frozen.
struct RunningStatistics {
  State mean;
  bool is_in_frozen_scope = false;
};

/// What a store and its scopes share.
struct Registry {
  explicit Registry(nn::StoreOptions store_options) : options(store_options) {}

  /// Throws if the cell's name is taken.
  void add(const State& cell);
  /// The same for a cell of a WeightAverage.
  void add_average(const State& cell);
  bool is_average(std::string_view name) const { return averages_.contains(name); }
  /// Null if no cell has that name.
  NamedCell* find(std::string_view name);
  /// The place of a parameter under the name with which it was made. Throws if it is not one of this store's.
  NamedCell& place_of(const Parameter& parameter);

  /// All but the generators, under each of their names.
  std::vector<NamedCell> state_dict_cells() const;
  /// Those without the averages, so that a file of weights loads into the model alone.
  std::vector<NamedCell> model_cells() const;

  /// A generator called `name` whose stream depends on the store's seed and that name alone.
  Rng generator(const std::string& name) const;
  Tensor first_value(const std::string& name, const Shape& shape, const nn::Initializer& initializer) const;

  const nn::StoreOptions options;
  std::vector<NamedCell> cells;                         // In the order in which they were named.
  std::map<std::string, RunningStatistics> statistics;  // By the name of the layer's scope.
  SumAcrossRanks sum_across_ranks;

 private:
  std::map<std::string, std::size_t, std::less<>> positions_;
  std::set<std::string, std::less<>> averages_;
};

inline CellKind kind_of(const State& cell) { return CellAccess::cell(cell)->kind; }

struct StoreAccess {
  static Registry& registry(const nn::Scope& scope) { return *scope.registry_; }
};

}  // namespace lacuna::detail
