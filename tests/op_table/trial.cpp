#include "tests/op_table/trial.hpp"

#include <cmath>

#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "tests/harness/layouts.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::op_table {
namespace {

std::string input_name(std::size_t index) { return "x" + std::to_string(index); }

Dims free_axes_of(const Input& input) {
  Dims axes;
  for (const std::int64_t axis : input.free_axes) axes.push_back(detail::resolve_axis(axis, input.shape.rank()));
  return axes;
}

bool is_masked(const Row& row, int index, Hiding::Inputs which) {
  const auto is_maskable = [](const Input& input) { return input.is_maskable; };
  const auto input = row.inputs.begin() + index;
  if (which == Hiding::Inputs::none || !input->is_maskable) return false;
  if (which == Hiding::Inputs::first) return std::none_of(row.inputs.begin(), input, is_maskable);
  return which == Hiding::Inputs::all || std::none_of(input + 1, row.inputs.end(), is_maskable);
}

/// The sum over `names` of `values[name]` times `weights[name + suffix]`.
Var weighted_sum(const std::vector<std::string>& names, const NamedVars& values, const NamedVars& weights,
                 const std::string& suffix) {
  Var total = Tensor::zeros({}, DType::f64);
  for (const std::string& name : names) total += cast(sum(values.at(name) * weights.at(name + suffix)), DType::f64);
  return total;
}

}  // namespace

std::optional<std::int64_t> batch_of(const Row& row) {
  if (row.inputs.empty() || row.inputs[0].free_axes.empty()) return std::nullopt;
  return row.inputs[0].shape[row.inputs[0].free_axes[0]];
}

Trial::Trial(const Row& row, const Setting& setting) : row_(row), setting_(setting) {
  for (int index = 0; index < std::ssize(row.inputs); ++index) draw_input(index);
  for (const auto& [name, result] : results_of({feeds.begin(), feeds.end()})) {
    if (!is_floating(result.dtype())) continue;
    weighted_results.push_back(name);
    feeds[name + "_cotangent"] = draw(name + "_cotangent", result.shape(), -1, 1, result.dtype());
    free_axes[name + "_cotangent"] = detail::axis_range(result.rank());
  }
}

Tensor Trial::draw(const std::string& name, const Shape& shape, double low, double high, DType dtype) const {
  const std::string label = row_.name + name;
  std::seed_seq sequence(label.begin(), label.end());
  const unsigned seed = std::minstd_rand(sequence)();
  if (is_floating(dtype)) return test::in_precision(test::random_tensor(shape, DType::f32, seed, low, high), dtype);
  std::vector<double> values = test::random_tensor(shape, DType::f64, seed, low, high + 1).to_vector<double>();
  for (double& value : values) value = std::floor(value);
  return test::tensor_of(values, shape, dtype);
}

