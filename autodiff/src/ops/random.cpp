#include "lacuna/autodiff/random.hpp"

#include <cmath>
#include <limits>

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/ir/cell.hpp"
#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/neural/logits.hpp"
#include "autodiff/src/ops/random.hpp"
#include "autodiff/src/ops/shared_attributes.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "ops/src/random/draw.hpp"
#include "ops/src/random/threefry.hpp"

// A draw is a pure function of an Rng's state, {seed, counter}, so recording one needs nothing special.
namespace lacuna {
namespace detail {
namespace {

// Draws count up from 0 and derived seeds use counters from here, so the two never meet.
constexpr std::uint64_t first_label_counter = std::uint64_t{1} << 63;

Tensor state_of(std::uint64_t seed, std::int64_t counter) {
  return Tensor::from<std::int64_t>({static_cast<std::int64_t>(seed), counter}, {2});
}

void check_state(const TensorView& state) {
  if (state.dtype() != DType::i64 || state.shape() != Shape{2}) {
    fail("a generator's state is i64[2], not {}", type_text(state));
  }
}

std::uint64_t key_of(const TensorView& state) {
  const auto* words = state.data<std::int64_t>();
  return kernels::threefry(static_cast<std::uint64_t>(words[0]), static_cast<std::uint64_t>(words[state.strides()[0]]));
}

void infer_uniform(const Call& call, Specs& specs) {
  check_state(call[0]);
  const DType dtype = call[1].dtype();
  require_same_dtype(dtype, call[2].dtype());
  if (dtype != DType::i64) require_floating(dtype);
  if (call[1].rank() != 0 || call[2].rank() != 0) fail("the bounds must be scalars");
  specs.push_back({dtype, numbers_in(call.attributes.as<ResultShape>().shape)});
}

void infer_normal(const Call& call, Specs& specs) {
  check_state(call[0]);
  const auto& [shape, dtype] = call.attributes.as<NormalDraw>();
  require_floating(dtype);
  specs.push_back({dtype, numbers_in(shape)});
}

// (state, low, high)
constexpr Op uniform_op{
    .name = "uniform",
    .inputs = {3},
    .attributes = defaults<ResultShape>,
    .traits = Traits::draws,
    .infer = infer_uniform,
    .kernel = [](const Call& call, Outputs out) { kernels::draw_uniform(key_of(call[0]), call[1], call[2], *out[0]); },
};

// (state)
constexpr Op normal_op{
    .name = "normal",
    .attributes = defaults<NormalDraw>,
    .traits = Traits::draws,
    .infer = infer_normal,
    .kernel = [](const Call& call, Outputs out) { kernels::draw_normal(key_of(call[0]), *out[0]); },
};

// Calls `make(state)`, and counts the draw unless that throws.
template <class Make> Var draw(State cell, const Make& make) {
  const Var state = cell;
  Var values = make(state);
  cell.assign(state + state_of(0, 1));
  return values;
}

Var draw_between(Rng& rng, const Integers& shape, const Var& low, const Var& high) {
  return draw(rng.state(), [&](const Var& state) { return apply(uniform_op, {state, low, high}, ResultShape{shape}); });
}

Var integer_bound(const Operand& bound) {
  const Var value = bound.as(DType::i64);
  if (!is_integer(value.dtype())) fail("the bounds must be integers, not {}; use cast", value.dtype());
  return cast(value, DType::i64);
}

template <class X> X draw_below(Rng& rng, const X& probabilities) {
  return with_context("bernoulli", [&] {
    return less(uniform(rng, sizes_of(values_of(probabilities)), {.dtype = probabilities.dtype()}), probabilities);
  });
}

// The largest of the logits plus Gumbel noise falls on each class with the probability that softmax gives it.
template <class X> X draw_class(Rng& rng, const X& logits) {
  return with_context("categorical", [&] {
    const NoGrad constant;
    require_floating(logits.dtype());
    // Shifted, or large logits would round the noise away.
    const X shifted = below_largest(logits);
    const UniformOptions above_zero{.low = std::numeric_limits<float>::min(), .dtype = logits.dtype()};
    return argmax(shifted - log(-log(uniform(rng, sizes_of(values_of(logits)), above_zero))), -1);
  });
}

}  // namespace

Var split_generator(State generator, const Var& rows) {
  const Var seeds = draw(std::move(generator), [&](const Var& state) {
    return apply(uniform_op, {state, integer_bound(lowest_of(DType::i64)), integer_bound(highest_of(DType::i64))},
                 ResultShape{{rows, 1}});
  });
  return pad(seeds, {{0, 1}});
}

OpList random_ops() { return {&uniform_op, &normal_op}; }

}  // namespace detail

Rng::Rng(std::uint64_t seed, std::string name)
    : state_(detail::CellAccess::state(
          std::make_shared<detail::Cell>(std::move(name), detail::state_of(seed, 0), detail::CellKind::generator))) {
  if (detail::thread_context.recording != nullptr) {
    detail::fail(
        "Rng: \"{}\" is made while recording, where it would not start again from its seed on each call; make it "
        "outside",
        state_.name());
  }
}

Rng Rng::derive(std::string_view label) const {
  const Tensor state = detail::with_context("Rng::derive", [&] { return state_.value(); });
  auto seed = static_cast<std::uint64_t>(*state.data<std::int64_t>());
  for (const unsigned char byte : label) seed = kernels::threefry(seed, detail::first_label_counter + 1 + byte);
  return Rng(kernels::threefry(seed, detail::first_label_counter), fmt::format("{}.{}", state_.name(), label));
}

Rng Rng::derive(std::uint64_t number) const { return derive(std::to_string(number)); }

Var uniform(Rng& rng, const Integers& shape, UniformOptions options) {
  detail::with_context("uniform", [&] { detail::require_floating(options.dtype); });
  return detail::draw_between(rng, shape, Operand(options.low).as(options.dtype),
                              Operand(options.high).as(options.dtype));
}

Var normal(Rng& rng, const Integers& shape, NormalOptions options) {
  if (!std::isfinite(options.mean) || !std::isfinite(options.stddev) || options.stddev < 0) {
    detail::fail("normal: needs a finite mean and a finite stddev of at least 0, not {} and {}", options.mean,
                 options.stddev);
  }
  Var values = detail::draw(rng.state(), [&](const Var& state) {
    return detail::apply(detail::normal_op, {state}, detail::NormalDraw{shape, options.dtype});
  });
  if (options.stddev != 1) values *= options.stddev;
  if (options.mean != 0) values += options.mean;
  return values;
}

Var bernoulli(Rng& rng, const Integers& shape, double probability) {
  if (!(probability >= 0 && probability <= 1)) {
    detail::fail("bernoulli: the probability {} is not from 0 to 1", probability);
  }
  return less(uniform(rng, shape), probability);
}
Var bernoulli(Rng& rng, const Var& probabilities) { return detail::draw_below(rng, probabilities); }
Masked bernoulli(Rng& rng, const Masked& probabilities) { return detail::draw_below(rng, probabilities); }

Var random_integers(Rng& rng, const Integers& shape, const Operand& low, const Operand& high) {
  return detail::with_context("random_integers", [&] {
    return detail::draw_between(rng, shape, detail::integer_bound(low), detail::integer_bound(high));
  });
}

Var permutation(Rng& rng, const Integers& count) {
  using Limits = std::numeric_limits<std::int64_t>;
  // With 64 bits in each key, ties are too rare to bias the order.
  return argsort(
      random_integers(rng, detail::require_count(count, "permutation: the count"), Limits::min(), Limits::max()));
}

Var categorical(Rng& rng, const Var& logits) { return detail::draw_class(rng, logits); }
Masked categorical(Rng& rng, const Masked& logits) { return detail::draw_class(rng, logits); }

}  // namespace lacuna
