#include "lacuna/autodiff/graph.hpp"

#include "autodiff/src/engine/recording.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/graph/access.hpp"
#include "autodiff/src/graph/naming.hpp"
#include "autodiff/src/graph/run.hpp"
#include "core/src/shape_rules.hpp"
#include "core/src/warning.hpp"
#include "lacuna/autodiff/creation.hpp"

namespace lacuna {

using detail::CellAccess;
using detail::CellKind;
using detail::Changes;
using detail::fail;
using detail::GraphData;
using detail::ValueId;

namespace {

ValueInfo info(const GraphData& graph, const std::string& name) {
  const detail::Spec& spec = graph.values[detail::value_named(graph, name)].spec;
  return {name, spec.dtype, spec.shape};
}

std::string placeholder_list(const GraphData& graph) {
  std::string list;
  for (const ValueId value : graph.placeholders)
    list += fmt::format("{}\"{}\"", list.empty() ? "" : ", ", graph.names[value]);
  return list.empty() ? "there are none" : "they are " + list;
}

// The feeds in the order of the placeholders.
template <class Feeds> detail::VarList arguments_of(const GraphData& graph, const Feeds& feeds) {
  detail::VarList arguments(static_cast<int>(graph.placeholders.size()), Var());
  for (const auto& [name, feed] : feeds) {
    const auto found = graph.by_name.find(name);
    if (found == graph.by_name.end() || graph.values[found->second].source != detail::Source::placeholder) {
      fail("Graph: the feed \"{}\" is not one of the placeholders; {}", name, placeholder_list(graph));
    }
    const detail::ValueRecord& record = graph.values[found->second];
    const detail::Spec& spec = record.spec;
    const Var& value = arguments[record.index] = feed;
    if (!value.has_value() || value.dtype() != spec.dtype || !detail::shapes_agree(value.shape(), spec.shape)) {
      fail("Graph: the placeholder \"{}\" is {}{} and was fed {}", name, spec.dtype, spec.shape,
           detail::describe(value));
    }
  }
  return arguments;
}

void require_no_recording(std::string_view call) {
  if (detail::thread_context.recording != nullptr)
    fail("Graph::{} gives tensors, which a recording has not; call the Graph on Vars", call);
}

void warn_of_unchanged_state(const GraphData& graph, std::span<const ValueId> wanted) {
  std::vector<int> uses;
  std::string first;
  for (const detail::CellRecord& record : graph.cells) {
    if (!record.is_running_state() || record.cell->is_reported) continue;
    if (uses.empty()) uses = graph.count_uses(wanted);
    if (uses[record.initial] > 0 && !record.cell->is_reported.exchange(true) && first.empty())
      first = graph.names[record.initial];
  }
  if (first.empty()) return;
  detail::warn(fmt::format(
      "Graph::run leaves out the graph's assignment to {:?}, so it answers each call as if it were the first. To carry "
      "the state, call a Session of the graph, or the graph itself on Vars",
      first));
}

}  // namespace

Var Recorder::placeholder(const std::string& name, DType dtype, const Shape& shape) {
  return this->name(name, recording_.placeholder({dtype, shape}));
}

Var Recorder::name(const std::string& name, const Var& x) {
  // Equal constants are one value, so a named one gets a value of its own, which later ops then use.
  Var named = detail::is_symbolic(x) ? x : recording_.own_constant(x);
  detail::add_name(recording_.data(), name, recording_.value_of(named));
  return named;
}

Var Recorder::output(const std::string& name, const Var& x) {
  Var named = this->name(name, x);
  recording_.data().outputs.push_back(name);
  return named;
}

Graph Graph::record(const std::function<void(Recorder&)>& body) {
  const detail::TrackingScope tracking(true);
  detail::Recording recording;
  Recorder recorder(recording);
  body(recorder);
  detail::complete_names(recording.data());
  return detail::GraphAccess::make(std::move(recording.data()));
}

NamedTensors Graph::run(const NamedTensors& feeds, const std::vector<std::string>& names) const {
  require_no_recording("run");
  const NoGrad constant;
  const std::vector<ValueId> wanted = values_named(*data_, names);
  const auto values = detail::run_graph(*data_, arguments_of(*data_, feeds), wanted, Changes::draws);
  warn_of_unchanged_state(*data_, wanted);
  NamedTensors results;
  for (std::size_t i = 0; i < names.size(); ++i) results.emplace(names[i], values[i].value());
  return results;
}

NamedTensors Graph::gradients(const NamedTensors& feeds, const std::string& loss,
                              const std::vector<std::string>& names) const {
  require_no_recording("gradients");
  std::vector<std::string> all_names = names;
  all_names.push_back(loss);
  const std::vector<ValueId> wanted = values_named(*data_, all_names);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const DType dtype = data_->values[wanted[i]].spec.dtype;
    if (!is_floating(dtype))
      fail("Graph::gradients: \"{}\" is {}, and only f32 and f64 have gradients", all_names[i], dtype);
  }
  const detail::TrackingScope tracking(true);
  const auto values = detail::run_graph(*data_, arguments_of(*data_, feeds), wanted, Changes::draws,
                                        std::span(wanted).first(names.size()));
  const Var seed = ones_like(values.back());
  const detail::VarList found =
      detail::pull_back({&values.back(), 1}, {&seed, 1}, std::span(values).first(names.size()), {});
  NamedTensors gradients;
  for (int i = 0; i < found.size(); ++i)
    gradients.emplace(names[i], (found[i].has_value() ? found[i] : zeros_like(values[i])).value());
  return gradients;
}