void Trial::draw_input(int index) {
  const Input& input = row_.inputs[index];
  const std::string name = input_name(index);
  const DType dtype = is_floating(input.dtype) ? setting_.precision : input.dtype;

  free_axes[name] = free_axes_of(input);
  Dims extents = input.shape.dims();
  for (const std::int64_t axis : free_axes[name]) {
    if (setting_.batch && extents[axis] == batch_of(row_)) extents[axis] = *setting_.batch;
  }
  const Shape shape = extents;

  if (input.elements.has_value()) {
    // A longer batch starts over.
    const std::vector<double> given = test::in_precision(input.elements, DType::f32).to_vector<double>();
    std::vector<double> values(shape.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = given[i % given.size()];
    feeds[name] = test::tensor_of(values, shape, dtype);
  } else {
    feeds[name] = draw(name, shape, input.low, input.high, dtype);
  }
  if (is_masked(row_, index, setting_.hiding.inputs)) draw_mask(index, shape);
  if (is_floating(dtype) && input.is_differentiated) {
    variables.push_back(name);
    feeds[name + "_direction"] = draw(name + "_direction", shape, -1, 1, dtype);
    free_axes[name + "_direction"] = free_axes[name];
  }
}

void Trial::draw_mask(int index, const Shape& shape) {
  const Hiding& hiding = setting_.hiding;
  const std::string name = input_name(index) + "_valid";
  const auto varies = [&](std::int64_t axis) {
    return hiding.varies == Hiding::Along::every_axis ||
           (hiding.varies == Hiding::Along::last_axis) == (axis == shape.rank() - 1);
  };
  Dims extents = shape.dims();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!varies(axis)) extents[axis] = 1;
  }
  for (const std::int64_t axis : free_axes[input_name(index)]) {
    if (varies(axis)) free_axes[name].push_back(axis);
  }

  // The lowest draws are hidden, so that even a small mask has its share.
  std::vector<double> draws = draw(name, extents, 0, 1, DType::f64).to_vector<double>();
  std::vector<double> ordered = draws;
  std::sort(ordered.begin(), ordered.end());
  const auto hidden = static_cast<std::size_t>(std::lround(hiding.share * static_cast<double>(draws.size())));
  for (double& value : draws) value = hidden == 0 || value > ordered[hidden - 1] ? 1 : 0;
  feeds[name] = test::tensor_of(draws, extents, DType::boolean);
}

NamedVars Trial::results_of(const NamedVars& values) const {
  Vars vars{.values = {}, .unmasked = {}, .precision = setting_.precision};
  Maskeds maskeds{.values = {}, .unmasked = {}, .precision = setting_.precision};
  for (std::size_t index = 0; index < row_.inputs.size(); ++index) {
    const Var& value = values.at(input_name(index));
    const auto valid = values.find(input_name(index) + "_valid");
    vars.values.push_back(value);
    maskeds.values.push_back(valid == values.end() ? Masked(value) : Masked(value, valid->second));
    maskeds.unmasked.push_back(row_.inputs[index].is_maskable ? Var() : value);
  }
  vars.unmasked = vars.values;

  const bool is_plain = setting_.hiding.inputs == Hiding::Inputs::none;
  const Results results = is_plain ? row_.forms.plain(vars) : row_.forms.masked(maskeds);
  NamedVars named;
  for (std::size_t index = 0; index < results.values.size(); ++index) {
    const std::string name = "y" + std::to_string(index);
    named[name] = results.values[index].zero_filled();
    named[name + "_valid"] = results.values[index].valid();
  }
  return named;
}

test::Computation Trial::computation(int order) const {
  return [this, order](NamedVars values) {
    if (order == 0) return results_of(values);

    NamedVars leaves;
    for (const std::string& name : variables) leaves[name] = values[name] = track(values[name]);
    for (const std::string& name : weighted_results) {
      leaves[name] = values[name + "_cotangent"] = track(values[name + "_cotangent"]);
    }
    NamedVars results = results_of(values);
    const NamedVars first = test::gradients_of(weighted_sum(weighted_results, results, values, "_cotangent"), leaves);
    for (const std::string& name : variables) results[name + "_gradient"] = first.at(name);
    if (order == 1) return results;

    const NamedVars second = test::gradients_of(weighted_sum(variables, first, values, "_direction"), leaves);
    for (const std::string& name : variables) results[name + "_second"] = second.at(name);
    for (const std::string& name : weighted_results) results[name + "_tangent"] = second.at(name);
    return results;
  };
}

NamedTensors poisoned(NamedTensors feeds, double poison) {
  for (auto& [name, feed] : feeds) {
    const auto mask = feeds.find(name + "_valid");
    if (mask == feeds.end()) continue;
    const std::vector<bool> valid = mask->second.broadcast_to(feed.shape()).to_vector<bool>();
    std::vector<double> values = feed.to_vector<double>();
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!valid[i]) values[i] = poison;
    }
    feed = test::tensor_of(values, feed.shape(), feed.dtype());
  }
  return feeds;
}

}  // namespace lacuna::op_table
