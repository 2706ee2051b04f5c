// The ops of the domain ai.onnx.ml that scale, impute and encode numbers, and its linear models.
#include <cmath>
#include "autodiff/src/ops/checks.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

// An attribute's numbers, whether they are floats or integers.
Var listed_in(const Node& node, std::string_view name, DType dtype) {
  const Attribute& list = node.attribute(name);
  return cast(list.reals.empty() ? Tensor::from(list.integers, Shape{list.integers.size()})
                                 : Tensor::from(list.reals, Shape{list.reals.size()}),
              dtype);
}

Var scaled_features(const Node& node) {
  const DType dtype = node[0].dtype() == DType::f64 ? DType::f64 : DType::f32;
  return cast((cast(node[0], dtype) - listed_in(node, "offset", dtype)) * listed_in(node, "scale", dtype), DType::f32);
}

Var imputed(const Node& node) {
  const Var& x = node[0];
  if (!is_floating(x.dtype()))
    return where(equal(x, node.integer("replaced_value_int64", 0)), listed_in(node, "imputed_value_int64s", x.dtype()),
                 x);
  const double gap = node.real("replaced_value_float", 0);
  return where(std::isnan(gap) ? is_nan(x) : equal(x, gap), listed_in(node, "imputed_value_floats", x.dtype()), x);
}

Var normalised_rows(const Node& node) {
  const Var x = cast(node[0], DType::f32);
  const std::string_view norm = node.text("norm", "MAX");
  const ReduceOptions options{.keep_dims = true};
  const Var length =
      norm == "MAX" ? max(x, -1, options) : (norm == "L1" ? norm1(x, -1, options) : norm2(x, -1, options));
  return x / where(equal(length, 0), 1, length);
}

Var as_rows(const Var& x) { return x.rank() == 1 ? unsqueeze(x, 0) : x; }

Var encoded(const Node& node) {
  const Var categories = listed_in(node, "cats_int64s", DType::i64);
  Var marks = equal(unsqueeze(cast(node[0], DType::i64), -1), categories);
  if (!node.flag("zeros", true))
    marks =
        detail::checked(marks, detail::Requirement::known_category, max(marks, -1), node[0], entry(categories.size()));
  return cast(marks, DType::f32);
}

Var joined_features(const Node& node) {
  const Dims widths = node.integers("inputdimensions");
  require_length(widths.size(), node.input_count(), "inputdimensions");
  std::vector<Var> parts;
  for (int input = 0; input < node.input_count(); ++input) {
    const Var rows = flatten(as_rows(cast(node[input], DType::f32)), 1);
    parts.push_back(pad(rows, {{0, widths[input] - extent(rows, 1)}}));
  }
  return concat(parts, 1);
}

// The reader has made inputs 1 and 2 of the coefficients and the intercepts.
Var linear_scores(const Node& node, std::int64_t count) {
  if (count < 1) fail("it cannot have {} outputs", count);
  return linear(as_rows(cast(node[0], DType::f32)), reshape(node[1], {count, -1}), node.optional(2));
}

std::vector<Var> classified(const Node& node) {
  const Var labels = listed_in(node, "classlabels_ints", DType::i64);
  if (node.has_input(2) && node[2].shape() != labels.shape()) node.refuse("with fewer scores than classes");
  const Var scores = linear_scores(node, labels.size());
  const std::string_view transform = node.text("post_transform", "NONE");
  return {take(labels, argmax(scores, 1)),
          transform == "NONE" ? scores : (transform == "SOFTMAX" ? softmax(scores) : sigmoid(scores))};
}

constexpr Converter pipelines_converters[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor",
     [](const Node& node) { return take(as_rows(node[0]), flatten(unsqueeze(node[1], 0)), -1); },
     {moved, setting}},
    {"ai.onnx.ml.Binarizer",
     [](const Node& node) {
       return cast(greater(cast(node[0], DType::f64), node.real("threshold", 0)), node[0].dtype());
     },
     {setting},
     "threshold"},
    {"ai.onnx.ml.FeatureVectorizer", joined_features, {term, more}, "inputdimensions"},
    {"ai.onnx.ml.Imputer",
     imputed,
     {term},
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"},
    {"ai.onnx.ml.LinearClassifier",
     classified,
     {term, weight, weight},
     "classlabels_ints multi_class post_transform=NONE|LOGISTIC|SOFTMAX"},
    {"ai.onnx.ml.LinearRegressor",
     [](const Node& node) { return linear_scores(node, node.integer("targets", 1)); },
     {term, weight, weight},
     "post_transform=NONE targets"},
    {"ai.onnx.ml.Normalizer", normalised_rows, {term}, "norm=MAX|L1|L2"},
    {"ai.onnx.ml.OneHotEncoder", encoded, {setting}, "cats_int64s zeros"},
    {"ai.onnx.ml.Scaler", scaled_features, {term}, "offset scale"},
    // A Graph has no maps, so the scores stay a matrix, with a column for each label in the model's order.
    {"ai.onnx.ml.ZipMap", [](const Node& node) { return node[0]; }, {moved}, "classlabels_int64s"},
};

}  // namespace

Family onnx_pipelines() { return pipelines_converters; }

}  // namespace lacuna::interop::importing
