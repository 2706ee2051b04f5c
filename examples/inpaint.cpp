// Learns to fill in missing pixels from images that all have half of theirs missing.
#include <CLI/CLI.hpp>
#include <cmath>
#include <lacuna/interop/idx.hpp>
#include <lacuna/interop/png.hpp>
#include <lacuna/lacuna.hpp>

using namespace lacuna;

namespace {

struct Inpainter {
  nn::Sequential layers;

  explicit Inpainter(const nn::Scope& scope)
      : layers{nn::Conv2d(scope / 0, 3, 16, 5, {.padding = 2}), nn::Activation::relu,
               nn::Conv2d(scope / 2, 16, 16, 3, {.padding = 1}), nn::Activation::relu,
               nn::Conv2d(scope / 4, 16, 1, 3, {.padding = 1})} {}

  // A first guess is the mean of a pixel's valid neighbours, and the layers correct it.
  Var operator()(const Masked& images) const {
    const Var guess = avg_pool2d(images, 3, {.stride = 1, .padding = 1, .valid_where = ValidWhere::any}).zero_filled();
    return guess + layers(concat({guess, images.zero_filled(), cast(images.valid(), DType::f32)}, 1));
  }
};

Var load_images(const std::filesystem::path& path) {
  return unsqueeze(cast(interop::load_idx(path), DType::f32), 1) / 255;
}

Var lose_half(const Var& images, Rng rng) { return where(bernoulli(rng, images.shape(), 0.5), NAN, images); }

// Three rows of images [n, 1, height, width]: the damaged, with their gaps in blue, the restored and the true.
Tensor draw(const Masked& damaged, const Var& restored, const Var& truth) {
  const Var blue = Tensor::from<float>({0.1, 0.25, 0.55}, {3, 1, 1});
  const Var gaps = where(damaged.valid(), damaged.zero_filled(), blue);
  const Var rows = stack({gaps, broadcast_to(restored, gaps.shape()), broadcast_to(truth, gaps.shape())});
  const Var tiles = pad(upsample2d(rows, 3), {{2, 2}, {2, 2}}, 1);
  return flatten(flatten(permute(tiles, {0, 3, 1, 4, 2}), 2, 3), 0, 1).value();
}

}  // namespace

int main(int argc, char** argv) try {
  std::filesystem::path folder = "/usr/share/datasets/fashion-mnist";
  std::string output = "inpaint.png";
  std::string checkpoint = "inpaint.safetensors";
  std::uint64_t seed = 0;
  int steps = 600;
  bool resume = false;
  CLI::App app("Fills in the missing half of Fashion-MNIST's pixels, having seen no whole image.");
  app.option_defaults()->always_capture_default();
  app.add_option("--data", folder, "The folder of Fashion-MNIST's files")->check(CLI::ExistingDirectory);
  app.add_option("--output", output, "The PNG of damaged, restored and true images");
  app.add_option("--steps", steps, "Training steps")->check(CLI::PositiveNumber);
  app.add_option("--seed", seed, "Seeds the damage, the weights and the batches");
  app.add_option("--checkpoint", checkpoint, "Written at the end and on Ctrl-C");
  app.add_flag("--resume", resume, "Go on from the checkpoint");
  CLI11_PARSE(app, argc, argv);

  const Rng damage(seed);
  const Masked train = mask_nan(lose_half(load_images(folder / "train-images-idx3-ubyte.gz"), damage.derive("train")));
  const Var truth = load_images(folder / "t10k-images-idx3-ubyte.gz");
  const Masked test = mask_nan(lose_half(truth, damage.derive("test")));

  nn::ParameterStore store({.seed = seed});
  const Inpainter model(store.root());
  Rng rng = store.root().rng("held_out");
  nn::Adam adam(store.parameters(), {.learning_rate = 0.01, .schedule = nn::cosine_decay(steps)});

  // The lost pixels can teach nothing, so each step hides some of the others and predicts those.
  const auto loss = [&](const Masked& images) {
    const Var held_out = bernoulli(rng, images.shape(), 0.2);
    return nn::mse_loss(model(mask(images, logical_not(held_out))), mask(images, held_out));
  };
  nn::fit(store, adam, nn::Dataset(train), loss,
          {.steps = steps,
           .steps_per_epoch = 100,
           .batches = {.size = 32, .seed = seed},
           .listeners = {nn::checkpoints(checkpoint, {.every_epochs = 0})},
           .resume_from = resume ? checkpoint : "",
           .catch_interrupts = true});

  const Var pixel_means = mean(train, 0).zero_filled();
  const nn::Metrics errors = nn::evaluate(nn::Dataset(test, truth), [&](const Masked& images, const Var& whole) {
    const Masked lost(whole, logical_not(images.valid()));
    const nn::Loss baseline = nn::mse_loss(broadcast_to(pixel_means, whole.shape()), lost);
    return nn::Outcome{nn::mse_loss(model(images), lost), {{"baseline", baseline}}};
  });

  const Slice shown{0, 12};
  interop::save_png(output, draw(test(shown), test(shown).fill(model(test(shown))), truth(shown)));
  fmt::print("wrote {}\n", output);
  fmt::print("hidden-pixel RMSE: {:.4f} (per-pixel mean: {:.4f})\n", std::sqrt(errors.at("loss")),
             std::sqrt(errors.at("baseline")));
} catch (const Error& error) {
  fmt::print(stderr, "inpaint: {}\n", error.what());
  return 1;
}
