#pragma once

#include "lacuna/autodiff/graph.hpp"

// The ways in which one computation can run.
namespace lacuna::test {

using Computation = std::function<NamedVars(const NamedVars&)>;

/// For each feed that has any, the axes to record as `any_size`.
using FreeAxes = std::map<std::string, Dims, std::less<>>;

NamedTensors run_eagerly(const Computation& computation, const NamedTensors& feeds);

/// A computation that has been made ready to run, from feeds to results.
using Runner = std::function<NamedTensors(const NamedTensors&)>;

/// One compiled function for all runs, whose feeds have the same names.
Runner compiled(const Computation& computation);

/// A Graph with a placeholder for each feed and an output for each result.
Graph record(const Computation& computation, const NamedTensors& feeds, const FreeAxes& free_axes = {});
/// Every output. Throws if one is not of the dtype and shape that the graph declares.
NamedTensors run_graph(const Graph& graph, const NamedTensors& feeds);
/// Saves the graph. Each run loads it afresh, and so finds its cells as they were.
Runner saved(const Graph& graph);

/// For each of `leaves`, the differentiable gradient of `loss`, which need not depend on any.
NamedVars gradients_of(const Var& loss, const NamedVars& leaves);

}  // namespace lacuna::test
