#include "tests/conformance/case.hpp"

#include <nlohmann/json.hpp>

#include "core/src/fail.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "tests/conformance/steps.hpp"
#include "tests/harness/comparison.hpp"
#include "tests/harness/layouts.hpp"
#include "tests/harness/ways.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::conformance {
namespace {

using detail::fail;
using detail::with_context;
using Json = nlohmann::json;

/// NaN and the infinities are written as text.
Tensor read_elements(const Json& data, const Shape& shape, DType dtype) {
  std::vector<double> values;
  for (const Json& value : data) {
    values.push_back(value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>());
  }
  return test::tensor_of(values, shape, dtype);
}

/// Adds a tensor as `name`, and its mask, if it has one, as `name_valid`.
void read_tensor(const Json& tensor, const std::string& name, DType precision, NamedTensors& tensors) {
  const std::string spelling = tensor.at("dtype");
  const auto* const dtype =
      std::ranges::find_if(test::all_dtypes, [&](DType one) { return to_string(one) == spelling; });
  if (dtype == test::all_dtypes.end()) fail("{} is not a dtype", spelling);
  Dims extents;
  for (const Json& extent : tensor.at("shape")) extents.push_back(extent.get<std::int64_t>());
  const Shape shape = extents;
  tensors[name] = read_elements(tensor.at("data"), shape, is_floating(*dtype) ? precision : *dtype);
  if (tensor.contains("valid")) tensors[name + "_valid"] = read_elements(tensor["valid"], shape, DType::boolean);
}

/// A case in one precision.
class Case {
 public:
  Case(const Json& text, DType precision) : text_(text), precision_(precision) {
    for (const auto& input : text.at("inputs").items()) read_tensor(input.value(), input.key(), precision, feeds_);
    if (expects_error()) return;
    read_tensor(text.at("output"), "output", precision, expected_);
    if (!text.contains("gradients")) return;
    feeds_["cotangent"] = read_elements(text.at("cotangent"), expected_.at("output").shape(), precision);
    read_derivatives("gradients");
    if (text.contains("second_gradients")) read_derivatives("second_gradients");
  }

  void check() const {
    const test::Computation computation = [this](const NamedVars& values) { return compute(values); };
    check("eager", [&](const NamedTensors& feeds) { return test::run_eagerly(computation, feeds); });
    check("compiled", test::compiled(computation));
    // Recorded on first use, since that may be where an expected error comes.
    test::Runner saved;
    check("saved Graph", [&](const NamedTensors& feeds) {
      if (!saved) saved = test::saved(test::record(computation, feeds));
      return saved(feeds);
    });
  }

 private:
  bool expects_error() const { return text_.contains("error"); }

  void read_derivatives(const std::string& field) {
    for (const auto& input : text_.at(field).items()) {
      const std::string name = field + "_" + input.key();
      expected_[name] = read_elements(input.value(), feeds_.at(input.key()).shape(), precision_);
      if (feeds_.contains(input.key() + "_valid")) masks_[name] = feeds_.at(input.key() + "_valid");
    }
  }

  void check(std::string_view way, const test::Runner& run) const {
    with_context(fmt::format("{}, {}", precision_, way), [&] { check(run, feeds_); });
    with_context(fmt::format("{}, {}, strided", precision_, way),
                 [&] { check(run, test::each(feeds_, test::strided)); });
  }

  void check(const test::Runner& run, const NamedTensors& feeds) const {
    NamedTensors results;
    try {
      results = run(feeds);
    } catch (const Error&) {
      if (expects_error()) return;
      throw;
    }
    if (expects_error()) fail("there was no error");
    if (results.contains("output_valid") && !expected_.contains("output_valid")) fail("the output is a Masked");
    test::require_close(results, expected_, precision_ == DType::f64 ? 1e-9 : 1e-4);
    for (const auto& mask : masks_) {
      with_context(mask.first, [&] { test::require_zero_where_hidden(results.at(mask.first), mask.second); });
    }
  }

  Item run_steps(const NamedVars& values) const {
    std::map<std::string, Item> items;
    for (const auto& [name, value] : values) {
      const auto valid = values.find(name + "_valid");
      items[name] = valid == values.end() ? Item(value) : Item(Masked(value, valid->second));
    }
    Item last;
    int number = 0;
    for (const Json& step : text_.at("steps")) {
      std::vector<Item> operands;
      for (const Json& name : step.at("in")) operands.push_back(items.at(name));
      last = items["$" + std::to_string(number++)] = run_step(step.at("op"), operands, step.at("attrs"));
    }
    return last;
  }

  NamedVars compute(NamedVars values) const {
    NamedVars leaves;
    for (auto& [name, value] : values) {
      if (expected_.contains("gradients_" + name)) leaves[name] = value = track(value);
    }

    const Item output = run_steps(values);
    const Masked* masked = std::get_if<Masked>(&output);
    NamedVars results{{"output", masked != nullptr ? masked->zero_filled() : std::get<Var>(output)}};
    if (masked != nullptr) results["output_valid"] = masked->valid();
    if (leaves.empty()) return results;

    Var squares = Tensor::zeros({}, precision_);
    for (const auto& [name, gradient] : test::gradients_of(dot(results["output"], values["cotangent"]), leaves)) {
      results["gradients_" + name] = gradient;
      squares += squared_norm(gradient);
    }
    if (!text_.contains("second_gradients")) return results;
    for (const auto& [name, second] : test::gradients_of(squares / 2, leaves)) {
      results["second_gradients_" + name] = second;
    }
    return results;
  }

  const Json& text_;
  DType precision_;
  NamedTensors feeds_;
  NamedTensors expected_;
  NamedTensors masks_;  // For each derivative of a Masked input, that input's mask.
};

}  // namespace

std::string failure_of(const std::string& line) {
  std::string name = "a case";
  try {
    const Json text = Json::parse(line);
    name = text.at("name");
    for (const DType precision : {DType::f64, DType::f32}) Case(text, precision).check();
    return {};
  } catch (const std::exception& error) {
    return name + ": " + error.what();
  }
}

}  // namespace lacuna::conformance
