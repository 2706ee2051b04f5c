// Teaches a pretrained image model new classes. It keeps the model's body, puts a new head on it, trains on images of
// which only some have a label, and saves one ONNX file that goes from pixels to scores.

#include <CLI/CLI.hpp>
#include <lacuna/interop/numpy.hpp>
#include <lacuna/interop/onnx.hpp>
#include <lacuna/lacuna.hpp>

using namespace lacuna;

namespace {

struct Settings {
  std::filesystem::path model;
  std::filesystem::path data;
  std::filesystem::path output = "transferred.onnx";
  std::string features;
  std::int64_t size = 224;
  std::vector<float> mean{0.485, 0.456, 0.406};
  std::vector<float> deviation{0.229, 0.224, 0.225};
  std::int64_t epochs = 40;
  std::int64_t tuning_epochs = 0;
  double tuning_rate = 2e-5;
  std::uint64_t seed = 0;
};

// A hub's repository has its ONNX file in one of two places.
std::filesystem::path model_file(const std::filesystem::path& path) {
  if (!is_directory(path)) return path;
  for (const std::filesystem::path& file : {path / "model.onnx", path / "onnx/model.onnx"}) {
    if (exists(file)) return file;
  }
  throw Error(path.string() + " holds neither model.onnx nor onnx/model.onnx");
}

// What the old head reads: the last value with a row for each image that is not yet in the shape of the scores.
std::string features_of(const Graph& model) {
  std::string name;
  for (const ValueInfo& value : model.values()) {
    const bool has_rows = value.shape.rank() >= 2 && value.shape.dims()[0] == any_size;
    if (has_rows && is_floating(value.dtype) && value.shape != model.outputs()[0].shape) name = value.name;
  }
  return name;
}

// A pretrained model without its head, from bytes [batch, height, width, channels] to features [batch, count].
class Body {
 public:
  explicit Body(const Settings& settings)
      : model_(interop::load_onnx(model_file(settings.model))),
        mean_(Tensor::from(settings.mean, {settings.mean.size(), 1, 1})),
        deviation_(Tensor::from(settings.deviation, {settings.deviation.size(), 1, 1})) {
    const std::vector<ValueInfo> inputs = model_.placeholders();
    if (inputs.size() != 1 || inputs[0].shape.rank() != 4 || inputs[0].shape.dims()[0] != any_size) {
      throw Error("the model must have one input [batch, channels, height, width], for a batch of any size");
    }
    input_ = inputs[0].name;
    features_ = settings.features.empty() ? features_of(model_) : settings.features;
    for (const int axis : {2, 3}) {
      const std::int64_t fixed = inputs[0].shape.dims()[axis];
      size_.push_back(fixed == any_size ? settings.size : fixed);
    }
  }

  Var operator()(const Var& images) const {
    const Var pixels = permute(cast(images, DType::f32), {0, 3, 1, 2}) / 255;
    const Var resized = resize(pixels, size_, {.interpolation = Interpolation::linear, .antialias = true});
    // This also spreads grey over the three colours.
    const Var features = model_({{input_, (resized - mean_) / deviation_}}, {features_}).at(features_);
    return features.rank() > 2 ? mean(flatten(features, 2), 2) : features;
  }

  const std::string& features() const { return features_; }
  std::vector<Parameter> parameters() const { return model_.parameters(); }

