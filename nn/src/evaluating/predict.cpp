#include "lacuna/nn/predict.hpp"

#include "core/src/fail.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::detail {

NestedValues predict_nested(const nn::Dataset& data, const std::function<NestedValues(const nn::Dataset&)>& model,
                            nn::PredictOptions options) {
  NestedValues joined;
  auto compiled = compile([&](std::vector<Masked> columns) {
    const nn::Dataset batch(std::move(columns));
    const NestedValues results = model(batch);
    for (const Var& result : results.vars) {
      if (result.rank() > 0 && result.shape()[0] == batch.size()) continue;
      fail("predict: the model gives {} for {} samples, but the first axis must count them", result.shape(),
           batch.size());
    }
    joined.nesting = results.nesting;
    return std::vector<Var>(results.vars.begin(), results.vars.end());
  });

  std::vector<std::vector<Var>> pieces;  // By result, and then by batch.
  const auto add = [&](const nn::Dataset& batch) {
    const std::vector<Var> results = compiled(batch.columns());
    pieces.resize(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) pieces[i].push_back(results[i]);
  };
  for (const nn::Dataset& batch : nn::Batches(data, {.size = options.batch_size, .shuffle = false})) add(batch);
  if (data.size() == 0) add(data);
  for (const std::vector<Var>& result : pieces) joined.vars.push_back(concat(result));
  return joined;
}

}  // namespace lacuna::detail
