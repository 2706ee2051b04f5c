#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lacuna/autodiff/masked.hpp"
#include "lacuna/autodiff/state.hpp"
#include "lacuna/core/named_tensors.hpp"

namespace lacuna {
namespace detail {
class Recording;
struct GraphData;
struct GraphAccess;
}  // namespace detail

/// Vars by name: the feeds and results of a Graph's replay.
using NamedVars = std::map<std::string, Var, std::less<>>;

/// What the function given to `Graph::record` declares its inputs and names its values with.
class Recorder {
 public:
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  /// An input that each run feeds. An extent may be `any_size`.
  Var placeholder(const std::string& name, DType dtype, const Shape& shape);
  /// An input with gaps: the placeholder `name`, and booleans of the same shape called `name + ".valid"`.
  Masked masked_placeholder(const std::string& name, DType dtype, const Shape& shape);

  /// Gives x a name that no other value has, and returns it.
  Var name(const std::string& name, const Var& x);

  /// Names x and lists it among the graph's outputs. A graph that lists none has as outputs the named values that no
  /// op uses.
  Var output(const std::string& name, const Var& x);
  /// Two outputs: `name`, with NaN in the gaps or, if it cannot hold that, 0; and its mask, `name + ".valid"`.
  Masked output(const std::string& name, const Masked& x);

 private:
  friend class Graph;
  explicit Recorder(detail::Recording& recording) : recording_(recording) {}

  detail::Recording& recording_;
};

/// A value of a Graph. An extent may be `any_size`.
struct ValueInfo {
  /// What feeds and requests call it.
  std::string name;
  /// The type of its elements.
  DType dtype;
  /// Its extents.
  Shape shape;
};

/// A recorded computation: placeholders, cells, constants and ops, with a name for every value. It shares its cells
/// with the code that was recorded, and with its own copies. Threads may run one at the same time.
class Graph {
 public:
  /// Runs ordinary Lacuna code and keeps its ops. Only ops on constants are computed, and no cell changes.
  static Graph record(const std::function<void(Recorder&)>& body);

  /// Reads a file that `save` wrote, with cells of its own.
  static Graph load(const std::filesystem::path& path);
  /// Writes one safetensors file, atomically, with the cells' present values.
  void save(const std::filesystem::path& path) const;

  /// Computes the named values and only what they need. No cell changes, except a random generator that is drawn from,
  /// and it warns once if that leaves a state behind. A `Session` of the graph carries its state.
  NamedTensors run(const NamedTensors& feeds, const std::vector<std::string>& names) const;

  /// The gradients of the sum of `loss` with respect to parameters, placeholders or intermediate values.
  NamedTensors gradients(const NamedTensors& feeds, const std::string& loss,
                         const std::vector<std::string>& names) const;

  /// Replays the graph on Vars, as if the recorded code ran here: the results are tracked, it can be recorded or
  /// compiled, and the recorded assignments and checks happen.
  NamedVars operator()(const NamedVars& feeds, const std::vector<std::string>& names) const;
  /// The same, from one Var for each placeholder to one for each output, in their order.
  std::vector<Var> operator()(const std::vector<Var>& inputs) const;
  /// The same, for a graph with one output.
  template <Plain... Inputs> Var operator()(const Inputs&... inputs) const { return only_output({Var(inputs)...}); }
  /// The same two with gaps: each value whose mask is a placeholder or an output too takes or gives one Masked.
  template <std::same_as<Masked> M> std::vector<M> operator()(const std::vector<M>& inputs) const {
    return call_with_masks(inputs);
  }
  template <Value... Inputs>
  requires(std::same_as<Inputs, Masked> || ...) Masked operator()(const Inputs&... inputs) const {
    return only_masked_output({detail::as<Masked>(inputs)...});
  }

  /// The inputs, in the order in which a call takes them.
  std::vector<ValueInfo> placeholders() const;
  /// The outputs, in the order in which a call gives them.
  std::vector<ValueInfo> outputs() const;
  /// Every value, in the order of computation.
  std::vector<ValueInfo> values() const;

  /// The trainable cells, frozen ones included. They can be assigned and frozen through these handles.
  std::vector<Parameter> parameters() const;
  /// The trainable cell with this name. Throws if there is none.
  Parameter parameter(const std::string& name) const;
  /// The other cells, such as running statistics.
  std::vector<State> states() const;

  /// A table of the values and their ops, with shapes and parameter counts.
  std::string summary() const;
  /// A drawing in Graphviz's DOT language.
  std::string to_dot() const;

 private:
  friend struct detail::GraphAccess;
  explicit Graph(std::shared_ptr<const detail::GraphData> data) : data_(std::move(data)) {}

  Var only_output(const std::vector<Var>& inputs) const;
  std::vector<Masked> call_with_masks(const std::vector<Masked>& inputs) const;
  Masked only_masked_output(const std::vector<Masked>& inputs) const;

  std::shared_ptr<const detail::GraphData> data_;
};

/// A drawing, in Graphviz's DOT language, of the tape behind a Var.
std::string to_dot(const Var& x);

}  // namespace lacuna
