#if __has_include(<lacuna/interop/csv.hpp>)

#include <lacuna/interop/csv.hpp>

#include "tests/docs/page_run.hpp"
#include "tests/support/compare.hpp"

namespace first_hour {

// The page has four whole programs. This turns the nth `int main() {...}` into `void program(Nth<n>) {...}`, after a
// declaration that only uses up the `int`.
template <int Number> struct Nth {};
constexpr int first_counter = __COUNTER__;
#define main()     \
  never_defined(); \
  void program(Nth<__COUNTER__ - first_counter>)
#include "first-hour.inc"
#undef main

TEST_CASE("the programs of docs/first-hour.md print what it shows, and their model has learnt the house") {
  const test::PageRun run("first-hour.md");
  program(Nth<1>());
  program(Nth<2>());
  program(Nth<3>());
  program(Nth<4>());
  run.finish();
  CHECK(std::filesystem::exists("curves.svg"));

  const Graph saved = Graph::load("heat.lacuna");
  const interop::Table scores = interop::load_csv("scores.csv");
  const Var predicted = scores.column("predicted").fill(NAN);
  test::check_close(flatten(saved(scores.values(Slice{}, Slice{0, 3}).fill(NAN))), predicted, 1e-4);
  const Masked heat = scores.column("heat");
  CHECK(nn::l1_loss(predicted, heat).item() < 0.25 * mean(abs(heat - mean(heat))).item());
  const Var by_formula = Tensor::from<float>({60, 60, 8}, {3, 1});
  CHECK(max(abs(saved(Tensor::from<float>({2, 4.8, 5, NAN, 4.8, 5, 20, 21, 5}, {3, 3})) - by_formula)).item() < 4);
}

}  // namespace first_hour

#endif
