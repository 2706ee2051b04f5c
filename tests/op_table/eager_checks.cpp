#include <cmath>

#include "autodiff/src/engine/observer.hpp"
#include "lacuna/autodiff/transforms.hpp"
#include "tests/harness/comparison.hpp"
#include "tests/harness/layouts.hpp"
#include "tests/op_table/checks.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::op_table {
namespace {

using detail::fail;
using detail::with_context;
using test::require_close;
using test::run_eagerly;

// Truncation costs about nudge squared and rounding about 1e-16 / nudge, both far below the tolerance.
constexpr double nudge = 1e-6;
constexpr double difference_tolerance = 1e-6;

NamedTensors outcome(const Trial& trial) { return run_eagerly(trial.computation(), trial.feeds); }

Tensor moved(const Tensor& x, const std::vector<double>& direction, double distance) {
  std::vector<double> values = x.to_vector<double>();
  for (std::size_t i = 0; i < values.size(); ++i) values[i] += distance * direction[i];
  return Tensor::from(values, x.shape());
}

/// The rate of change of every floating-point result as the inputs named in `directions` move along them.
NamedTensors slopes(const Trial& trial, int order, const NamedTensors& directions) {
  const auto at = [&](double distance) {
    NamedTensors feeds = trial.feeds;
    for (const auto& [name, direction] : directions) {
      feeds[name] = moved(feeds[name], direction.to_vector<double>(), distance);
    }
    return run_eagerly(trial.computation(order), feeds);
  };
  const NamedTensors behind = at(-nudge);
  NamedTensors rates;
  for (const auto& [name, ahead] : at(nudge)) {
    if (!is_floating(ahead.dtype())) continue;
    std::vector<double> rate = ahead.to_vector<double>();
    const std::vector<double> before = behind.at(name).to_vector<double>();
    // A constant may be infinite or NaN.
    for (std::size_t i = 0; i < rate.size(); ++i) {
      rate[i] = std::isfinite(rate[i]) ? (rate[i] - before[i]) / (2 * nudge) : 0;
    }
    rates[name] = test::tensor_of(rate, ahead.shape(), ahead.dtype());
  }
  return rates;
}

Tensor gradient_by_differences(const Trial& trial, const std::string& variable) {
  const Shape& shape = trial.feeds.at(variable).shape();
  std::vector<double> gradient(shape.size());
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    std::vector<double> unit(shape.size());
    unit[i] = 1;
    const NamedTensors rates = slopes(trial, 0, {{variable, Tensor::from(unit, shape)}});
    for (const std::string& name : trial.weighted_results) {
      const std::vector<double> rate = rates.at(name).to_vector<double>();
      const std::vector<double> weights = trial.feeds.at(name + "_cotangent").to_vector<double>();
      gradient[i] = std::inner_product(rate.begin(), rate.end(), weights.begin(), gradient[i]);
    }
  }
  return Tensor::from(gradient, shape);
}

/// The Hessian is symmetric, so one difference of the gradient gives all of its product with the directions.
NamedTensors second_derivatives_by_differences(const Trial& trial) {
  NamedTensors directions;
  for (const std::string& name : trial.variables) directions[name] = trial.feeds.at(name + "_direction");
  const NamedTensors rates = slopes(trial, 1, directions);
  NamedTensors expected;
  for (const std::string& name : trial.variables) expected[name + "_second"] = rates.at(name + "_gradient");
  for (const std::string& name : trial.weighted_results) expected[name + "_tangent"] = rates.at(name);
  return expected;
}

Tensor widened(const Tensor& x) { return test::in_precision(x, DType::f64); }
Tensor copied(const Tensor& x) { return Tensor::copy_of(x); }

Tensor first_row_repeated(const Tensor& x) { return x.rank() == 0 ? x : x(Slice{0, 1}).broadcast_to(x.shape()); }
Tensor first_column_repeated(const Tensor& x) {
  return x.rank() == 0 ? x : x(ellipsis, Slice{0, 1}).broadcast_to(x.shape());
}

