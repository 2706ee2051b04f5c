#include "tests/fuzz/parsers.hpp"

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include "autodiff/src/graph/access.hpp"
#include "autodiff/src/graph/file_format.hpp"
#include "autodiff/src/ops/control/control.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/core/safetensors.hpp"
#include "lacuna/interop/csv.hpp"
#include "lacuna/interop/idx.hpp"
#include "lacuna/interop/numpy.hpp"
#include "lacuna/interop/onnx.hpp"
#include "lacuna/interop/pose.hpp"
#include "lacuna/interop/tensorflow.hpp"
#include "tests/nn/training/experiment.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

// Far below the fuzzer's memory cap, so that reaching the cap means that a limit was not checked.
constexpr interop::Limits limits{.max_bytes = 16 << 20, .max_implied_bytes = 1 << 20, .max_items = 10'000};

std::filesystem::path scratch(const char* name) {
  static const ScratchFolder folder;
  return folder / name;
}

std::filesystem::path file_of(std::string_view bytes) {
  std::ofstream(scratch("input"), std::ios::binary) << bytes;
  return scratch("input");
}

// What follows a successful read may not be refused.
template <class Body> void must_succeed(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

// Printing reads the first and last elements along every axis.
void look_at(const NamedTensors& tensors) {
  for (const auto& entry : tensors) must_succeed([&] { return fmt::format("{}", entry.second); });
}

Shape with_sizes_chosen(const Shape& shape) {
  Dims extents = shape.dims();
  std::ranges::replace(extents, any_size, 2);
  return extents;
}

// A valid graph may ask for any amount of work, so only small ones are run.
bool is_small(const ValueInfo& value) {
  double size = 1;
  for (const std::int64_t extent : value.shape.dims()) size *= extent == any_size ? 2 : std::max<double>(extent, 1);
  return size <= 20'000;
}

// The same goes for its bodies, and for the steps of its loops.
bool has_short_bodies(const detail::GraphData& graph) {
  constexpr std::int64_t most_steps = 8;
  return graph.nesting <= 3 && std::ranges::all_of(graph.instructions, [&](const detail::Instruction& instruction) {
           const detail::Attributes& attributes = instruction.attributes;
           if (attributes.is<detail::While>() && attributes.as<detail::While>().max_steps > most_steps) return false;
           if (attributes.is<detail::Scan>() && attributes.as<detail::Scan>().sequences == 0) {
             const std::int64_t steps = detail::one_number_in(attributes.as<detail::Scan>().length);
             if (steps == any_size || steps > most_steps) return false;
           }
           return std::ranges::all_of(bodies_of(attributes), [](const detail::GraphData* body) {
             const auto is_small_value = [](const detail::ValueRecord& value) {
               return is_small({{}, value.spec.dtype, value.spec.shape});
             };
             return std::ranges::all_of(body->values, is_small_value) && has_short_bodies(*body);
           });
         });
}

Tensor run_compiled(const Graph& graph, const NamedTensors& feeds, const std::string& output) {
  std::vector<Var> arguments;
  for (const auto& feed : feeds) arguments.emplace_back(feed.second);
  const auto run = [&](const std::vector<Var>& values) {
    NamedVars named;
    for (const auto& feed : feeds) named.emplace(feed.first, values[named.size()]);
    return graph(named, {output}).at(output);
  };
  return compile(run)(arguments).value();
}

// Kernels trust their shape rules, so a rule that lets a bad file through shows only when the graph runs.
void exercise(const Graph& graph) {
  must_succeed([&] { return graph.summary() + graph.to_dot(); });
  if (!std::ranges::all_of(graph.values(), is_small) || !has_short_bodies(detail::GraphAccess::data(graph))) return;
  NamedTensors feeds;
  std::vector<std::string> floating;
  for (const ValueInfo& input : graph.placeholders()) {
    feeds[input.name] = Tensor::full(with_sizes_chosen(input.shape), 1, input.dtype);
    if (is_floating(input.dtype)) floating.push_back(input.name);
  }
  for (const ValueInfo& output : graph.outputs()) {
    try {
      look_at(graph.run(feeds, {output.name}));
      if (is_floating(output.dtype) && !floating.empty()) look_at(graph.gradients(feeds, output.name, floating));
      // A plan trusts a body's shapes further still, since it works out every address from them.
      if (detail::GraphAccess::data(graph).nesting > 0) look_at({{"", run_compiled(graph, feeds, output.name)}});
    } catch (const Error& error) {
      // No reader's limit bounds a size that is found at run time.
      if (!speaks_of_memory(error.what())) throw;
    }
  }
}

// The input is the JSON alone, since a change in its length would otherwise be refused as bad safetensors. It has those
// tensors of its format's fixture that it names.
void read_graph(std::string_view structure) {
  static const std::array fixtures{load_safetensors("tests/op_table/format_1/graph.safetensors"),
                                   load_safetensors("tests/op_table/format_2/graph.safetensors")};
  const Safetensors& fixture = fixtures[structure.find("\"bodies\"") == std::string_view::npos ? 0 : 1];
  NamedTensors tensors;
  for (const auto& [name, tensor] : fixture.tensors) {
    if (structure.find('"' + name + '"') != std::string_view::npos) tensors[name] = tensor;
  }
  tensors[std::string(detail::structure_tensor)] =
      Tensor::from(std::vector<std::uint8_t>(structure.begin(), structure.end()), {structure.size()});
  save_safetensors(scratch("graph"), tensors, fixture.metadata);
  exercise(Graph::load(scratch("graph")));
}

void resume(std::string_view bytes) {
  const nn::Listener one_step{.on_step = [](nn::Training& training) { training.stop(); }};
  Experiment().fit({.epochs = 4, .listeners = {nn::early_stopping(), one_step}, .resume_from = file_of(bytes)});
}

// The length chooses the options, which leaves every byte to the table.
void read_table(std::string_view bytes) {
  interop::CsvOptions options{.categories = true, .limits = limits, .on_warning = [](const interop::CsvWarning&) {}};
  if (bytes.size() % 2 == 1) {
    options.missing = {"-200"};
    options.units = {"$", "%"};
    options.accounting = options.ragged_rows = true;
    options.keep_empty_rows = true;
  }
  const interop::Table table = interop::load_csv(file_of(bytes), options);
  must_succeed([&] { interop::fill_csv(scratch("input"), scratch("filled"), table.values.fill(7).value(), options); });
}

}  // namespace

bool speaks_of_memory(std::string_view text) { return text.find("out of memory") != std::string_view::npos; }

const std::map<std::string, Parser>& parsers() {
  using namespace interop;
  static const std::map<std::string, Parser> all{
      {"safetensors", [](std::string_view bytes) { look_at(load_safetensors(file_of(bytes)).tensors); }},
      {"graph", read_graph},
      {"checkpoint", resume},
      {"npy",
       [](std::string_view bytes) {
         look_at({{"", load_npy(file_of(bytes), limits)}});
       }},
      {"npz", [](std::string_view bytes) { look_at(load_npz(file_of(bytes), limits)); }},
      {"csv", read_table},
      {"pose",
       [](std::string_view bytes) {
         look_at({{"", load_pose(file_of(bytes), limits).points.fill(0).value()}});
       }},
      {"idx",
       [](std::string_view bytes) {
         look_at({{"", load_idx(file_of(bytes), limits)}});
       }},
      {"onnx", [](std::string_view bytes) { exercise(load_onnx(file_of(bytes), limits)); }},
      {"tensorflow", [](std::string_view bytes) { exercise(load_tensorflow(file_of(bytes), limits)); }},
  };
  return all;
}

}  // namespace lacuna::test
