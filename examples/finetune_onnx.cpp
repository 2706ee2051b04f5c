// Goes on training a model that comes as an ONNX file, and saves it as one, to be served where the first was.

#include <CLI/CLI.hpp>
#include <cmath>
#include <lacuna/interop/numpy.hpp>
#include <lacuna/interop/onnx.hpp>
#include <lacuna/interop/tensorboard.hpp>
#include <lacuna/lacuna.hpp>

using namespace lacuna;

namespace {

struct Settings {
  std::string model;
  std::string data;
  std::string output = "finetuned.onnx";
  std::string log_folder;
  std::vector<std::string> frozen;
  std::int64_t epochs = 20;
  double learning_rate = 3e-3;
  std::uint64_t seed = 0;
};

// A made-up sensor with three inputs and two readings, whose response changes as it wears.
Var sensor_readings(const Var& x, double wear) {
  const Var drift = wear * x(Slice{}, 2);
  return stack({sin(x(Slice{}, 0) + drift) + wear, tanh(x(Slice{}, 0) * x(Slice{}, 1)) * (1 - wear) + drift}, 1);
}

// A model of the sensor when it was new, and a few readings with gaps from when it is worn.
void write_samples(const Settings& settings) {
  Rng rng(settings.seed);
  nn::ParameterStore store({.seed = settings.seed});
  const nn::Scope root = store.root();
  const nn::Sequential model{nn::Linear(root / "first", 3, 32), nn::Activation::tanh,
                             nn::Linear(root / "second", 32, 32), nn::Activation::tanh,
                             nn::Linear(root / "head", 32, 2)};
  const Var plenty = normal(rng, {4096, 3});
  nn::Adam adam(store.parameters(), {.learning_rate = 5e-3});
  nn::fit(store, adam, nn::Dataset(plenty, sensor_readings(plenty, 0)),
          [&](const Var& x, const Var& y) { return nn::mse_loss(model(x), y); }, {.epochs = 10, .progress = nullptr});
  interop::save_onnx(settings.model, Graph::record([&](Recorder& recorder) {
                       recorder.output("readings", model(recorder.placeholder("inputs", DType::f32, {any_size, 3})));
                     }));

  const Var few = normal(rng, {500, 3});
  const Var readings = where(bernoulli(rng, {500, 2}, 0.8), sensor_readings(few, 0.4), NAN);
  interop::save_npz(settings.data, {{"x", few.value()}, {"y", readings.value()}});
  fmt::print("made {} and {}\n", settings.model, settings.data);
}

nn::Dataset load_samples(const std::string& path, const Graph& model) {
  if (model.placeholders().size() != 1 || model.outputs().size() != 1) {
    throw Error("the model must have one input and one output");
  }
  const NamedTensors arrays = interop::load_npz(path);
  if (!arrays.contains("x") || !arrays.contains("y")) throw Error(path + " must hold the arrays x and y");
  // NumPy's floats are f64 unless it is told otherwise, and a model's are seldom.
  const Var x = arrays.at("x");
  const Var y = arrays.at("y");
  return nn::Dataset(cast(x, model.placeholders()[0].dtype),
                     is_floating(y.dtype()) ? mask_nan(cast(y, model.outputs()[0].dtype)) : Masked(y));
}

void freeze(const Graph& model, const std::string& prefix) {
  std::vector<Parameter> chosen = model.parameters();
  std::erase_if(chosen, [&](const Parameter& parameter) { return !parameter.name().starts_with(prefix); });
  if (chosen.empty()) throw Error("no parameter's name starts with " + prefix + "; `lacuna inspect` lists them");
  for (Parameter& parameter : chosen) parameter.set_frozen(true);
}

nn::Listener tensorboard_log(const std::string& folder) {
  return {.on_epoch = [board = interop::TensorBoardWriter(folder)](nn::Training& training) {
    const nn::Epoch& epoch = training.history().back();
    for (const auto& [name, value] : epoch.training) board.add_scalar("training/" + name, value, epoch.step);
    for (const auto& [name, value] : epoch.validation) board.add_scalar("validation/" + name, value, epoch.step);
  }};
}

nn::Objective objective_of(const Graph& model) {
  return [model](const Var& x, const Masked& y) {
    return is_floating(y.dtype()) ? nn::mse_loss(model(x), y) : nn::cross_entropy(model(x), y);
  };
}

void finetune(const Settings& settings) {
  const Graph model = interop::load_onnx(settings.model);
  for (const std::string& prefix : settings.frozen) freeze(model, prefix);
  const auto [train, validation] = load_samples(settings.data, model).split(0.8, settings.seed);
  const double before = nn::evaluate(validation, objective_of(model)).at("loss");

  nn::FitOptions options{.epochs = settings.epochs, .batches = {.seed = settings.seed}, .validation = validation};
  if (!settings.log_folder.empty()) options.listeners.push_back(tensorboard_log(settings.log_folder));
  nn::ParameterStore no_other_cells;
  nn::Adam adam(model.parameters(), {.learning_rate = settings.learning_rate});
  nn::fit(no_other_cells, adam, train, objective_of(model), options);

  interop::save_onnx(settings.output, model);
  fmt::print("wrote {}\n", settings.output);
  const double after = nn::evaluate(validation, objective_of(interop::load_onnx(settings.output))).at("loss");
  fmt::print("held-out loss of the saved model: {:.4f} (before: {:.4f})\n", after, before);
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  CLI::App app("Fine-tunes an ONNX model on new samples, of which it holds out a fifth.");
  CLI::Option* model = app.add_option("MODEL", settings.model, "An ONNX file. Without one, it makes a model and data");
  model->needs(app.add_option("DATA", settings.data,
                              "An .npz file of inputs x and targets y: floats with NaN for gaps, or integer classes"));
  app.add_option("--freeze", settings.frozen, "Keep the parameters whose names start so")->allow_extra_args(false);
  app.add_option("--tensorboard", settings.log_folder, "A folder in which to log the losses");
  app.option_defaults()->always_capture_default();
  app.add_option("--output", settings.output, "The ONNX file to write");
  app.add_option("--epochs", settings.epochs, "Passes over the samples")->check(CLI::PositiveNumber);
  app.add_option("--learning-rate", settings.learning_rate, "Adam's rate")->check(CLI::PositiveNumber);
  app.add_option("--seed", settings.seed, "Seeds the held-out samples, the batches and what it makes");
  CLI11_PARSE(app, argc, argv);

  if (settings.model.empty()) {
    settings.model = std::filesystem::path(settings.output).replace_extension("before.onnx");
    settings.data = std::filesystem::path(settings.output).replace_extension("data.npz");
    write_samples(settings);
  }
  finetune(settings);
} catch (const std::exception& error) {
  fmt::print(stderr, "finetune_onnx: {}\n", error.what());
  return 1;
}
