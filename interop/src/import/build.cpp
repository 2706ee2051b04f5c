#include "interop/src/import/build.hpp"

#include <unordered_map>
#include <unordered_set>

#include "autodiff/src/engine/apply.hpp"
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

void refuse_what_tables_lack(Model& model, const Table& table) {
  for (NodeRecord& node : model.nodes) {
    const auto found = table.find(node.op);
    if (found == table.end()) model.refusals.add("the op " + quote(node.op), node.name());
    if (found == table.end() || !found->second->accepts(node, model.refusals)) node.is_usable = false;
  }
}

// The least that a value of this shape holds, if it holds anything.
Shape fixed_part(const Shape& shape) {
  Dims extents = shape.dims();
  std::ranges::replace(extents, any_size, 1);
  return extents;
}

// Constants are recorded values too, and not folded by the recorder, so no op allocates before its shape is judged.
class Builder {
 public:
  Builder(Model& model, Recorder& recorder, const Limits& limits, Budget& budget)
      : model_(model), recorder_(recorder), limits_(limits), budget_(budget) {}

  void add_input(const InputRecord& input) {
    detail::with_context([&] { return "the input " + quote(input.name); },
                         [&] { require_room(input.shape, input.dtype); });
    const Var placeholder = recorder_.placeholder(input.name, input.dtype, input.shape);
    values_[input.name] = {named(input.name, placeholder)};
    fed_.insert(input.name);
  }

  void add_constant(const ConstantRecord& constant, Keeping keeping) {
    const auto& [name, value, origin] = constant;
    if (keeping == Keeping::constant) {
      values_[name] = {named(name, value), value};
    } else {
      values_[name] = {named(name, keeping == Keeping::state ? State(name, value) : Parameter(name, value))};
    }
  }

  // A node behind one that was refused is passed over.
  void add_node(const NodeRecord& record, const Converter& converter) {
    std::vector<Value> inputs;
    for (const std::string& name : record.inputs) {
      if (!name.empty() && !values_.contains(name)) return;
      if (converter.role(inputs.size()) == Role::absent) fail("it takes at most {} inputs", inputs.size());
      inputs.push_back(name.empty() ? Value() : values_[name]);
    }
    const Node node(record, inputs, model_.opset, budget_);
    std::vector<Value> outputs;
    for (Var& result : converter.convert(node)) outputs.push_back({std::move(result)});
    const bool is_fed = std::ranges::any_of(record.inputs, [&](const auto& name) { return fed_.contains(name); });
    for (const Value& output : outputs) charge(output.var, node, is_fed);
    fold(converter, inputs, outputs, [&](std::vector<Value> stand_ins) {
      Budget uncharged(limits_);
      return converter.convert(Node(record, std::move(stand_ins), model_.opset, uncharged));
    });
    for (int i = 0; i < node.output_count(); ++i) {
      if (!node.wants_output(i)) continue;
      if (i >= std::ssize(outputs)) node.refuse(fmt::format("with an output {}", i));
      outputs[i].var = named(record.outputs[i], outputs[i].var);
      values_[record.outputs[i]] = std::move(outputs[i]);
      if (is_fed) fed_.insert(record.outputs[i]);
    }
  }

  void add_output(const std::string& name) { recorder_.output(name, values_.at(name).var); }

 private:
  // Each name gets a value of its own, so that a gradient with respect to it counts its own readers alone.
  Var named(const std::string& name, const Var& x) {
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
      excess -= node.has_input(i) ? fixed_part(node[i].shape()).size() : 0;
    if (excess > 0) budget_.charge_implied(fixed_part(result.shape()), result.dtype());
  }

  Model& model_;
  Recorder& recorder_;
  const Limits& limits_;
  Budget& budget_;
  std::unordered_map<std::string_view, Value> values_;
  std::unordered_set<std::string_view> fed_;  // The values that descend from an input.
  std::unordered_set<std::uint64_t> named_;
};

void record(Model& model, const Table& table, Builder& builder) {
  std::vector<const Converter*> converters;
  for (const NodeRecord& node : model.nodes) converters.push_back(node.is_usable ? table.at(node.op) : nullptr);
  const std::vector<Keeping> keeping = classify_constants(model, converters);

  for (const InputRecord& input : model.inputs) builder.add_input(input);
  for (std::size_t i = 0; i < keeping.size(); ++i) builder.add_constant(model.constants[i], keeping[i]);
  for (std::size_t i = 0; i < converters.size(); ++i) {
    const NodeRecord& node = model.nodes[i];
    try {
      if (converters[i] != nullptr) builder.add_node(node, *converters[i]);
    } catch (const UnsupportedError& error) {
      model.refusals.add(error.what(), node.name());
    } catch (const Error&) {
      detail::rethrow_about(fmt::format("the {} at {}", node.op, quote(node.name())));
    }
  }
}

}  // namespace

Graph build_graph(Model model, std::initializer_list<Family> families, const Limits& limits, Budget& budget) {
  const Table table = table_of(families);
  refuse_what_tables_lack(model, table);
  return Graph::record([&](Recorder& recorder) {
    Builder builder(model, recorder, limits, budget);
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
    for (const std::string& name : model.outputs) builder.add_output(name);
  });
}

}  // namespace lacuna::interop::importing
