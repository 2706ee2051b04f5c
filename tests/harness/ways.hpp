#pragma once

#include "lacuna/autodiff/graph.hpp"

// The ways in which one computation can run.
namespace lacuna::test {

using Computation = std::function<NamedVars(const NamedVars&)>;

/// For each feed that has any, the axes to record as `any_size`.
using FreeAxes = std::map<std::string, Dims, std::less<>>;

NamedTensors run_eagerly(const Computation& computation, const NamedTensors& feeds);
NamedTensors run_compiled(const Computation& computation, const NamedTensors& feeds);

/// A Graph with a placeholder for each feed and an output for each result.
Graph record(const Computation& computation, const NamedTensors& feeds, const FreeAxes& free_axes = {});
Graph saved_and_loaded(const Graph& graph);
/// Every output. Throws if one is not of the dtype and shape that the graph declares.
NamedTensors run_graph(const Graph& graph, const NamedTensors& feeds);

/// For each of `leaves`, the differentiable gradient of `loss`, which need not depend on any.
NamedVars gradients_of(const Var& loss, const NamedVars& leaves);

}  // namespace lacuna::test
