// Writes what check_readers.py gives to other systems' readers, with what they should find.
#include <doctest/doctest.h>

#include <cstdlib>

#include "lacuna/interop/onnx.hpp"
#include "lacuna/interop/tensorboard.hpp"
#include "lacuna/lacuna.hpp"
#include "tests/harness/ways.hpp"
#include "tests/interop/export/cases.hpp"
#include "tests/nn/serving/streamed_models.hpp"

namespace lacuna::test {
namespace {

// STEM.onnx, and STEM.safetensors with "RUN/feed/NAME" and "RUN/result/NAME".
void write_model(const ExportCase& each, const std::string& stem) {
  if (!save_if_expressible(stem + ".onnx", each.graph)) return;
  NamedTensors tensors;
  for (std::size_t run = 0; run < each.feeds.size(); ++run) {
    for (const auto& [name, feed] : each.feeds[run]) tensors[fmt::format("{}/feed/{}", run, name)] = feed;
    for (const auto& [name, result] : run_graph(each.graph, each.feeds[run])) {
      tensors[fmt::format("{}/result/{}", run, name)] = result;
    }
  }
  save_safetensors(stem + ".safetensors", tensors,
                   {{"name", each.name}, {"compare", each.draws() && !each.has_fixed_results ? "types" : "values"}});
}

// The same two files with a run for each frame, whose results come from the whole sequence. The reader carries the
// state.
void write_stream(const StreamedModel& model, const std::string& stem) {
  interop::save_onnx(stem + ".onnx", model.recorded(), {.state = true});
  const Masked x = sequence_with_gaps();
  const Masked y = model.whole(x);
  NamedTensors tensors;
  for (std::int64_t run = 0; run < x.shape()[1]; ++run) {
    for (const auto& [name, whole] : {std::pair{"feed/x", x}, std::pair{"result/y", y}}) {
      tensors[fmt::format("{}/{}", run, name)] = steps_of(whole, run).fill(NAN).value();
      tensors[fmt::format("{}/{}.valid", run, name)] = steps_of(whole, run).valid().value();
    }
  }
  save_safetensors(stem + ".safetensors", tensors, {{"name", "streamed " + model.name}, {"compare", "values"}});
}

// One training run, logged both for TensorBoard and as history.csv.
void write_log(const std::filesystem::path& folder) {
  nn::ParameterStore store;
  const nn::Linear model(store.root(), 2, 1);
  nn::Adam adam(store.parameters(), {.learning_rate = 0.1});
  Rng rng(0);
  const Var x = normal(rng, {32, 2});
  const interop::TensorBoardWriter board(folder / "run");
  const nn::Listener log{.on_epoch = [board](nn::Training& training) {
    for (const auto& [name, value] : training.history().back().training) {
      board.add_scalar("Übung/" + name, value, training.step());
    }
  }};
  nn::fit(store, adam, nn::Dataset(x, sum(x, 1, {.keep_dims = true})),
          [&](const Var& inputs, const Var& targets) { return nn::mse_loss(model(inputs), targets); },
          {.epochs = 5,
           .batches = {.size = 8},
           .listeners = {log, nn::csv_log(folder / "history.csv")},
           .progress = nullptr});
}

TEST_CASE("files for other readers" * doctest::skip()) {
  const char* folder = std::getenv("LACUNA_EXPORTS");
  REQUIRE_MESSAGE(folder != nullptr, "LACUNA_EXPORTS names the folder to write to");
  int number = 0;
  for_each_export_case([&](const ExportCase& each) {
    INFO(each.name);
    CHECK_NOTHROW(write_model(each, fmt::format("{}/{}", folder, ++number)));
  });
  for (const StreamedModel& model : streamed_models()) write_stream(model, fmt::format("{}/{}", folder, ++number));
  write_log(folder);
}

}  // namespace
}  // namespace lacuna::test
