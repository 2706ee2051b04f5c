#include "interop/src/import/build.hpp"

#include <unordered_map>
#include <unordered_set>

#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/recording.hpp"
#include "autodiff/src/ops/views.hpp"
#include "interop/src/import/folding.hpp"
#include "interop/src/import/weights.hpp"
#include "lacuna/core/error.hpp"

namespace lacuna::interop::importing {
namespace {

using Table = std::unordered_map<std::string_view, const Converter*>;

Table table_of(std::initializer_list<Family> families) {
  Table table;
  for (const Family family : families) {
    for (const Converter& converter : family) table.emplace(converter.op, &converter);
  }
  return table;
}

// Says whether all the nodes are usable.
bool refuse_what_tables_lack(std::vector<NodeRecord>& nodes, const Table& table, Refusals& refusals) {
  for (NodeRecord& node : nodes) {
    const auto found = table.find(node.op);
    if (found == table.end()) refusals.add("the op " + quote(node.op), node.name());
    if (found == table.end() || !found->second->accepts(node, refusals)) node.is_usable = false;
    for (auto& [name, attribute] : node.attributes) {
      for (Subgraph& graph : attribute.graphs) {
        if (!refuse_what_tables_lack(graph.nodes, table, refusals)) node.is_usable = false;
      }
    }
  }
  return std::ranges::all_of(nodes, &NodeRecord::is_usable);
}

std::string describe_node(const NodeRecord& node) { return fmt::format("the {} at {}", node.op, quote(node.name())); }

// The least that a value of this shape holds, if it holds anything.
Shape fixed_part(const Shape& shape) {
  Dims extents = shape.dims();
  std::ranges::replace(extents, any_size, 1);
  return extents;
}

std::int64_t size_of_fixed_parts(const Value& value) {
  if (!value.sequence) return fixed_part(value.var.shape()).size();
  std::int64_t size = 0;
  for (const Var& run : value.sequence->runs) size += fixed_part(run.shape()).size();
  return size;
}

// Constants are recorded values too, and not folded by the recorder, so no op allocates before its shape is judged.
class Builder final : public Surroundings {
 public:
  Builder(Model& model, const Table& table, Recorder& recorder, const Limits& limits, Budget& budget)
      : model_(model), table_(table), recorder_(recorder), limits_(limits), budget_(budget) {}

  void add_input(const InputRecord& input) {
    detail::with_context([&] { return "the input " + quote(input.name); },
                         [&] { require_room(input.shape, input.dtype); });
    const Var placeholder = recorder_.placeholder(input.name, input.dtype, input.shape);
    values_[input.name] = {.var = named(input.name, placeholder), .narrow = input.narrow};
    fed_.insert(input.name);
  }

  void add_constant(const ConstantRecord& constant, Keeping keeping) {
    const std::string& name = constant.name;
    const Tensor& value = constant.value;
    if (constant.narrow != nullptr && value.dtype() == DType::u8) return add_codes(constant);
    if (keeping == Keeping::constant) {
      values_[name] = {named(name, value), value};
    } else {
      values_[name] = {named(name, keeping == Keeping::state ? State(name, value) : Parameter(name, value))};
    }
    values_[name].narrow = constant.narrow;
  }

  // A node behind one that was refused is passed over.
  void add_node(const NodeRecord& record) {
    const Converter& converter = *table_.at(record.op);
    bool is_fed = false;
    for (const std::string_view name : record.reads()) {
      if (!name.empty() && !values_.contains(name)) return;
      is_fed = is_fed || fed_.contains(name);
    }
    std::vector<Value> inputs;
    for (const std::string& name : record.inputs) {
      if (converter.role(inputs.size()) == Role::absent) fail("it takes at most {} inputs", inputs.size());
      inputs.push_back(name.empty() ? Value() : values_[name]);
    }
    const Node node(record, inputs, model_.opset, budget_, this);
    std::vector<Value> outputs = converter.outputs_of(node);
    for (const Value& output : outputs) {
      if (output.var.has_value()) charge(output.var, node, is_fed);
    }
    if (!node.has_used_surroundings()) {
      fold(converter, inputs, outputs, [&](std::vector<Value> stand_ins) {
        Budget uncharged(limits_);
        return converter.outputs_of(Node(record, std::move(stand_ins), model_.opset, uncharged));
      });
    }
    for (int i = 0; i < node.output_count(); ++i) {
      if (!node.wants_output(i)) continue;
      if (i >= std::ssize(outputs)) node.refuse(fmt::format("with an output {}", i));
      if (outputs[i].var.has_value()) outputs[i].var = named(record.outputs[i], outputs[i].var);
      values_[record.outputs[i]] = std::move(outputs[i]);
      if (is_fed) fed_.insert(record.outputs[i]);
    }
  }

  void add_output(const std::string& name) {
    const auto found = values_.find(name);
    if (found == values_.end()) return;
    if (found->second.sequence) return model_.refusals.add("an output that is a sequence", name);
    recorder_.output(name, found->second.var);
  }