 private:
  Graph model_;
  Var mean_, deviation_;
  std::string input_, features_;
  Dims size_;
};

nn::Dataset load_samples(const std::filesystem::path& path) {
  const NamedTensors arrays = interop::load_npz(path);
  if (!arrays.contains("x") || !arrays.contains("y")) throw Error(path.string() + " must hold the arrays x and y");
  const Var x = arrays.at("x");
  const Var y = cast(arrays.at("y"), DType::f64);
  if (x.dtype() != DType::u8 || (x.rank() != 3 && x.rank() != 4) || y.rank() != 1) {
    throw Error("x must be uint8 [images, height, width] or [images, height, width, channels], and y [images]");
  }
  // Neither a NaN nor a negative number passes this test.
  return nn::Dataset(x.rank() == 3 ? unsqueeze(x, -1) : x, cast(Masked(y, greater_equal(y, 0)), DType::i64));
}

// A body that does not change need see each image only once.
nn::Dataset with_features(const nn::Dataset& samples, const Body& body) {
  const NoGrad untracked;
  std::vector<Var> features;
  for (const nn::Dataset& batch : nn::Batches(samples, {.size = 16, .shuffle = false})) {
    features.push_back(body(batch.plain(0)));
  }
  return nn::Dataset(concat(features), samples.masked(1));
}

template <class Model> nn::Objective classifying(const Model& model) {
  return [model](const Var& x, const Masked& labels) {
    const Var scores = model(x);
    return nn::Outcome{nn::cross_entropy(scores, labels), {{"accuracy", nn::accuracy(scores, labels)}}};
  };
}

void transfer(const Settings& settings) {
  const Body body(settings);
  const nn::Dataset samples = load_samples(settings.data);
  const auto labelled = count(samples.masked(1)).item<std::int64_t>();
  if (labelled == 0) throw Error("no image has a label");
  const std::int64_t classes = max(samples.masked(1)).item<std::int64_t>() + 1;
  fmt::print("{} images, of which {} have one of {} labels\n", samples.size(), labelled, classes);
  const auto [train, held_out] = samples.split(0.8, settings.seed);

  const nn::Dataset features = with_features(train, body);
  const std::int64_t width = features.plain(0).shape()[1];
  fmt::print("the body ends at \"{}\", with {} features\n", body.features(), width);
  nn::ParameterStore store({.seed = settings.seed});
  const nn::Linear head(store.root() / "new_head", width, classes);
  nn::AdamW for_head(store.parameters(), {.learning_rate = 1e-2});
  nn::fit(store, for_head, features, classifying(head),
          {.epochs = settings.epochs, .batches = {.seed = settings.seed}, .progress = nullptr});

  const auto model = [&](const Var& images) { return head(body(images)); };
  if (settings.tuning_epochs > 0) {
    // The head goes first, since the gradients of a random one would spoil the body.
    std::vector<Parameter> all = body.parameters();
    all.insert(all.end(), {head.weight, *head.bias});
    nn::AdamW for_all(all, {.learning_rate = settings.tuning_rate});
    nn::fit(store, for_all, train, classifying(model),
            {.epochs = settings.tuning_epochs, .batches = {.size = 16, .seed = settings.seed}});
  }

  const Shape images{any_size, any_size, any_size, train.plain(0).shape()[3]};
  interop::save_onnx(settings.output, Graph::record([&](Recorder& recorder) {
                       recorder.output("scores", model(recorder.placeholder("images", DType::u8, images)));
                     }));
  const nn::Metrics saved =
      nn::evaluate(held_out, classifying(interop::load_onnx(settings.output)), {.batch_size = 16});
  fmt::print("held-out accuracy of {}: {:.1f}%\n", settings.output.string(), 100 * saved.at("accuracy"));
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  CLI::App app("Gives a pretrained image model a new head and trains it. A fifth of the images are held out.");
  app.add_option("MODEL", settings.model, "An ONNX file, or a model hub's folder that holds one")->required();
  app.add_option("DATA", settings.data, "An .npz file of uint8 images x and classes y, with -1 or NaN for a gap")
      ->required();
  app.add_option("--features", settings.features, "The value at which the body ends; `lacuna inspect` lists them");
  app.option_defaults()->always_capture_default();
  app.add_option("--output", settings.output, "The ONNX file to write");
  app.add_option("--size", settings.size, "The height and width that the body gets, unless it fixes them")
      ->check(CLI::PositiveNumber);
  app.add_option("--mean", settings.mean,
                 "What the model expects to be taken from each channel, of pixels from 0 to 1");
  app.add_option("--deviation", settings.deviation, "What each channel is then divided by");
  app.add_option("--epochs", settings.epochs, "Passes that train the head alone")->check(CLI::PositiveNumber);
  app.add_option("--tuning-epochs", settings.tuning_epochs, "Further passes that train the body too")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--tuning-rate", settings.tuning_rate, "Their learning rate")->check(CLI::PositiveNumber);
  app.add_option("--seed", settings.seed, "Seeds the held-out images, the head and the batches");
  CLI11_PARSE(app, argc, argv);
  transfer(settings);
} catch (const std::exception& error) {
  fmt::print(stderr, "transfer_learn: {}\n", error.what());
  return 1;
}
