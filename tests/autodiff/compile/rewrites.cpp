// Compiled updates that go over a cell's old value.
#include <thread>

#include "autodiff/src/ops/updates/updates.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "tests/autodiff/values.hpp"

namespace lacuna::test {
namespace {

struct AdamCells {
  State weights{"weights", Tensor::zeros({1000})};
  State first{"first", Tensor::zeros({1000})};
  State second{"second", Tensor::zeros({1000})};
  State steps{"steps", Tensor::zeros({}, DType::i64)};

  void update(const Var& gradient) {
    const auto next = detail::adam_update({weights, first, second, steps}, gradient, Tensor::full({}, 0.1, DType::f64),
                                          detail::to_var(detail::AdamSettings{0.9, 0.999, 1e-8, 0, 0}));
    weights.assign(next.weights);
    first.assign(next.first_moment);
    second.assign(next.second_moment);
    steps.assign(next.steps);
  }
};

TEST_CASE_FIXTURE(AdamCells, "an update reuses a buffer only if nobody else holds it") {
  auto step = compile([this](const Var& gradient) { update(gradient); });
  const auto address = [this] { return weights.value().view().bytes(); };
  const std::byte* first_address = address();
  step(ones({1000}));
  CHECK(address() == first_address);

  const Tensor held = weights.value()(Slice{10, 20});
  const Tensor copy = Tensor::copy_of(held);
  step(ones({1000}));
  CHECK(same_bits(held, copy));
  CHECK(weights.value()(10).item() == doctest::Approx(-0.2));
}

TEST_CASE("whatever else a step does with the old and new values, it follows the eager one") {
  using Body = Var (*)(AdamCells&, AdamCells&, const Var&);
  const Body bodies[] = {
      [](AdamCells& a, AdamCells&, const Var& x) {
        Var old = a.weights;
        a.update(x);
        return old;
      },
      [](AdamCells& a, AdamCells&, const Var& x) {
        const Var old = a.weights;
        a.update(x);
        return old * 2;
      },
      [](AdamCells& a, AdamCells&, const Var& x) {
        a.update(x);
        return Var(a.weights);
      },
      [](AdamCells& a, AdamCells& b, const Var& x) {
        const Var old = a.weights;
        a.update(x);
        b.update(old);
        return x;
      },
      [](AdamCells& a, AdamCells& b, const Var& x) {
        b.first.assign(a.first);
        a.update(x);
        b.weights.assign(a.weights);
        return x;
      },
      [](AdamCells& a, AdamCells&, const Var& x) {
        a.update(x);
        a.update(a.weights);
        return x;
      },
  };
  const Var x = random_tensor({1000}, DType::f32, 1);
  for (const Body body : bodies) {
    AdamCells a, b, eager_a, eager_b;
    auto step = compile([&](const Var& input) { return body(a, b, input); });
    for (int i = 0; i < 3; ++i) CHECK(same_bits(step(x).value(), body(eager_a, eager_b, x).value()));
    CHECK(same_bits(a.weights.value(), eager_a.weights.value()));
    CHECK(same_bits(b.weights.value(), eager_b.weights.value()));
    CHECK(same_bits(b.first.value(), eager_b.first.value()));
  }
}

TEST_CASE_FIXTURE(AdamCells, "another thread never sees half of an update") {
  auto step = compile([this](const Var& gradient) { update(gradient); });
  int torn = 0;
  std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Tensor seen = weights.value();
      torn += int{seen(0).item() != seen(-1).item()};
    }
  });
  for (int i = 0; i < 2000; ++i) step(ones({1000}));
  reader = {};
  CHECK(torn == 0);
}

}  // namespace
}  // namespace lacuna::test
