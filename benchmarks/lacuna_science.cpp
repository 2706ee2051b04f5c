// Lacuna's contestant for the workloads that science_jax.py defines.
// Usage: lacuna_science WORKLOAD FIXTURE [profile]. `profile` prints where a call spends its time.
#include <cmath>
#include <numbers>

#include "protocol.hpp"

namespace {

using namespace lacuna;
using namespace lacuna::protocol;
using Vars = std::vector<Var>;
using Pair = std::pair<Var, Var>;

// Each takes the data, and the point at which its derivatives are wanted.
using Workload = Vars (*)(const NamedVars&, const NamedVars&);

template <class Named> Vars values_of(const Named& named) {
  Vars values;
  for (const auto& entry : named) values.emplace_back(entry.second);
  return values;
}

template <class Named> NamedVars named_as(const Named& like, const Vars& values) {
  NamedVars named;
  for (const auto& entry : like) named.emplace(entry.first, values[named.size()]);
  return named;
}

Vars value_first(const Differentiated<Vars>& found) {
  Vars results{found.value};
  results.insert(results.end(), found.derivative.begin(), found.derivative.end());
  return results;
}

template <Var (*Objective)(const NamedVars&, const NamedVars&)>
Vars with_gradient(const NamedVars& d, const NamedVars& p) {
  return value_first(value_and_grad([&](const Vars& at) { return Objective(d, named_as(p, at)); }, values_of(p)));
}

Var network(const NamedVars& p, const Var& x) {
  const auto layer = [&](const std::string& name, const Var& in) {
    return linear(in, p.at(name + ".weight"), p.at(name + ".bias"));
  };
  return layer("fc3", tanh(layer("fc2", tanh(layer("fc1", x)))));
}

Var gmm(const NamedVars& d, const NamedVars& p) {
  const Var &alpha = p.at("alpha"), &q = p.at("q");
  const Var root = tril(p.at("l"), -1) + unsqueeze(exp(q), -1) * eye(16, DType::f64);
  const Var whitened = einsum("nj,kij->nki", d.at("x"), root) - einsum("kj,kij->ki", p.at("mu"), root);
  const Var scores = alpha + sum(q, -1) - sum(square(whitened), -1) / 2;
  return sum(logsumexp(scores, -1)) - scores.shape()[0] * logsumexp(alpha) - sum(square(root)) / 2;
}

Vars kmeans(const NamedVars& d, const NamedVars& p) {
  const Var &x = d.at("x"), &centres = p.at("c");
  const auto cost = [&](const Var& c) {
    return sum(min(sum(square(c), -1) - matmul(2 * x, transpose(c)), -1)) + sum(square(x));
  };
  const auto slope = [&](const Var& c) { return value_and_grad(cost, c).derivative; };
  const auto [gradient, diagonal] = jvp(slope, centres, ones_like(centres));
  return {gradient / diagonal};
}

Var lse(const NamedVars& /*d*/, const NamedVars& p) { return logsumexp(p.at("x")); }

Var llsq(const NamedVars& d, const NamedVars& p) {
  const Var &t = d.at("t"), &c = p.at("c");
  Var fitted = c(0);
  for (int power = 1; power < c.size(); ++power) fitted = fitted * t + c(power);
  return sum(square(sign(t) - fitted)) / 2;
}

Var logreg(const NamedVars& d, const NamedVars& p) { return mean(softplus(-d.at("y") * matmul(d.at("x"), p.at("w")))); }

Var ode(const NamedVars& d, const NamedVars& p) {
  const double dt = 2 / static_cast<double>(d.at("y").shape()[0]);
  const Var& theta = p.at("theta");
  const auto slope = [&](const Var& s) {
    return stack({theta(0) * (s(1) - s(0)), s(0) * (theta(1) - s(2)) - s(1), s(0) * s(1) - theta(2) * s(2)});
  };
  const auto step = [&](const Var& s, const Var& /*observed*/) {
    const Var k1 = slope(s);
    const Var k2 = slope(s + dt / 2 * k1);
    const Var k3 = slope(s + dt / 2 * k2);
    const Var k4 = slope(s + dt * k3);
    const Var next = s + dt / 6 * (k1 + 2 * (k2 + k3) + k4);
    return std::tuple{next, next};
  };
  const auto [last, path] = scan(step, p.at("start"), d.at("y"));
  return mean(square(path - d.at("y")));
}

Var lstm_sequence(const NamedVars& d, const NamedVars& p) {
  const auto step = [&](std::vector<Pair> layers, Var x) {
    int level = 0;
    for (auto& [h, c] : layers) {
      const Var w = p.at("weight")(level);
      const Var b = p.at("bias")(level++);
      c = c * sigmoid(x * w(0) + b(0)) + sigmoid(h * w(1) + b(1)) * tanh(h * w(3) + b(3));
      x = h = sigmoid(x * w(2) + b(2)) * tanh(c);
    }
    return std::tuple{layers, x};
  };
  const Var& outer = p.at("outer");
  const Var empty = zeros_like(outer(0));
  const auto [last, h] = scan(step, std::vector(2, Pair{empty, empty}), d.at("x")(Slice{0, -1}) * outer(0));
  return -mean(d.at("x")(Slice{1}) * log_softmax(h * outer(1) + outer(2)));
}

Var kalman(const NamedVars& d, const NamedVars& p) {
  const Var& f = p.at("f");
  const Var identity = eye(4, DType::f64);
  const Var q = exp(p.at("q")) * identity;
  const Var r = exp(p.at("r"));
  const auto step = [&](const Pair& belief, const Masked& reading) {
    Var m = matmul(f, belief.first);
    Var c = matmul(matmul(f, belief.second), transpose(f)) + q;
    std::vector<Masked> errors;
    Vars variances;
    for (int sensor = 0; sensor < reading.size(); ++sensor) {
      const Var h = d.at("h")(sensor);
      const Var ch = matmul(c, h);
      const Masked e = errors.emplace_back(reading(sensor) - matmul(h, m));
      const Var s = variances.emplace_back(matmul(h, ch) + r(sensor));
      const Var gain = where(e.valid(), ch / s, 0);
      m += gain * e.fill(0);
      c -= outer(gain, ch);
    }
    return std::tuple{Pair{m, c}, std::pair{stack(errors), stack(variances)}};
  };
  const auto [belief, innovations] = scan(step, Pair{zeros({4}, DType::f64), identity}, mask_nan(d.at("y")));
  const auto& [e, s] = innovations;
  return -sum(log(2 * std::numbers::pi * s) + square(e) / s).fill(0) / 2;
}

Vars ba(const NamedVars& d, const NamedVars& p) {
  const auto blocks = [](const Vars& unknowns, const Var& seen) {
    const auto residual = [&](const Vars& at) {
      const Var &camera = at[0], &point = at[1], &w = at[2];
      const Var angle = sqrt(sum(square(camera(Slice{0, 3}))));
      const Var axis = camera(Slice{0, 3}) / angle;
      const Var x = point - camera(Slice{3, 6});
      const Var turned = x * cos(angle) + cross(axis, x) * sin(angle) + axis * sum(axis * x) * (1 - cos(angle));
      const Var u = turned(Slice{0, 2}) / turned(2);
      const Var r2 = sum(square(u));
      return w * (u * (1 + r2 * (camera(9) + r2 * camera(10))) * camera(6) + camera(Slice{7, 9}) - seen);
    };
    return value_and_jacobian(residual, unknowns);
  };
  const Vars unknowns{take(p.at("cameras"), d.at("camera_of")), take(p.at("points"), d.at("point_of")), p.at("w")};
  return value_first(vmap(blocks)(unknowns, d.at("seen")));
}

Var pinn(const NamedVars& d, const NamedVars& p) {
  const auto u = [&](const Var& x) { return network(p, x)(0); };
  const auto curvature = [&](const Var& x, const Var& along) {
    return jvp([&](const Var& y) { return jvp(u, y, along).derivative; }, x, along).derivative;
  };
  const Var axes = eye(2, DType::f64);
  const auto residual = [&](const Var& x, const Var& f) {
    return curvature(x, axes(0)) + curvature(x, axes(1)) - u(x) + f;
  };
  return mean(square(vmap(residual)(d.at("x"), d.at("f"))));
}

Vars per_sample(const NamedVars& d, const NamedVars& p) {
  const auto gradient_norm = [&](const Var& x, const Var& y) {
    const auto loss = [&](const Vars& at) { return -take(log_softmax(network(named_as(p, at), x)), y); };
    Var total = zeros({}, DType::f64);
    for (const Var& gradient : value_and_grad(loss, values_of(p)).derivative) total += sum(square(gradient));
    return sqrt(total);
  };
  return {vmap(gradient_norm)(d.at("x"), d.at("y"))};
}

Vars tall_jacobian(const NamedVars& d, const NamedVars& p) {
  const Var& t = d.at("t");
  const auto residuals = [&](const Var& theta) {
    return theta(0) * exp(-theta(1) * t) * cos(theta(2) * t) - d.at("y");
  };
  const auto [errors, slopes] = value_and_jacobian(residuals, p.at("theta"));
  return {errors, slopes};
}

// The norm, and the length along a fixed direction plus twice the norm, which keeps it away from zero.
std::array<double, 2> checksums(const Var& result) {
  const Var values = cast(flatten(result), DType::f64);
  const Var direction = cos(square(cast(arange(values.size()), DType::f64)));
  const double norm = norm2(values).item();
  return {norm, 2 * norm + (sum(values * direction) / norm2(direction)).item()};
}

struct Job {
  Fixture fixture;
  bool profiles;
};

Vars listed(const Var& result) { return {result}; }
Vars listed(Vars results) { return results; }

// Each call is on `arguments_of(batch)`, which gives a tuple.
void run(const Job& job, auto& compiled, const auto& arguments_of) {
  std::array<decltype(arguments_of(job.fixture.batches[0])), batch_count> arguments;
  std::ranges::transform(job.fixture.batches, arguments.begin(), arguments_of);
  const auto call = [&](int batch) { return std::apply(compiled, arguments[batch]); };

  std::vector<double> checks;
  double first_call = 0;
  for (int i = 0; i < checked_steps; ++i) {
    const Clock::time_point start = Clock::now();
    const Vars results = listed(call(i % batch_count));
    if (i == 0) first_call = seconds_since(start);
    for (const Var& result : results) std::ranges::copy(checksums(result), std::back_inserter(checks));
  }
  if (job.profiles) {
    return std::apply([&](const auto&... each) { fmt::print("{}\n", compiled.profile(each...)); }, arguments[0]);
  }
  fmt::print("{{\"checks\": [{}], \"step_us\": {}, \"first_call_s\": {}}}\n", fmt::join(checks, ", "),
             seconds_a_step(call) * 1e6, first_call);
}

// The data are arguments too, so that no work on them is folded away.
template <Workload Derivatives> void differentiate(const Job& job) {
  const Fixture& fixture = job.fixture;
  auto compiled = compile([&](const Vars& d, const Vars& point) {
    return Derivatives(named_as(fixture.parameters, d), named_as(fixture.batches[0], point));
  });
  run(job, compiled, [&](const NamedTensors& point) {
    return std::tuple{values_of(fixture.parameters), values_of(point)};
  });
}

std::tuple<Var> frame_of(const NamedTensors& batch) { return {batch.at("x")}; }

void mlp_one(const Job& job) {
  nn::ParameterStore store;
  const nn::Linear fc1(store.root() / "fc1", 64, 256);
  const nn::Linear fc2(store.root() / "fc2", 256, 256);
  const nn::Linear fc3(store.root() / "fc3", 256, 10);
  store.load_state_dict(job.fixture.parameters);
  Session served([&](const Var& x) { return fc3(relu(fc2(relu(fc1(x))))); });
  run(job, served, frame_of);
}

void gru_stream(const Job& job) {
  const NamedTensors& p = job.fixture.parameters;
  nn::ParameterStore store;
  const nn::Gru gru(store.root(), 40, 128);
  store.load_state_dict({{"weight_ih_l0", p.at("ih.weight")},
                         {"weight_hh_l0", p.at("hh.weight")},
                         {"bias_ih_l0", p.at("ih.bias")},
                         {"bias_hh_l0", p.at("hh.bias")}});
  State state("state", gru.initial_state(1).value());
  Session served([&](const Var& x) {
    const auto [next, output] = gru.step(state, x);
    state.assign(next);
    return output;
  });
  run(job, served, frame_of);
}

void embedding(const Job& job) {
  const Parameter table("table", job.fixture.parameters.at("table"));
  nn::Sgd sgd({table}, {.learning_rate = 0.05});
  auto step = compile([&](const Var& row, const Var& y) {
    Var loss = sum(square(take(table, row) - y)) / 2;
    sgd.step(backward(loss));
    return loss;
  });
  run(job, step, [](const NamedTensors& batch) { return std::tuple<Var, Var>{batch.at("row"), batch.at("y")}; });
}

}  // namespace

