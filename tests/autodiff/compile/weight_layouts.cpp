// Plans and sessions that multiply a few rows by their own copy of a weight.
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/session.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/autodiff/values.hpp"

namespace lacuna::test {

TEST_CASE("one row gives the bits that it has in a batch, as its weights change") {
  Parameter input_weight("input", random_tensor({150, 7}, DType::f32, 1));
  Parameter state_weight("state", random_tensor({150, 50}, DType::f32, 2));
  const Var bias = random_tensor({150}, DType::f32, 3);
  const Var first_state = random_tensor({1, 50}, DType::f32, 4);
  const auto model = [&](const Var& x) {
    const Var states = broadcast_to(first_state, {extent(x, 0), 50});
    return gru(x, {input_weight, state_weight, bias, bias}, {.initial_state = states}).outputs;
  };
  auto compiled = compile(model);
  Session session(model);
  const Var batch = random_tensor({9, 2, 7}, DType::f32, 5);
  for (Parameter* changed : {&input_weight, &state_weight, &input_weight}) {
    const Tensor expected = detach(model(batch)).value()(Slice{0, 1});
    CHECK(same_bits(compiled(batch(Slice{0, 1})).value(), expected));
    CHECK(same_bits(session(batch(Slice{0, 1})).value(), expected));
    CHECK(same_bits(session(batch).value()(Slice{0, 1}), expected));
    changed->assign(0.5 * *changed);
  }
}

TEST_CASE("a session multiplies by its own value of a weight that it assigns in another call") {
  State weight("weight", Tensor::full({40, 8}, 1));
  Session session([&](const Var& x) {
    if (x.rank() == 2) weight.assign(weight + x);
    return x.rank() == 2 ? x : linear(x, weight);
  });
  const Var x = Tensor::full({8}, 1);
  CHECK(session(x)(0).item() == 8);
  session(Tensor::full({1, 1}, 1));
  CHECK(session(x)(0).item() == 16);
  CHECK(session.fresh()(x)(0).item() == 8);
}

}  // namespace lacuna::test
