// A small convolutional network that tells ten kinds of clothing apart.
#include <CLI/CLI.hpp>
#include <lacuna/interop/idx.hpp>
#include <lacuna/lacuna.hpp>

using namespace lacuna;

namespace {

// Halves the height and the width. Pooling first leaves the norm and the activation a quarter of the work.
nn::Sequential stage(const nn::Scope& scope, int in, int out) {
  return {nn::Conv2d(scope / "conv", in, out, 3, {.padding = 1, .bias = false}), nn::MaxPool2d(2),
          nn::BatchNorm(scope / "norm", out), nn::Activation::relu};
}

nn::Sequential network(const nn::Scope& scope) {
  return {[](const Var& bytes) { return unsqueeze(cast(bytes, DType::f32), 1) / 255; },
          stage(scope / "first", 1, 16),
          stage(scope / "second", 16, 32),
          [](const Var& maps) { return flatten(maps, 1); },
          nn::Linear(scope / "hidden", 32 * 7 * 7, 128, {.bias = false}),
          nn::BatchNorm(scope / "norm", 128),
          nn::Activation::relu,
          nn::Dropout(scope / "dropout", 0.2),
          nn::Linear(scope / "logits", 128, 10)};
}

nn::Dataset load(const std::filesystem::path& folder, const std::string& part) {
  return nn::Dataset(interop::load_idx(folder / (part + "-images-idx3-ubyte.gz")),
                     interop::load_idx(folder / (part + "-labels-idx1-ubyte.gz")));
}

}  // namespace

int main(int argc, char** argv) try {
  std::filesystem::path folder = "/usr/share/datasets/fashion-mnist";
  std::string checkpoint = "classify.safetensors";
  std::uint64_t seed = 0;
  int epochs = 4;
  bool resume = false;
  CLI::App app("Trains a convolutional network on Fashion-MNIST.");
  app.option_defaults()->always_capture_default();
  app.add_option("--data", folder, "The folder of Fashion-MNIST's files")->check(CLI::ExistingDirectory);
  app.add_option("--epochs", epochs, "Passes over the training images")->check(CLI::PositiveNumber);
  app.add_option("--seed", seed, "Seeds the weights, the dropout and the batches");
  app.add_option("--checkpoint", checkpoint, "Written after each epoch and on Ctrl-C");
  app.add_flag("--resume", resume, "Go on from the checkpoint");
  CLI11_PARSE(app, argc, argv);

  const auto [train, validation] = load(folder, "train").split(0.95, seed);
  const nn::Dataset test = load(folder, "t10k");
  const nn::BatchOptions batches{.size = 64, .seed = seed};
  const std::int64_t steps = epochs * nn::Batches(train, batches).count();

  nn::ParameterStore store({.seed = seed});
  const nn::Sequential model = network(store.root());
  nn::AdamW optimizer(store.parameters(),
                      {.learning_rate = 0.004, .weight_decay = 0.05, .schedule = nn::cosine_decay(steps)});

  const auto score = [&](const Var& images, const Var& labels, nn::Mode mode) {
    const Var logits = model(images, mode);
    return nn::Outcome{nn::cross_entropy(logits, labels), {{"accuracy", nn::accuracy(logits, labels)}}};
  };
  nn::fit(store, optimizer, train, score,
          {.epochs = epochs,
           .batches = batches,
           .validation = validation,
           .listeners = {nn::checkpoints(checkpoint)},
           .resume_from = resume ? checkpoint : "",
           .catch_interrupts = true});

  fmt::print("test accuracy: {:.2f}%\n", 100 * nn::evaluate(test, score).at("accuracy"));
} catch (const Error& error) {
  fmt::print(stderr, "classify: {}\n", error.what());
  return 1;
}
