#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "interop/src/import/narrow.hpp"
#include "lacuna/core/tensor.hpp"

// A model as its file lists it, in terms that belong to no format.
namespace lacuna::interop::importing {

struct NodeRecord;

/// The body of a branch or a loop. Its nodes are in order, and may read any value of the graphs around it. No two
/// values of a model have one name, and all constants are the model's.
struct Subgraph {
  std::vector<std::string> inputs;
  std::vector<NodeRecord> nodes;
  std::vector<std::string> outputs;
};

/// These throw UnsupportedError for too many branches and loops around a node, or calls of a model's own functions.
void require_subgraph_depth(int depth);
void require_call_depth(int depth);

/// Only the member of the attribute's own kind holds anything. A single value is a list of one.
struct Attribute {
  std::vector<std::int64_t> integers = {};
  std::vector<double> reals = {};
  std::vector<std::string> texts = {};
  Tensor tensor = {};
  std::optional<DType> dtype = std::nullopt;
  /// The type that `dtype`, or that of `tensor`, stands in for.
  const NarrowType* narrow = nullptr;
  std::vector<Subgraph> graphs = {};
};

struct NodeRecord {
  std::string op;
  /// Names of values. An empty one is omitted.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes = {};
  /// False if it has a type that is among the model's refusals already.
  bool is_usable = true;

  /// What messages call it.
  std::string_view name() const { return outputs.empty() ? std::string_view() : outputs[0]; }
  /// Its inputs, and then what its subgraphs read from outside.
  std::vector<std::string_view> reads() const;
};

struct InputRecord {
  std::string name;
  DType dtype;
  Shape shape;
  const NarrowType* narrow = nullptr;
};

/// What a file tells of where a constant came from.
enum class Origin : std::uint8_t {
  literal,    ///< It was written in the model's code.
  stored,     ///< It is kept with the weights, and may be one.
  variable,   ///< It was a variable until the model was frozen.
  parameter,  ///< The file says that it is trained.
  fixed,      ///< The file says that it is not.
  buffer,     ///< It is not trained either, but may be a running statistic.
};

struct ConstantRecord {
  std::string name;
  Tensor value;
  Origin origin;
  /// If this is set and the value is u8, the value holds the codes of the numbers.
  const NarrowType* narrow = nullptr;
};

/// All that a model needs and Lacuna lacks.
class Refusals {
 public:
  /// `what` is such as `the op "Loop"`, and `where` names the value that needs it, if one does.
  void add(const std::string& what, std::string_view where = {});
  /// Throws one UnsupportedError that lists them, if there are any.
  void throw_if_any() const;

 private:
  struct Uses {
    std::string first;
    std::int64_t count = 0;
  };
  std::map<std::string, Uses> uses_;
};

struct Model {
  /// The version of the ops' definitions, in a format that has several.
  std::int64_t opset = 0;
  std::vector<InputRecord> inputs;
  std::vector<ConstantRecord> constants;
  std::vector<NodeRecord> nodes;
  std::vector<std::string> outputs;

  Refusals refusals;
  /// Inputs and constants that are left out of the lists above, for a reason that is among the refusals.
  std::vector<std::string> refused_values;
};

/// Puts every node after those that it reads. Throws for a cycle, for a name that two values have and for one that none
/// has.
void sort_nodes(Model& model);

/// For telling how values are used, and not for recording: the model with the nodes of each subgraph in front of the
/// node that has it. That node reads the subgraph's outputs, and the subgraph's inputs are the model's.
Model with_subgraphs_spliced(Model model);

}  // namespace lacuna::interop::importing
