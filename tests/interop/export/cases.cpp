#include "tests/interop/export/cases.hpp"

#include <cmath>
#include <regex>

#include "autodiff/src/graph/access.hpp"
#include "lacuna/interop/onnx.hpp"
#include "lacuna/lacuna.hpp"
#include "tests/harness/layouts.hpp"
#include "tests/nn/layers/catalogue.hpp"
#include "tests/op_table/each_row.hpp"
#include "tests/op_table/trial.hpp"

namespace lacuna::test {
namespace {

using op_table::poisoned;
using op_table::Trial;
using Visit = std::function<void(const ExportCase&)>;

// onnxruntime aborts on a recurrence over no sequences, and ONNX leaves the mean of nothing undefined.
bool takes_empty_batch(const op_table::Row& row, const op_table::Hiding& hiding) {
  if (row.options.refuses_empty || row.name.starts_with("gru") || row.name.starts_with("lstm")) return false;
  const Trial trial(row, {.hiding = hiding, .batch = 0});
  return std::ranges::none_of(run_eagerly(trial.computation(0), trial.feeds),
                              [](const auto& result) { return max(is_nan(result.second)).template item<bool>(); });
}

void visit_row(const op_table::Row& row, const op_table::Hiding& hiding, const Visit& visit) {
  const auto visit_graph = [&](std::string_view kind, DType precision, int order, bool is_free) {
    const Trial trial(row, {hiding, precision});
    std::vector feeds{poisoned(trial.feeds, NAN)};
    if (const auto batch = batch_of(row); batch && is_free) {
      feeds.push_back(poisoned(Trial(row, {hiding, precision, *batch + 2}).feeds, HUGE_VAL));
      if (takes_empty_batch(row, hiding)) feeds.push_back(Trial(row, {hiding, precision, 0}).feeds);
    }
    if (hiding.inputs != op_table::Hiding::Inputs::none) {
      feeds.push_back(poisoned(Trial(row, {{.name = "all hidden", .share = 1}, precision}).feeds, NAN));
    }
    visit({fmt::format("{}; {}; {}", row.name, hiding.name, kind),
           record(trial.computation(order), trial.feeds, is_free ? trial.free_axes : FreeAxes()), feeds, false,
           order == 0});
  };
  visit_graph("free sizes", DType::f32, 0, true);
  visit_graph("gradients, free sizes", DType::f32, 1, true);
  visit_graph("fixed sizes", DType::f32, 0, false);
  visit_graph("gradients, f64", DType::f64, 1, false);
}

// Sequences of any length, with gaps in the middle, at the end and throughout.
void visit_sequences(const std::string& name, DType dtype, const std::function<Masked(const Masked&)>& body,
                     const Visit& visit) {
  std::vector<NamedTensors> feeds;
  for (const std::vector<int>& lengths : {std::vector{6, 3}, std::vector{5, 0, 4}}) {
    const Tensor steps = greater(sequences(std::ssize(lengths), lengths[0], 2)(ellipsis, Slice{0, 1}), -0.5).value();
    feeds.push_back(poisoned({{"x", in_precision(sequences(std::ssize(lengths), lengths[0], 1), dtype)},
                              {"x_valid", logical_and(steps, with_gaps(lengths, lengths[0], 3)).value()}},
                             NAN));
  }
  for (const bool is_masked : {false, true}) {
    const Computation computation = [&](const NamedVars& values) {
      const Masked x(values.at("x"), values.at("x_valid"));
      const Masked y = body(is_masked ? x : Masked(x.zero_filled()));
      return NamedVars{{"y", y.zero_filled()}, {"y_valid", y.valid()}};
    };
    visit({name + (is_masked ? "; masked" : "; plain"),
           record(computation, feeds[0], {{"x", {0, 1}}, {"x_valid", {0, 1}}}), feeds});
  }
}

void visit_layer(const SequenceLayer& entry, const Visit& visit) {
  nn::ParameterStore store({.seed = 3});
  const nn::AnyLayer layer = entry.build(store.root());
  for (const Parameter& parameter : store.parameters()) store.root().initialize(parameter, nn::init::uniform(-1, 1));
  for (const nn::Mode mode : {nn::Mode::evaluation, nn::Mode::training}) {
    visit_sequences(
        entry.name + (mode == nn::Mode::training ? "; training" : ""), DType::f32,
        [&](const Masked& x) { return layer(x, mode); }, visit);
  }
}

void visit_loss(const SequenceLoss& entry, const Visit& visit) {
  const auto loss = [&](const Masked& x) {
    return Masked(entry.compute(x, sin(5 * x), relu(x(ellipsis, 1).zero_filled())));
  };
  visit_sequences(entry.name + " loss", DType::f64, loss, visit);
}

}  // namespace

bool ExportCase::draws() const {
  return std::ranges::any_of(detail::GraphAccess::data(graph).cells,
                             [](const auto& record) { return record.cell->kind == detail::CellKind::generator; });
}

void for_each_export_case(const Visit& visit) {
  const auto is_chosen = [](const std::string& name) { return name.find(op_table::row_filter()) != std::string::npos; };
  for (const op_table::Row& row : op_table::all_rows()) {
    if (is_chosen(row.name) && row.forms.plain) visit_row(row, op_table::plain_form, visit);
    if (is_chosen(row.name) && row.forms.masked) visit_row(row, op_table::some_hidden, visit);
  }
  for (const SequenceLayer& entry : sequence_layers()) {
    if (is_chosen(entry.name)) visit_layer(entry, visit);
  }
  for (const SequenceLoss& entry : sequence_losses()) {
    if (is_chosen(entry.name)) visit_loss(entry, visit);
  }
  for (const ExportCase& edge : edge_cases()) {
    if (is_chosen(edge.name)) visit(edge);
  }
}

bool save_if_expressible(const std::filesystem::path& path, const Graph& graph) {
  static const std::regex known(
      ".*ops: ((custom_op|eigh|svd|qr|cofactors|lstsq|expm|"
      "permute with an order found at run time|recurrence with an axis found at run time)(; |$))+");
  try {
    interop::save_onnx(path, graph);
    return true;
  } catch (const UnsupportedError& error) {
    if (std::regex_match(error.what(), known)) return false;
    throw;
  }
}

}  // namespace lacuna::test