int main(int argc, char** argv) try {
  lacuna::protocol::limit_instruction_set();
  const bool profiles = argc == 4 && std::string_view(argv[3]) == "profile";
  if (argc != 3 && !profiles) throw Error("usage: lacuna_science WORKLOAD FIXTURE [profile]");
  const auto workload = choose<void (*)(const Job&)>({{"gmm", differentiate<with_gradient<gmm>>},
                                                      {"kmeans", differentiate<kmeans>},
                                                      {"lse", differentiate<with_gradient<lse>>},
                                                      {"llsq", differentiate<with_gradient<llsq>>},
                                                      {"ode", differentiate<with_gradient<ode>>},
                                                      {"lstm", differentiate<with_gradient<lstm_sequence>>},
                                                      {"ba", differentiate<ba>},
                                                      {"logreg", differentiate<with_gradient<logreg>>},
                                                      {"pinn", differentiate<with_gradient<pinn>>},
                                                      {"per_sample", differentiate<per_sample>},
                                                      {"kalman", differentiate<with_gradient<kalman>>},
                                                      {"tall_jacobian", differentiate<tall_jacobian>},
                                                      {"mlp_one", mlp_one},
                                                      {"gru_stream", gru_stream},
                                                      {"embedding", embedding}},
                                                     argv[1]);
  workload({load_fixture(argv[2]), profiles});
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "lacuna_science: {}\n", error.what());
  return 1;
}
