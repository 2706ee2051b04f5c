// The printer and the verifier.
#include "autodiff/src/compile/passes.hpp"
#include "autodiff/src/engine/recording.hpp"
#include "autodiff/src/ir/printer.hpp"
#include "autodiff/src/ir/verifier.hpp"
#include "lacuna/autodiff/control.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "tests/support/errors.hpp"

namespace lacuna::test {
namespace {

detail::GraphData small_recording() {
  State level("level", Tensor::zeros({}));
  detail::Recording recording;
  const Var x = recording.placeholder({DType::f32, {3}});
  const auto step = [&](const Var& total, const Var& row) { return std::tuple{total * 2 + row, exp(row)}; };
  level.assign(std::get<0>(scan(step, level, x)));
  const Var total = sum(x);
  return recording.finish(std::array{total * sum(x)});
}

}  // namespace

TEST_CASE("a graph prints as text, before its passes and after them") {
  CHECK(to_text(small_recording()) == R"(%0: f32[3] = placeholder 0
%1: f32[] = state "level"
%2: f32[], %3: f32[3] = scan(%1, %0, states=1, sequences=1, length=[], reverse=false)
  body:
    %0: f32[] = placeholder 0
    %1: f32[] = placeholder 1
    %2: f32[] = 2.0
    %3: f32[] = mul(%0, %2)
    %4: f32[] = add(%3, %1)
    %5: f32[] = exp(%1)
    return %4, %5
%4: f32[] = sum(%0, axes=0, keep_dims=false)
%5: f32[] = sum(%0, axes=0, keep_dims=false)
%6: f32[] = mul(%4, %5)
assign "level" = %2
return %6
)");
  // The repeated sum is merged, and the loop has lost the result that nothing uses.
  CHECK(to_text(optimized(small_recording())) == R"(%0: f32[3] = placeholder 0
%1: f32[] = state "level"
%2: f32[] = scan(%1, %0, states=1, sequences=1, length=[], reverse=false)
  body:
    %0: f32[] = placeholder 0
    %1: f32[] = placeholder 1
    %2: f32[] = 2.0
    %3: f32[] = mul(%0, %2)
    %4: f32[] = add(%3, %1)
    return %4
%3: f32[] = sum(%0, axes=0, keep_dims=false)
%4: f32[] = mul(%3, %3)
assign "level" = %2
return %4
)");
}

TEST_CASE("the verifier names what is unsound") {
  const auto verify_after = [](const std::function<void(detail::GraphData&)>& damage) {
    detail::GraphData graph = small_recording();
    damage(graph);
    verify(graph);
  };
  verify_after([](auto&) {});
  CHECK_FAILS("scan: it uses %3, which is not defined there",
              verify_after([](auto& graph) { graph.instructions[0].inputs[1] = 3; }));
  CHECK_FAILS("it is f32[4], where f32[3] belongs",
              verify_after([](auto& graph) { graph.values[3].spec.shape = {4}; }));
  CHECK_FAILS("its results: it uses %99", verify_after([](auto& graph) { graph.results[0] = 99; }));
  CHECK_FAILS("level: it is f32[3], where f32[] belongs",
              verify_after([](auto& graph) { graph.cells[0].assigned = 0; }));
  CHECK_FAILS("in its body: its results", verify_after([](auto& graph) {
                const_cast<detail::GraphData*>(bodies_of(graph.instructions[0].attributes)[0])->results[1] = -1;
              }));
}

}  // namespace lacuna::test
