// For each format, a Graph file that uses every op that could be saved when the format began. Every later version must
// load it and give its stored results, so it is never written again. A new format gets its own from the writer below.
#include <doctest/doctest.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <list>

#include "autodiff/src/graph/file_format.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/core/safetensors.hpp"
#include "tests/harness/comparison.hpp"
#include "tests/op_table/checks.hpp"
#include "tests/op_table/op_log.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::op_table {
namespace {

std::filesystem::path folder_of(int format) { return fmt::format("tests/op_table/format_{}", format); }

/// The assignments and checks, which `Graph::run` leaves out.
void run_effects(const Graph& graph, const NamedTensors& feeds) { graph(NamedVars(feeds.begin(), feeds.end()), {}); }

void check_stored_results(const std::filesystem::path& folder) {
  const Graph graph = Graph::load(folder / "graph.safetensors");
  const NamedTensors feeds = load_safetensors(folder / "feeds.safetensors").tensors;
  const NamedTensors results = test::run_graph(graph, feeds);
  const NamedTensors expected = load_safetensors(folder / "results.safetensors").tensors;
  CHECK(results.size() == expected.size());
  CHECK_NOTHROW(test::require_close(results, expected, rounding_tolerance(DType::f64)));
  CHECK(graph.parameter("weight").is_frozen());

  run_effects(graph, feeds);
  const std::vector<State> states = graph.states();
  const auto total = std::ranges::find(states, "total", &State::name);
  REQUIRE(total != states.end());
  CHECK_NOTHROW(test::require_close(total->value(), expected.at("new_total"), 0));
}

// The list is of the ops that could be saved when the file was written, so an op that is added later is not in it.
void check_ops_run(const std::filesystem::path& folder) {
  std::ifstream list(folder.string() + "_ops.txt");
  const std::set<std::string> listed{std::istream_iterator<std::string>(list), {}};
  const Graph graph = Graph::load(folder / "graph.safetensors");
  const NamedTensors feeds = load_safetensors(folder / "feeds.safetensors").tensors;
  OpLog log;
  test::run_graph(graph, feeds);
  run_effects(graph, feeds);
  for (const std::string& name : listed) CHECK_MESSAGE(log.names.contains(name), "left out: ", name);
  CHECK(log.names.size() == listed.size());
}

TEST_CASE("each format's file runs every op that the format began with, and gives its stored results") {
  for (int format = 1; format <= detail::graph_file.version; ++format) {
    CAPTURE(format);
    CHECK(detail::graph_file.require(load_safetensors(folder_of(format) / "graph.safetensors").metadata) == format);
    check_stored_results(folder_of(format));
    check_ops_run(folder_of(format));
  }
}

TEST_CASE("a file of format 1 is whole when it is saved in the present one") {
  const test::ScratchFolder scratch;
  std::filesystem::copy(folder_of(1), scratch.path());
  Graph::load(scratch / "graph.safetensors").save(scratch / "graph.safetensors");
  CHECK(Graph::load(scratch / "graph.safetensors").summary() ==
        Graph::load(folder_of(1) / "graph.safetensors").summary());
  check_stored_results(scratch.path());
}

/// A row with its derivatives up to some order, as a part of the file.
struct Part {
  const Trial* trial;
  int order;
  std::size_t size;
  std::set<std::string_view> ops;
};

/// Small parts that reach every op between them.
std::vector<Part> choose_parts(std::list<Trial>& trials) {
  std::vector<Part> parts;
  for (const Row& row : all_rows()) {
    for_each_hiding(row, Masks::one_pattern, [&](const Hiding& hiding) {
      const Trial& trial = trials.emplace_back(row, Setting{hiding});
      for (int order = 0; order <= row.options.derivatives; ++order) {
        const Graph graph = test::record(trial.computation(order), trial.feeds, trial.free_axes);
        OpLog log;
        test::run_graph(graph, trial.feeds);
        run_effects(graph, trial.feeds);
        if (log.can_be_saved) parts.push_back({&trial, order, graph.values().size(), log.names});
      }
    });
  }
  std::ranges::stable_sort(parts, {}, &Part::size);

  std::vector<Part> chosen;
  std::set<std::string_view> reached;
  for (const Part& part : parts) {
    if (!std::ranges::includes(reached, part.ops)) chosen.push_back(part);
    reached.insert(part.ops.begin(), part.ops.end());
  }
  return chosen;
}

std::string prefix_of(const Part& part, const std::vector<Part>& parts) {
  return std::to_string(&part - parts.data()) + ".";
}

TEST_CASE("write a file that uses every op" * doctest::skip()) {
  std::list<Trial> trials;
  const std::vector<Part> parts = choose_parts(trials);
  NamedTensors feeds;
  test::FreeAxes free_axes;
  for (const Part& part : parts) {
    for (const auto& [name, feed] : part.trial->feeds) {
      const int first_use = name.ends_with("_direction") ? 2 : name.ends_with("_cotangent") ? 1 : 0;
      if (first_use <= part.order) feeds[prefix_of(part, parts) + name] = feed;
    }
    for (const auto& [name, axes] : part.trial->free_axes) free_axes[prefix_of(part, parts) + name] = axes;
  }

  Parameter weight("weight", Tensor::from({1.5, -2.0}, {2}));
  weight.set_frozen(true);
  State total("total", Tensor::zeros({2}, DType::f64));
  const auto whole = [&](const NamedVars& values) {
    total.assign(total + weight);
    NamedVars results{{"new_total", Var(total)}};
    for (const Part& part : parts) {
      const std::string prefix = prefix_of(part, parts);
      NamedVars own;
      for (const auto& [name, value] : values) {
        if (name.starts_with(prefix)) own[name.substr(prefix.size())] = value;
      }
      for (const auto& [name, result] : part.trial->computation(part.order)(own)) results[prefix + name] = result;
    }
    return results;
  };

  const Graph graph = test::record(whole, feeds, free_axes);
  const std::filesystem::path folder = folder_of(detail::graph_file.version);
  REQUIRE_MESSAGE(std::filesystem::create_directory(folder), "the files of a released format must not change");
  graph.save(folder / "graph.safetensors");
  save_safetensors(folder / "feeds.safetensors", feeds);
  save_safetensors(folder / "results.safetensors", test::run_graph(graph, feeds));
  std::set<std::string_view> ops;
  for (const Part& part : parts) ops.insert(part.ops.begin(), part.ops.end());
  std::ofstream list(folder.string() + "_ops.txt");
  for (const std::string_view name : ops) list << name << '\n';
}

}  // namespace
}  // namespace lacuna::op_table