NamedVars Graph::operator()(const NamedVars& feeds, const std::vector<std::string>& names) const {
  const auto values = detail::run_graph(*data_, arguments_of(*data_, feeds), values_named(*data_, names), Changes::all);
  NamedVars results;
  for (std::size_t i = 0; i < names.size(); ++i) results.emplace(names[i], values[i]);
  return results;
}

std::vector<Var> Graph::operator()(const std::vector<Var>& inputs) const {
  if (inputs.size() != data_->placeholders.size()) {
    fail("Graph: it has {} placeholders and was called with {} inputs; {}", data_->placeholders.size(), inputs.size(),
         placeholder_list(*data_));
  }
  NamedVars feeds;
  for (std::size_t i = 0; i < inputs.size(); ++i) feeds.emplace(data_->names[data_->placeholders[i]], inputs[i]);
  return detail::run_graph(*data_, arguments_of(*data_, feeds), values_named(*data_, data_->outputs), Changes::all);
}

Var Graph::only_output(const std::vector<Var>& inputs) const {
  if (data_->outputs.size() != 1) {
    fail(
        "Graph: it has {} outputs, not 1; call it with a vector of Vars, with feeds and names, or with a Masked if one "
        "is the mask of the other",
        data_->outputs.size());
  }
  return (*this)(inputs)[0];
}

std::vector<ValueInfo> Graph::placeholders() const {
  std::vector<ValueInfo> list;
  for (const ValueId value : data_->placeholders) list.push_back(info(*data_, data_->names[value]));
  return list;
}

std::vector<ValueInfo> Graph::outputs() const {
  std::vector<ValueInfo> list;
  for (const std::string& name : data_->outputs) list.push_back(info(*data_, name));
  return list;
}

std::vector<ValueInfo> Graph::values() const {
  std::vector<ValueInfo> list;
  for (const std::string& name : data_->names) list.push_back(info(*data_, name));
  return list;
}

std::vector<Parameter> Graph::parameters() const {
  std::vector<Parameter> list;
  for (const detail::CellRecord& record : data_->cells) {
    if (record.cell->kind == CellKind::parameter) list.push_back(CellAccess::parameter(record.cell));
  }
  return list;
}

Parameter Graph::parameter(const std::string& name) const {
  const detail::ValueRecord& record = data_->values[detail::value_named(*data_, name)];
  if (record.source != detail::Source::cell || data_->cells[record.index].cell->kind != CellKind::parameter) {
    fail("Graph: \"{}\" is not a parameter", name);
  }
  return CellAccess::parameter(data_->cells[record.index].cell);
}

std::vector<State> Graph::states() const {
  std::vector<State> list;
  for (const detail::CellRecord& record : data_->cells) {
    if (record.cell->kind != CellKind::parameter) list.push_back(CellAccess::state(record.cell));
  }
  return list;
}

}  // namespace lacuna
