// A small GPT that learns a text byte by byte, and then writes in its manner.
#include <CLI/CLI.hpp>
#include <fstream>
#include <lacuna/lacuna.hpp>
#include <sstream>

using namespace lacuna;

namespace {

struct Sizes {
  int layers = 4;
  int heads = 4;
  int width = 128;
  int context = 64;
};

struct Gpt {
  nn::Embedding tokens, positions;
  nn::Sequential blocks;
  nn::LayerNorm norm;

  Gpt(const nn::Scope& scope, std::int64_t symbols, const Sizes& sizes)
      : tokens(scope / "tokens", symbols, sizes.width),
        positions(scope / "positions", sizes.context, sizes.width),
        norm(scope / "norm", sizes.width, {.bias = false}) {
    for (int i = 0; i < sizes.layers; ++i) {
      blocks.layers.emplace_back(nn::TransformerBlock(
          scope / "blocks" / i, sizes.width, sizes.heads,
          {.activation = nn::Activation::gelu, .norm_first = true, .causal = true, .bias = false}));
    }
    for (const Parameter& weight : scope.parameters()) {
      if (weight.shape().rank() == 2) scope.initialize(weight, nn::init::normal(0.02));
    }
  }

  // From symbols [batch, time] to the logits of each next one. The table that reads symbols also scores them.
  Var operator()(const Var& symbols) const {
    return linear(norm(blocks(tokens(symbols) + positions(arange(extent(symbols, 1))))), tokens.weight);
  }
};

struct Text {
  Var alphabet;  // The bytes that occur.
  Var symbols;   // For each byte of the text, its place in the alphabet.

  explicit Text(const std::string& path) {
    const std::string contents = (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
    const Var bytes = Tensor::borrow({reinterpret_cast<const std::uint8_t*>(contents.data()), {contents.size()}});
    const Var occurs = scatter(zeros({256}, DType::i64), bytes, ones({1}, DType::i64), 0);
    alphabet = flatten(nonzero(occurs));
    symbols = take(cumsum(occurs, 0) - 1, bytes);
  }
};

std::string continue_text(const Gpt& model, const Text& text, int context, int length, Rng rng) {
  const NoGrad untracked;
  Var written = text.symbols(Slice{0, 1});
  while (written.size() < length) {
    const Var logits = model(written(new_axis, Slice{-context}));
    written = concat({written, categorical(rng, logits(Slice{}, -1))});
  }
  const std::vector<std::uint8_t> bytes = take(text.alphabet, written).value().to_vector<std::uint8_t>();
  return {bytes.begin(), bytes.end()};
}

}  // namespace

int main(int argc, char** argv) try {
  std::string path;
  std::string checkpoint = "char_model.safetensors";
  Sizes sizes;
  std::uint64_t seed = 0;
  int batch = 12;
  int steps = 2000;
  int length = 400;
  bool resume = false;
  CLI::App app("Trains a transformer on the first nine tenths of a text, and writes a sample.");
  app.option_defaults()->always_capture_default();
  app.add_option("text", path, "Any text file")->required()->check(CLI::ExistingFile);
  app.add_option("--layers", sizes.layers, "Transformer blocks")->check(CLI::PositiveNumber);
  app.add_option("--heads", sizes.heads, "Attention heads, which divide the width")->check(CLI::PositiveNumber);
  app.add_option("--width", sizes.width, "Features of each position")->check(CLI::PositiveNumber);
  app.add_option("--context", sizes.context, "Bytes that a prediction sees")->check(CLI::PositiveNumber);
  app.add_option("--batch", batch, "Passages in a step")->check(CLI::PositiveNumber);
  app.add_option("--steps", steps, "Training steps")->check(CLI::PositiveNumber);
  app.add_option("--length", length, "Bytes in the sample")->check(CLI::PositiveNumber);
  app.add_option("--seed", seed, "Seeds the weights, the batches and the sample");
  app.add_option("--checkpoint", checkpoint, "Written every 500 steps and on Ctrl-C");
  app.add_flag("--resume", resume, "Go on from the checkpoint");
  CLI11_PARSE(app, argc, argv);

  const Text text(path);
  const std::int64_t held_back = text.symbols.size() / 10;
  const std::int64_t cut = text.symbols.size() - held_back;
  if (held_back <= sizes.context)
    throw Error(fmt::format("the text needs {} bytes or more", 10LL * sizes.context + 10));

  nn::ParameterStore store({.seed = seed});
  const Gpt model(store.root(), text.alphabet.size(), sizes);
  nn::ParameterGroup matrices{.parameters = {}, .weight_decay = 0.1};
  nn::ParameterGroup gains{.parameters = {}, .weight_decay = 0};
  for (const Parameter& weight : store.parameters()) {
    (weight.shape().rank() == 2 ? matrices : gains).parameters.push_back(weight);
  }
  nn::AdamW optimizer({matrices, gains},
                      {.learning_rate = 0.003,
                       .beta2 = 0.99,
                       .schedule = nn::warm_up(steps / 20, nn::cosine_decay(steps - steps / 20, 0.1)),
                       .clip = {.norm = 1}});

  // A sample is the place where a passage starts, so the overlapping passages are never stored.
  const auto loss = [&](const Var& starts) {
    const Var places = unsqueeze(starts, 1) + arange(sizes.context);
    return nn::cross_entropy(model(take(text.symbols, places)), take(text.symbols, places + 1));
  };
  const nn::History history =
      nn::fit(store, optimizer, nn::Dataset(arange(cut - sizes.context)), loss,
              {.steps = steps,
               .steps_per_epoch = 500,
               .batches = {.size = batch, .seed = seed},
               .validation = nn::Dataset(arange(cut, cut + held_back - sizes.context, sizes.context)),
               .listeners = {nn::checkpoints(checkpoint)},
               .resume_from = resume ? checkpoint : "",
               .catch_interrupts = true});

  fmt::print("{}\n\n", continue_text(model, text, sizes.context, length, Rng(seed)));
  fmt::print("validation loss: {:.4f}\n", history.back().validation.at("loss"));
} catch (const Error& error) {
  fmt::print(stderr, "char_model: {}\n", error.what());
  return 1;
}
