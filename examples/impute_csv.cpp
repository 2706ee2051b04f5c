// Fills the gaps in a table. A network learns to predict each cell from the others in its row, and is scored on cells
// that it never saw. The table is written back with every other byte as it was.

#include <fmt/format.h>
#include <fmt/os.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <lacuna/interop/csv.hpp>
#include <lacuna/lacuna.hpp>

using namespace lacuna;

namespace {

struct Settings {
  std::string input;
  std::string output;
  interop::CsvOptions csv;
  std::int64_t steps = 4000;
  std::uint64_t seed = 0;
};

// From rows with gaps to whole rows. It is told which cells are known, so that a gap does not pass for a zero.
struct Imputer {
  static constexpr int width = 128;
  nn::Sequential layers;

  Imputer(const nn::Scope& scope, std::int64_t columns)
      : layers{nn::Linear(scope / 0, 2 * columns, width), nn::Activation::silu, nn::Linear(scope / 2, width, width),
               nn::Activation::silu, nn::Linear(scope / 4, width, columns)} {}

  Var operator()(const Masked& rows) const {
    return layers(concat({rows.zero_filled(), cast(rows.valid(), rows.dtype())}, 1));
  }
};

void write_sample_table(const std::string& path) {
  constexpr int days = 1000;
  Rng rng(1);
  const Var season = sin(cast(arange(days), DType::f32) * 0.0172);
  const Var cloud = uniform(rng, {days});
  const Var sun = (12 + 4 * season) * (1 - cloud);
  const Var clean =
      stack({10 + 9 * season + 0.4 * sun, sun, 100 * cloud, 50 + 40 * cloud - 8 * season, 20 * square(cloud)}, 1);
  const Var readings = round(clean * normal(rng, clean.shape(), {.mean = 1, .stddev = 0.02}), 1);
  const Tensor cells = Masked(readings, bernoulli(rng, clean.shape(), 0.9)).fill(NAN).value();

  auto file = fmt::output_file(path);
  file.print("day,temperature,sunshine,cloud,humidity,rain\n");
  for (int day = 0; day < days; ++day)
    file.print("day {},{}\n", day + 1, fmt::join(cells(day).to_vector<float>(), ","));
}

void impute(const Settings& settings) {
  const interop::Table table = interop::load_csv(settings.input, settings.csv);
  const std::int64_t columns = std::ssize(table.columns);
  fmt::print("{} rows, {} numeric columns, {} missing cells\n", table.values.shape()[0], columns,
             table.values.size() - count(table.values).item<std::int64_t>());
  for (const interop::TextColumn& column : table.text_columns) fmt::print("left as text: {:?}\n", column.name);

  Rng rng(settings.seed);
  const Masked known = mask(table.values, is_finite(table.values).zero_filled());
  const Var held_out = bernoulli(rng, known.shape(), 0.1);
  const Masked seen = mask(known, logical_not(held_out));

  nn::ParameterStore store({.seed = settings.seed});
  nn::Standardizer standardize(store.root() / "standardize", {columns});
  standardize.adapt(seen);
  const Imputer model(store.root() / "model", columns);
  nn::Adam adam(store.parameters(), {.learning_rate = 5e-3, .schedule = nn::cosine_decay(settings.steps)});
  const auto guess_hidden_cells = [&](const Masked& rows) {
    // Most rows lose a few cells and some nearly all, since real gaps often come together.
    const Var share = pow(uniform(rng, {extent(rows, 0), 1}), 4);
    const Var hidden = less(uniform(rng, shape_of(rows)), share);
    return nn::mse_loss(model(mask(rows, logical_not(hidden))), mask(rows, hidden));
  };
  nn::fit(store, adam, nn::Dataset(standardize(seen)), guess_hidden_cells,
          {.steps = settings.steps, .steps_per_epoch = 500, .batches = {.size = 256}});

  // A column with no values at all gives nothing to learn from, so a NaN leaves it empty.
  const Var estimates = where(greater(count(seen, 0), 0), standardize.inverse(model(standardize(known))), NAN);
  interop::fill_csv(settings.input, settings.output, estimates.value(), settings.csv);
  fmt::print("wrote {}\n", settings.output);

  const Masked truth = standardize(mask(known, held_out));
  const nn::Loss error = nn::mse_loss(model(standardize(seen)), truth);
  if (error.weight().item() == 0) return fmt::print("the table is too small to hold cells out\n");
  fmt::print("held-out RMSE in standard deviations, over {} cells: {:.3f} (column means: {:.3f})\n",
             error.weight().item(), std::sqrt(error.item()), std::sqrt(nn::mse_loss(zeros_like(truth), truth).item()));
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  interop::CsvOptions& csv = settings.csv;
  CLI::App app("Fills the gaps in a table, and reports the error on a tenth of its cells that are held out.");
  app.add_option("FILE", settings.input, "A CSV file. Without one, it makes up a table of weather readings");
  app.add_option("--output", settings.output, "Where to write the table; by default NAME.filled.csv, here");
  app.add_option("--steps", settings.steps, "Steps of training")->check(CLI::PositiveNumber)->capture_default_str();
  app.add_option("--seed", settings.seed, "Seeds the weights and the choice of held-out cells");
  app.add_option("--missing", csv.missing, "A value that marks a gap, as in --missing=-200")->allow_extra_args(false);
  app.add_option("--text-columns", csv.text_columns, "A column to leave as text")->allow_extra_args(false);
  app.add_option("--units", csv.units, "A symbol to drop from numbers, such as %")->allow_extra_args(false);
  app.add_flag("--accounting", csv.accounting, "Read (5) and 5- as -5");
  app.add_option("--separator", csv.separator, "The character between cells");
  app.add_option("--decimal", csv.decimal, "The decimal mark: a point or a comma");
  app.add_option("--header-line", csv.header_line, "The line of the column names, or 0 for none");
  app.add_option("--first-line", csv.first_line, "The first line of data");
  app.add_option("--last-line", csv.last_line, "The last line of data");
  app.add_option("--keep-empty-rows", csv.keep_empty_rows, "Whether an empty row is a row of gaps: true or false");
  app.add_flag("--ragged-rows", csv.ragged_rows, "Let rows differ in length");
  CLI11_PARSE(app, argc, argv);

  if (settings.output.empty()) {
    settings.output =
        (settings.input.empty() ? "weather" : std::filesystem::path(settings.input).stem().string()) + ".filled.csv";
  }
  if (settings.input.empty()) write_sample_table(settings.input = settings.output);
  impute(settings);
} catch (const std::exception& error) {
  fmt::print(stderr, "impute_csv: {}\n", error.what());
  return 1;
}