/// Nothing if the row refuses the feeds, as it may once repeats have made a matrix singular.
std::optional<NamedTensors> attempt(const Trial& trial, const NamedTensors& feeds) {
  try {
    return run_eagerly(trial.computation(), feeds);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void check_broadcast_views(const Trial& trial, double tolerance) {
  for (const auto& [name, feed] : trial.feeds) {
    for (const auto repeated : {first_row_repeated, first_column_repeated}) {
      NamedTensors feeds = trial.feeds;
      feeds[name] = repeated(feed);
      const std::optional<NamedTensors> expected = attempt(trial, test::each(feeds, copied));
      if (!expected) continue;
      with_context(name + " broadcast",
                   [&] { require_close(run_eagerly(trial.computation(), feeds), *expected, tolerance); });
    }
  }
}

void check_poisons(const Trial& trial) {
  const NamedTensors expected = outcome(trial);
  for (const std::string& name : trial.variables) {
    for (const std::string& derivative : {name + "_gradient", name + "_second"}) {
      if (!trial.feeds.contains(name + "_valid") || !expected.contains(derivative)) continue;
      with_context(derivative,
                   [&] { test::require_zero_where_hidden(expected.at(derivative), trial.feeds.at(name + "_valid")); });
    }
  }
  for (const double poison : {0.0, double{NAN}, HUGE_VAL, -HUGE_VAL, 1e30}) {
    with_context(fmt::format("with {} hidden", poison), [&] {
      test::require_same_bits(run_eagerly(trial.computation(), poisoned(trial.feeds, poison)), expected);
    });
  }
}

}  // namespace

void for_each_hiding(const Row& row, Masks masks, const std::function<void(const Hiding&)>& body) {
  std::vector<Hiding> hidings;
  if (row.forms.plain) hidings.push_back(plain_form);
  if (row.forms.masked) hidings.push_back(some_hidden);
  if (row.forms.masked && masks == Masks::every_pattern) {
    hidings.insert(hidings.end(), {{.name = "most hidden", .share = 0.7},
                                   {.name = "all hidden", .share = 1},
                                   {.name = "rows hidden", .varies = Hiding::Along::leading_axes},
                                   {.name = "columns hidden", .varies = Hiding::Along::last_axis},
                                   {.name = "first input masked", .inputs = Hiding::Inputs::first},
                                   {.name = "last input masked", .inputs = Hiding::Inputs::last}});
  }
  for (const Hiding& hiding : hidings) with_context(hiding.name, [&] { body(hiding); });
}

void check_derivatives(const Row& row) {
  if (row.options.derivatives == 0) return;
  for_each_hiding(row, Masks::one_pattern, [&](const Hiding& hiding) {
    const Trial trial(row, {hiding});
    const NamedTensors actual = outcome(trial);
    for (const std::string& name : trial.variables) {
      require_close(actual, {{name + "_gradient", gradient_by_differences(trial, name)}}, difference_tolerance);
    }
  });
  if (row.options.derivatives == 1) return;
  // The tangents hold the gradient rules to the differences once more, and cheaply enough for every mask.
  for_each_hiding(row, Masks::every_pattern, [&](const Hiding& hiding) {
    const Trial trial(row, {hiding});
    require_close(outcome(trial), second_derivatives_by_differences(trial), difference_tolerance);
  });
}

void check_forward_mode(const Row& row) {
  if (row.options.derivatives == 0) return;
  for_each_hiding(row, Masks::one_pattern, [&](const Hiding& hiding) {
    const Trial trial(row, {hiding});
    if (trial.variables.empty()) return;
    const NamedTensors feeds = poisoned(trial.feeds, NAN);
    NamedTensors directions;
    std::vector<Var> point;
    std::vector<Var> tangents;
    for (const std::string& name : trial.variables) {
      point.emplace_back(feeds.at(name));
      tangents.emplace_back(directions[name] = feeds.at(name + "_direction"));
    }
    const NamedTensors expected = slopes(trial, 0, directions);
    for (const std::string& result : trial.weighted_results) {
      const auto f = [&](const std::vector<Var>& at) {
        NamedVars values(feeds.begin(), feeds.end());
        for (std::size_t i = 0; i < at.size(); ++i) values[trial.variables[i]] = at[i];
        return trial.computation(0)(values).at(result);
      };
      with_context(result, [&] {
        require_close(jvp(f, point, tangents).derivative.value(), expected.at(result), difference_tolerance);
      });
    }
  });
}

void check_precisions(const Row& row) {
  for_each_hiding(row, Masks::one_pattern, [&](const Hiding& hiding) {
    require_close(test::each(outcome(Trial(row, {hiding, DType::f32})), widened),
                  test::each(outcome(Trial(row, {hiding, DType::f64})), widened), rounding_tolerance(DType::f32));
  });
}

void check_views(const Row& row) {
  for_each_hiding(row, Masks::one_pattern, [&](const Hiding& hiding) {
    for (const DType precision : {DType::f32, DType::f64}) {
      const Trial trial(row, {hiding, precision});
      const NamedTensors expected = outcome(trial);
      const auto check = [&](std::string_view name, Tensor (*layout)(const Tensor&)) {
        with_context(name, [&] {
          const NamedTensors actual = run_eagerly(trial.computation(), test::each(trial.feeds, layout));
          require_close(actual, expected, rounding_tolerance(precision));
        });
      };
      check("strided", test::strided);
      check("offset", test::offset);
      check("reversed", test::reversed);
      check("transposed", test::transposed);
    }
    check_broadcast_views(Trial(row, {hiding}), rounding_tolerance(DType::f64));
  });
}

void check_empty_batch(const Row& row) {
  if (!batch_of(row)) return;
  for_each_hiding(row, Masks::one_pattern, [&](const Hiding& hiding) {
    const Setting empty{.hiding = hiding, .batch = 0};
    if (row.options.refuses_empty) {
      try {
        const Trial refused(row, empty);
      } catch (const Error&) {
        return;
      }
      fail("an empty batch was not refused");
    }
    const Trial trial(row, empty);
    const NamedTensors results = outcome(trial);
    const bool has_results = std::ranges::any_of(trial.weighted_results,
                                                 [&](const std::string& name) { return results.at(name).size() > 0; });
    // A weight that reached no result has a gradient of zeros, and not whatever its buffer held.
    for (const std::string& name : trial.variables) {
      const Tensor zeros = Tensor::zeros(trial.feeds.at(name).shape(), DType::f64);
      if (!has_results || zeros.size() == 0) require_close(results, {{name + "_gradient", zeros}}, 0);
    }
    require_close(run_eagerly(trial.computation(), test::each(trial.feeds, test::strided)), results,
                  rounding_tolerance(DType::f64));
  });
}

void check_hidden_entries(const Row& row) {
  for_each_hiding(row, Masks::every_pattern, [&](const Hiding& hiding) {
    if (hiding.inputs == Hiding::Inputs::none) return;
    for (const DType precision : {DType::f32, DType::f64}) check_poisons(Trial(row, {hiding, precision}));
  });
  if (!row.forms.plain || !row.forms.masked) return;

  NamedTensors expected = outcome(Trial(row, {plain_form}));
  // Where a plain result is a zero for want of terms, a Masked one is hidden.
  std::erase_if(expected, [](const auto& entry) { return entry.first.ends_with("_valid"); });
  with_context("nothing hidden, against the plain form",
               [&] { require_close(outcome(Trial(row, {nothing_hidden})), expected, rounding_tolerance(DType::f64)); });
}

}  // namespace lacuna::op_table
