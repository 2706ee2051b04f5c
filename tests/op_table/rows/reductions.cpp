#include <doctest/doctest.h>

#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

Input block(double low = -2, double high = 2) { return real({3, 2, 4}, low, high); }

/// One reduction over each kind of axes, with each option. `reduce` takes the arguments, the axes and the options.
template <class X, class Reduce> Results over_axes(const Arguments<X>& x, const Reduce& reduce) {
  // In a Graph, this axis is not known until it runs.
  const Var dynamic_axis = minimum(extent(x[0], 0), 0) + 2;
  return {reduce(x, all_axes, {}), reduce(x, -1, {.missing = Missing::propagate}),
          reduce(x, {0, 2}, {.keep_dims = true}), reduce(x, dynamic_axis, {})};
}

template <class X> using Reduction = X (*)(const X&, const Axes&, ReduceOptions);
template <class X> using PairReduction = X (*)(const X&, const X&, const Axes&, ReduceOptions);

template <class X> auto form_of(Reduction<X> reduce) {
  return [=](const Arguments<X>& arguments) {
    return over_axes(arguments, [=](const Arguments<X>& x, const Axes& axes, ReduceOptions options) {
      return reduce(x[0], axes, options);
    });
  };
}

template <class X> auto form_of(PairReduction<X> reduce) {
  return [=](const Arguments<X>& arguments) {
    return over_axes(arguments, [=](const Arguments<X>& x, const Axes& axes, ReduceOptions options) {
      return reduce(x[0], x[1], axes, options);
    });
  };
}

Row reduction(const std::string& name, const Input& input, Reduction<Var> on_var, Reduction<Masked> on_masked) {
  return {name, {input}, {form_of(on_var), form_of(on_masked)}};
}

/// The second operand is broadcast.
Row pair(const std::string& name, const Input& input, PairReduction<Var> on_vars, PairReduction<Masked> on_maskeds) {
  Input other = input;
  other.shape = {3, 1, 4};
  return {name, {input, other}, {form_of(on_vars), form_of(on_maskeds)}};
}

template <class X> X sample_variance(const X& x, const Axes& axes, ReduceOptions options) {
  return variance(x, axes, {options.keep_dims, options.missing, 1});
}

template <class X> X population_stddev(const X& x, const Axes& axes, ReduceOptions options) {
  return stddev(x, axes, {options.keep_dims, options.missing});
}

const Rows reduction_rows({
    reduction("sum", block(), sum, sum),
    reduction("sum, integers", integers({3, 2, 4}, -9, 9, DType::i32), sum, sum),
    reduction("mean", block(), mean, mean),
    reduction("prod", block(0.5, 1.5), prod, prod),
    reduction("prod, integers", integers({3, 2, 4}, -2, 2), prod, prod),
    reduction("max", block(), max, max),
    reduction("max, integers", integers({3, 2, 4}, -9, -1), max, max),
    reduction("min", block(), min, min),
    {"prod, with zeros",
     {given(Tensor::from({2.0, 3.0, -1.0, 0.0, 3.0, 2.0, 0.0, 0.0, 1.5, 0.0, 0.0, 0.0}, {4, 3}))},
     both([](const auto& x) { return prod(x[0], 1); })},
    {"sum, no axes and axes of one", {real({3, 1, 4})}, both([](const auto& x) {
       return Results{sum(x[0], {}), sum(x[0], 1), max(x[0], 1, {.keep_dims = true}), mean(x[0], {})};
     })},
    {"count", {block()}, both([](const auto& x) {
       return Results{count(x[0]), count(x[0], {0, -1}, {.keep_dims = true})};
     })},
    {"argmax", {block()}, both([](const auto& x) { return argmax(x[0], 0); }), {.refuses_empty = true}},
    {"argmin", {block()}, both([](const auto& x) { return argmin(x[0], -1, {.keep_dims = true}); })},
    {"cumsum", {block()}, both([](const auto& x) {
       return Results{cumsum(x[0], 0), cumsum(x[0], -1, {.reverse = true})};
     })},
    {"cumprod", {block()}, both([](const auto& x) {
       return Results{cumprod(x[0], 0), cumprod(x[0], -1, {.reverse = true})};
     })},
    {"cumprod, with zeros", {given(Tensor::from<double>({2, 0, -3, 0, 0.5}, {5}))}, both([](const auto& x) {
       return cumprod(x[0], 0);
     })},
});