  std::vector<Value> record(const Subgraph& graph, std::vector<Value> arguments) override {
    if (arguments.size() != graph.inputs.size())
      fail("its body takes {} inputs, and is given {}", graph.inputs.size(), arguments.size());
    // A body may be recorded more than once, and so each body inside it too.
    budget_.charge_items(std::ssize(graph.nodes) + 1, "nodes and parts of nodes");
    const detail::Override inside(is_in_subgraph_, true);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      values_[graph.inputs[i]] = std::move(arguments[i]);
      fed_.insert(graph.inputs[i]);
    }
    for (const NodeRecord& node : graph.nodes)
      detail::with_context([&] { return describe_node(node); }, [&] { add_node(node); });
    std::vector<Value> outputs;
    for (const std::string& name : graph.outputs) {
      if (!values_.contains(name)) fail("the output {} is not a value of its body", quote(name));
      outputs.push_back(values_[name]);
    }
    return outputs;
  }

  Rng& generator(const NodeRecord& node, std::optional<std::uint64_t> seed) override {
    // The graph is to keep the generator from run to run, as if it had been made outside.
    const detail::Override outside(detail::thread_context.recording, nullptr);
    const std::uint64_t place = generators_.size() + 1;
    return generators_.try_emplace(&node, seed.value_or(place), fmt::format("{}.rng", node.name())).first->second;
  }

  const Limits& limits() const override { return limits_; }

 private:
  // Large weights stay as small as the file has them, and are widened by each run or once by `compile`.
  void add_codes(const ConstantRecord& constant) {
    constexpr std::int64_t most_widened = 64;
    Value value{.var = {}, .narrow = constant.narrow};
    if (constant.value.size() <= most_widened) {
      value.var = value.known = decoded(constant.value, *constant.narrow).value();
    } else {
      value.var = decoded(detail::Recording::current().own_constant(constant.value), *constant.narrow);
    }
    value.var = named(constant.name, value.var);
    values_[constant.name] = std::move(value);
  }

  // Each name gets a value of its own, so that a gradient with respect to it counts its own readers alone.
  Var named(const std::string& name, const Var& x) {
    if (is_in_subgraph_) return x;
    const bool is_taken = named_.contains(symbol_of(x));
    Var own = recorder_.name(name, is_taken ? detail::apply(detail::identity_op, {x}) : x);
    named_.insert(symbol_of(own));
    return own;
  }

  static std::uint64_t symbol_of(const Var& x) { return detail::TensorAccess::symbol(detail::VarAccess::tensor(x)); }

  void require_room(const Shape& shape, DType dtype) const { Budget(limits_).charge(fixed_part(shape), dtype); }

  // A constant that is larger than all that it is made from is one that the file describes without storing it.
  void charge(const Var& result, const Node& node, bool is_fed) {
    require_room(result.shape(), result.dtype());
    if ((is_fed && detail::is_symbolic(result)) || node.has_reserved()) return;
    std::int64_t excess = fixed_part(result.shape()).size();
    for (int i = 0; i < node.input_count() && !is_fed && excess > 0; ++i)
      excess -= node.has_input(i) ? size_of_fixed_parts(node.any_value(i)) : 0;
    if (excess > 0) budget_.charge_implied(fixed_part(result.shape()), result.dtype());
  }

  Model& model_;
  const Table& table_;
  Recorder& recorder_;
  const Limits& limits_;
  Budget& budget_;
  std::unordered_map<std::string_view, Value> values_;
  std::unordered_set<std::string_view> fed_;  // The values that descend from an input.
  std::unordered_set<std::uint64_t> named_;
  std::unordered_map<const NodeRecord*, Rng> generators_;
  bool is_in_subgraph_ = false;  // Whose values a Graph has no names for.
};

std::vector<Keeping> keeping_of(const Model& model, const Table& table) {
  const Model spliced = with_subgraphs_spliced(model);
  std::vector<const Converter*> converters;
  for (const NodeRecord& node : spliced.nodes) converters.push_back(node.is_usable ? table.at(node.op) : nullptr);
  return classify_constants(spliced, converters);
}

void record(Model& model, const Table& table, Builder& builder) {
  const std::vector<Keeping> keeping = keeping_of(model, table);

  for (const InputRecord& input : model.inputs) builder.add_input(input);
  for (std::size_t i = 0; i < keeping.size(); ++i) builder.add_constant(model.constants[i], keeping[i]);
  for (const NodeRecord& node : model.nodes) {
    try {
      if (node.is_usable) builder.add_node(node);
    } catch (const UnsupportedError& error) {
      model.refusals.add(error.what(), node.name());
    } catch (const Error&) {
      detail::rethrow_about(describe_node(node));
    }
  }
  for (const std::string& name : model.outputs) builder.add_output(name);
}

}  // namespace

Graph build_graph(Model model, std::initializer_list<Family> families, const Limits& limits, Budget& budget) {
  const Table table = table_of(families);
  refuse_what_tables_lack(model.nodes, table, model.refusals);
  return Graph::record([&](Recorder& recorder) {
    Builder builder(model, table, recorder, limits, budget);
    try {
      sort_nodes(model);
      record(model, table, builder);
    } catch (const Error&) {
      // What looks broken may be the doing of an unsupported op, as a loop's cycle is.
      model.refusals.throw_if_any();
      throw;
    }
    model.refusals.throw_if_any();
    if (model.outputs.empty()) fail("the graph has no outputs");
  });
}

}  // namespace lacuna::interop::importing
