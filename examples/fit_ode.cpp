// Fits a model of predators and prey to simulated counts with gaps, by maximum likelihood, and draws the fit with its
// band. The likelihood's curvature gives the parameters' errors, and the path's Jacobian carries those to the band.

#include <CLI/CLI.hpp>
#include <lacuna/lacuna.hpp>

#include "examples/pictures/chart.hpp"

using namespace lacuna;

namespace {

constexpr DType f64 = DType::f64;
constexpr std::array names{"birth", "predation", "death", "feeding", "first hares", "first lynxes"};

// The logarithms of the hares and lynxes, [times, 2]. The parameters are logarithms too, which keeps them positive.
Var log_populations(const Var& parameters, const Var& times) {
  const Var rates = exp(parameters);
  const auto growth = [&](const Var& y, const Var& /*time*/) {
    return stack({rates(0) - rates(1) * exp(y(1)), rates(3) * exp(y(0)) - rates(2)});
  };
  return odeint(growth, parameters(Slice{4, 6}), times, {.relative_tolerance = 1e-6});
}

// A third of the counts are lost, in runs, and nobody counted lynxes from the year 8 to the year 14.
Masked simulate(const Var& parameters, const Var& times, std::uint64_t seed) {
  Rng rng(seed);
  const Var means = exp(log_populations(parameters, times));
  // A Poisson count is the number of arrivals before its mean, when the waits are exponential.
  const Var arrivals = cumsum(-log1p(-uniform(rng, {times.size(), 2, 400}, {.dtype = f64})), -1);
  const Masked counts(count_nonzero(arrivals < unsqueeze(means, -1), -1));
  const Var is_away = unsqueeze(times > 8 && times < 14, 1) && arange(2) == 1;
  return mask(hold_out(rng, counts, 0.33, {.span = 3}).kept, !is_away);
}

void draw(const std::string& file, const Var& best, const Var& covariance, const Var& times, const Masked& counts) {
  const Var fine = linspace(0, 24, 121, f64);
  const auto [path, slopes] = value_and_jacobian([&](const Var& p) { return log_populations(p, fine); }, best);
  const Var margin = 1.96 * sqrt(sum(matmul(slopes, covariance) * slopes, -1));
  std::vector<chart::Panel> panels;
  for (const int species : {0, 1}) {
    const auto curve = [&](const Var& logarithms) { return Masked(exp(logarithms(ellipsis, species))); };
    using enum chart::Mark::Kind;
    panels.push_back({species == 0 ? "hares" : "lynxes",
                      {{band, "#fbd9b5", fine, curve(path - margin), curve(path + margin)},
                       {line, "#e8590c", fine, curve(path)},
                       {dots, "#28476b", times, counts(ellipsis, species)}}});
  }
  chart::save(file, "Blue: counts, by year. Orange: the fitted mean, with its 95% band.", panels);
}

void fit(const std::string& output, std::uint64_t seed) {
  const Var truth = log(Tensor::from({0.55, 0.028, 0.8, 0.024, 33.0, 6.0}, {6}));
  const Var times = linspace(0, 20, 41, f64);
  const Masked counts = simulate(truth, times, seed);
  fmt::print("{} counts of {}\n", count(counts), counts.size());

  // Least squares on square roots, whose noise is nearly even, comes close from a rough guess.
  auto populations = compile([&](const Var& p) { return exp(log_populations(p, times)); }, {.differentiable = true});
  const auto misses = [&](const Var& p) { return sqrt(populations(p)) - sqrt(cast(counts, f64)); };
  Var best = levenberg_marquardt(misses, log(Tensor::from({0.6, 0.03, 0.7, 0.03, 25.0, 8.0}, {6})), {.tolerance = 1e-3})
                 .parameters;

  // Newton's method goes on from there to the maximum of the likelihood.
  const auto cost = [&](const Var& p) {
    return -sum(poisson_log_density(counts, exp(log_populations(p, times)))).zero_filled();
  };
  auto derivatives = compile([&](const Var& p) {
    return value_and_jacobian([&](const Var& at) { return value_and_grad(cost, at).derivative; }, p);
  });
  for (int step = 0;; ++step) {
    const auto [gradient, curvature] = derivatives(best);
    const Var move = solve(curvature, gradient);
    best -= move;
    if (norm_max(move).item() < 1e-5) break;
    if (step == 20) throw Error("Newton's method did not settle");
  }

  const Var covariance = inverse(derivatives(best).derivative);
  const Var errors = sqrt(diagonal(covariance));
  for (std::size_t i = 0; i < names.size(); ++i) {
    fmt::print("{:<13}{:>8.4f} +- {:<8.4f} (true: {:g})\n", names[i], exp(best(i)).item(),
               (exp(best(i)) * errors(i)).item(), exp(truth(i)).item());
  }
  draw(output, best, covariance, times, counts);
  fmt::print("wrote {}\nfarthest from the truth: {:.1f} standard errors\n", output,
             norm_max((best - truth) / errors).item());
}

}  // namespace

int main(int argc, char** argv) try {
  std::string output = "fit_ode.svg";
  std::uint64_t seed = 0;
  CLI::App app("Fits a model of predators and prey to simulated counts with gaps, and draws it.");
  app.add_option("--output", output, "Where to draw the fit")->capture_default_str();
  app.add_option("--seed", seed, "Seeds the counts and their gaps");
  CLI11_PARSE(app, argc, argv);
  fit(output, seed);
} catch (const std::exception& error) {
  fmt::print(stderr, "fit_ode: {}\n", error.what());
  return 1;
}