const Rows statistics_rows({
    reduction("variance", block(), sample_variance, sample_variance),
    reduction("stddev", block(), population_stddev, population_stddev),
    reduction("logsumexp", block(), logsumexp, logsumexp),
    reduction("entropy", block(0.1, 1), entropy, entropy),
    reduction("norm1", block(), norm1, norm1),
    reduction("norm2", block(), norm2, norm2),
    reduction("norm_max", block(), norm_max, norm_max),
    reduction("squared_norm", block(), squared_norm, squared_norm),
    reduction("abs_mean", block(), abs_mean, abs_mean),
    reduction("abs_min", block(), abs_min, abs_min),
    reduction("count_nonzero", integers({3, 2, 4}, -1, 1), count_nonzero, count_nonzero),
    reduction("any", booleans({3, 2, 4}), any, any),
    reduction("all", integers({3, 2, 4}, 0, 4), all, all),
    pair("dot", block(), dot, dot),
    pair("euclidean_distance", block(), euclidean_distance, euclidean_distance),
    pair("manhattan_distance", block(), manhattan_distance, manhattan_distance),
    pair("cosine_similarity", block(), cosine_similarity, cosine_similarity),
    pair("cosine_distance", block(), cosine_distance, cosine_distance),
    pair("angle", block(), angle, angle),
    pair("jaccard_distance", block(0.1, 2), jaccard_distance, jaccard_distance),
    pair("hamming_distance", integers({3, 2, 4}, 0, 2), hamming_distance, hamming_distance),
    {"moments", {block()}, both([](const auto& x) {
       const auto found = moments(x[0], {1, 2});
       return Results{found.mean, found.variance};
     })},
    {"first_index and last_index", {booleans({3, 2, 4})}, both([](const auto& x) {
       return Results{first_index(x[0], 0), last_index(x[0], -1, {.keep_dims = true})};
     })},
});

const Forms product = both([](const auto& x) {
  return Results{matmul(x[0], x[1]), matmul(x[0], x[1], {.missing = Missing::propagate})};
});

const Rows product_rows({
    {"matmul", {real({3, 4}), real({4, 5}).fixed()}, product},
    {"matmul, over the batch", {real({2, 3}).free({1}), real({3, 4})}, product},
    {"matmul, broadcast batches", {real({3, 1, 2, 4}), real({2, 4, 2}).fixed()}, product},
    {"matmul, a batch by one matrix", {real({3, 2, 4}), real({4, 2}).fixed()}, product},
    {"matmul, one matrix by a batch", {real({2, 4}).fixed(), real({3, 4, 2})}, product},
    {"matmul, vector by matrix", {real({3}), real({2, 3, 4}).free({1})}, product},
    {"matmul, matrix by vector", {real({3, 4}), real({4}).fixed()}, product},
    {"matmul, two vectors", {real({5}), real({5})}, product},
    {"linear", {real({3, 2, 4}), real({5, 4}).fixed().plain(), real({5}).fixed().plain()}, both([](const auto& x) {
       return linear(x[0], x.plain(1), x.plain(2));
     })},
    {"linear, one sample and no bias", {real({4}).fixed(), real({5, 4}).fixed().plain()}, both([](const auto& x) {
       return linear(x[0], x.plain(1));
     })},
});

TEST_CASE("cumprod runs from either end, and passes over hidden entries") {
  const Var x = Tensor::from<int>({2, 3, -1, 4}, {4});
  CHECK(cumprod(x, 0).value().to_vector<int>() == std::vector{2, 6, -6, -24});
  CHECK(cumprod(x, 0, {.reverse = true}).value().to_vector<int>() == std::vector{-24, -12, -4, 4});
  const Masked gappy(x, Tensor::from<bool>({true, false, true, true}, {4}));
  CHECK(cumprod(gappy, 0).zero_filled().value().to_vector<int>() == std::vector{2, 0, -2, -8});
}

}  // namespace
}  // namespace lacuna::op_table
