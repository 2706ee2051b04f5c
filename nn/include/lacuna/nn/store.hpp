#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lacuna/autodiff/state.hpp"
#include "lacuna/core/named_tensors.hpp"
#include "lacuna/nn/initializers.hpp"

namespace lacuna::detail {
struct Registry;
struct StoreAccess;
}  // namespace lacuna::detail

namespace lacuna::nn {

/// Options for `Scope::set_frozen`.
struct FreezeOptions {
  /// Hold the running statistics of batch norms too, which then normalise by them in training as in evaluation.
  bool statistics = false;
};

/// A place in a store's tree of dotted names, from which a layer makes its cells: in `root / "encoder" / 0`, the
/// parameter "weight" is "encoder.0.weight". Copies are cheap and keep the store's cells alive.
class Scope {
 public:
  /// The scope within this one that is called `name`, or by a position.
  Scope operator/(std::string_view name) const;
  Scope operator/(std::int64_t position) const;

  /// The dotted name, which is empty for the root.
  const std::string& name() const { return name_; }
  /// The dtype of the store's parameters.
  DType dtype() const;

  /// A new parameter. Like every new cell, it needs a name that is not taken.
  Parameter parameter(std::string_view name, const Shape& shape, const Initializer& initializer) const;
  /// A new cell that belongs to the state dict but is not trained, such as a running mean.
  State buffer(std::string_view name, const Tensor& initial) const;
  /// A new generator, seeded by the store's seed and its name. Checkpoints hold it; the state dict does not.
  Rng rng(std::string_view name) const;

  /// Gives one of the store's parameters a new first value.
  void initialize(const Parameter& parameter, const Initializer& initializer) const;
  /// Makes a layer's `member` the same cell as `shared`, under both names: `scope.tie(head.weight, tokens.weight)`.
  /// Tie before copying the layer or making an optimizer.
  void tie(Parameter& member, const Parameter& shared) const;

  /// The parameters within this scope, frozen ones included, each once and in the order in which they were made.
  std::vector<Parameter> parameters() const;
  /// Freezes or thaws all of them. Thawing frees the statistics too.
  void set_frozen(bool frozen, FreezeOptions options = {}) const;

 private:
  friend class ParameterStore;
  friend struct detail::StoreAccess;
  Scope(std::shared_ptr<detail::Registry> registry, std::string name);

  std::shared_ptr<detail::Registry> registry_;
  std::string name_;
};

/// Options for a `ParameterStore`.
struct StoreOptions {
  /// With a cell's name, this seeds its first value or its random stream.
  std::uint64_t seed = 0;
  /// The dtype of the parameters: f32 or f64.
  DType dtype = DType::f32;
};

/// Options for a partial load. Even so, at least one name must match.
struct LoadOptions {
  /// Leave as they are the cells for which there is no tensor, such as a new head's.
  bool allow_missing = false;
  /// Skip the tensors for which there is no cell.
  bool allow_extra = false;
};

/// Options for `ParameterStore::summary`.
struct SummaryOptions {
  /// How many levels of names to list. A scope's row still counts all that is within it.
  std::optional<int> depth = std::nullopt;
};

/// All of a model's cells, by name. Build a model on one thread; any number may then read it.
class ParameterStore {
 public:
  /// An empty store, with the seed 0 and f32 parameters.
  ParameterStore() : ParameterStore(StoreOptions{}) {}
  /// An empty store.
  explicit ParameterStore(StoreOptions options);
  // A copy would look like a snapshot and not be one; `state_dict` is.
  ParameterStore(const ParameterStore&) = delete;
  ParameterStore& operator=(const ParameterStore&) = delete;
  ParameterStore(ParameterStore&&) noexcept = default;
  ParameterStore& operator=(ParameterStore&&) noexcept = default;

  /// The scope to build a model from.
  Scope root() const { return root_; }

  /// Every parameter, frozen ones included, each once and in the order in which they were made.
  std::vector<Parameter> parameters() const { return root_.parameters(); }
  /// The parameter with this dotted name.
  Parameter parameter(std::string_view name) const;
  /// The number of elements in all parameters.
  std::int64_t parameter_count() const;
  /// Every cell once, in the order in which they were made: parameters, buffers, generators and averages of weights.
  std::vector<State> cells() const;
  /// A table of the parameters and buffers by scope, with their shapes, counts and bytes, and what is frozen or tied.
  std::string summary(SummaryOptions options = {}) const;

  /// The present parameters and buffers, in PyTorch's names and layouts. A tied parameter has all of its names.
  NamedTensors state_dict() const;
  /// Assigns parameters and buffers, converting between f32 and f64. A tied parameter needs only one of its names. A
  /// mismatch throws an error that lists every missing, extra and wrongly shaped name, and changes nothing.
  void load_state_dict(const NamedTensors& tensors, LoadOptions options = {});

  /// Writes the state dict as a safetensors file, atomically.
  void save(const std::filesystem::path& path) const;
  /// Loads a state dict from a safetensors file.
  void load(const std::filesystem::path& path, LoadOptions options = {});

 private:
  Scope root_;
};

}  // namespace lacuna::nn
