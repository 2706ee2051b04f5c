// A small GPT that learns a text character by character, and then writes in its manner.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <fstream>
#include <lacuna/lacuna.hpp>
#include <set>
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
  std::vector<nn::TransformerBlock> blocks;
  nn::LayerNorm norm;

  Gpt(const nn::Scope& scope, std::int64_t symbols, const Sizes& sizes)
      : tokens(scope / "tokens", symbols, sizes.width),
        positions(scope / "positions", sizes.context, sizes.width),
        norm(scope / "norm", sizes.width, {.bias = false}) {
    for (int i = 0; i < sizes.layers; ++i) {
      blocks.push_back(nn::TransformerBlock(
          scope / "blocks" / i, sizes.width, sizes.heads,
          {.activation = nn::Activation::gelu, .norm_first = true, .causal = true, .bias = false}));
    }
    for (const Parameter& weight : scope.parameters()) {
      if (weight.shape().rank() == 2) scope.initialize(weight, nn::init::normal(0.02));
    }
  }

  // From symbols [batch, time] to the logits of each next one. The table that reads symbols also scores them.
  Var operator()(const Var& symbols) const {
    Var x = tokens(symbols) + positions(arange(extent(symbols, 1)));
    for (const nn::TransformerBlock& block : blocks) x = block(x);
    return linear(norm(x), tokens.weight);
  }

  // The same for symbols that follow those in the caches, of which each block has one.
  Var operator()(const Var& symbols, std::vector<nn::KeyValueCache>& caches) const {
    Var x = tokens(symbols) + positions(caches[0].length() + arange(extent(symbols, 1)));
    for (std::size_t i = 0; i < blocks.size(); ++i) x = blocks[i](x, caches[i]);
    return linear(norm(x), tokens.weight);
  }
};

// Cuts UTF-8 into characters, leaving out a byte-order mark and the CR of each CRLF.
std::vector<std::string_view> characters_of(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  std::vector<std::string_view> characters;
  while (!bytes.empty()) {
    std::size_t length = 1;
    while (length < bytes.size() && (bytes[length] & 0xC0) == 0x80) ++length;
    if (!bytes.starts_with("\r\n")) characters.push_back(bytes.substr(0, length));
    bytes.remove_prefix(length);
  }
  return characters;
}

struct Text {
  std::vector<std::string> alphabet;  // The characters that occur, in order.
  Var symbols;                        // For each character of the text, its place in the alphabet.

  explicit Text(const std::string& path) {
    const std::string bytes = (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
    if (bytes.find('\0') != std::string::npos) throw Error(path + " holds a zero byte; save it as UTF-8 text");
    const std::vector<std::string_view> characters = characters_of(bytes);
    const std::set<std::string_view> distinct(characters.begin(), characters.end());
    alphabet = {distinct.begin(), distinct.end()};
    std::vector<std::int64_t> places;
    places.reserve(characters.size());
    for (const std::string_view character : characters) {
      places.push_back(std::lower_bound(alphabet.begin(), alphabet.end(), character) - alphabet.begin());
    }
    symbols = Tensor::from(places, {places.size()});
  }
};

std::string continue_text(const Gpt& model, const Text& text, int context, int length, Rng rng) {
  std::vector<nn::KeyValueCache> caches;
  caches.reserve(model.blocks.size());
  for (const nn::TransformerBlock& block : model.blocks) caches.emplace_back(block.self_attn, context);
  Session next_logits([&](const Var& symbols) { return model(symbols(new_axis), caches)(Slice{}, -1); });

  Var written = text.symbols(Slice{0, 1});
  for (int cached = 0; written.size() < length;) {
    int unread = 1;
    // The model knows only so many positions. When they run out, it reads the last half of its context afresh.
    if (cached == context) {
      next_logits.reset();
      cached = 0;
      unread = (context + 1) / 2;
    }
    written = concat({written, categorical(rng, next_logits(written(Slice{-unread})))});
    cached += unread;
  }
  std::string sample;
  for (const std::int64_t symbol : written.value().to_vector<std::int64_t>()) sample += text.alphabet[symbol];
  return sample;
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
  app.add_option("text", path, "Any text file, in UTF-8")->required()->check(CLI::ExistingFile);
  app.add_option("--layers", sizes.layers, "Transformer blocks")->check(CLI::PositiveNumber);
  app.add_option("--heads", sizes.heads, "Attention heads, which divide the width")->check(CLI::PositiveNumber);
  app.add_option("--width", sizes.width, "Features of each position")->check(CLI::PositiveNumber);
  app.add_option("--context", sizes.context, "Characters that a prediction sees")->check(CLI::PositiveNumber);
  app.add_option("--batch", batch, "Passages in a step")->check(CLI::PositiveNumber);
  app.add_option("--steps", steps, "Training steps")->check(CLI::PositiveNumber);
  app.add_option("--length", length, "Characters in the sample")->check(CLI::PositiveNumber);
  app.add_option("--seed", seed, "Seeds the weights, the batches and the sample");
  app.add_option("--checkpoint", checkpoint, "Written every 500 steps and on Ctrl-C");
  app.add_flag("--resume", resume, "Go on from the checkpoint");
  CLI11_PARSE(app, argc, argv);

  const Text text(path);
  const std::int64_t held_back = text.symbols.size() / 10;
  const std::int64_t cut = text.symbols.size() - held_back;
  if (held_back <= sizes.context) {
    throw Error(fmt::format("the text needs {} characters or more", 10LL * sizes.context + 10));
  }

  nn::ParameterStore store({.seed = seed});
  const Gpt model(store.root(), std::ssize(text.alphabet), sizes);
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
