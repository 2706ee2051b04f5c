#include "lacuna/autodiff/random.hpp"

#include <optional>

#include "autodiff/src/engine/context.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/keypoints.hpp"
#include "lacuna/autodiff/series.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

// Each eager call and each recording gets its own, as if it had been made just before and outlived the call.
Rng fresh_generator() {
  const detail::Override outside(detail::thread_context.recording, nullptr);
  static std::optional<Rng> latest;
  return latest.emplace(1);
}

// Draws are f64 in every precision, since an f32 draw is another sequence and not the same one rounded.
template <class Draw> Row random_row(const std::string& name, const Draw& draw) {
  return {name, {real({3, 4}, 0, 1).constant()}, plain([=](const Vars& x) {
            Rng rng = fresh_generator();
            return cast(draw(rng, cast(x[0], DType::f64)), x.precision);
          })};
}

const Rows rows({
    random_row("uniform", [](Rng& rng, const Var& x) { return uniform(rng, shape_of(x), {.dtype = x.dtype()}); }),
    random_row("normal",
               [](Rng& rng, const Var& x) {
                 return normal(rng, {extent(x, 0), 2}, {.dtype = x.dtype()});
               }),
    random_row("random_integers", [](Rng& rng, const Var& x) { return random_integers(rng, 5, -1, extent(x, 0)); }),
    random_row("permutation", [](Rng& rng, const Var& x) { return permutation(rng, extent(x, 0)); }),
    {"bernoulli", {real({3, 4}, 0, 1)}, both([](const auto& x) {
       Rng rng = fresh_generator();
       return bernoulli(rng, cast(x[0], DType::f64));
     })},
    {"hold_out", {real({3, 4})}, masked([](const Maskeds& x) {
       Rng rng = fresh_generator();
       const HeldOut parts = hold_out(rng, x[0], 0.4, {.span = 2, .axis = 1});
       return Results{parts.kept, parts.held};
     })},
    {"drop_frames", {real({3, 5, 2})}, masked([](const Maskeds& x) {
       Rng rng = fresh_generator();
       const KeptFrames<Masked> frames = drop_frames(rng, x[0], 1, 0.5);
       return Results{frames.kept, frames.positions};
     })},
    {"categorical", {real({3, 4})}, both([](const auto& x) {
       Rng rng = fresh_generator();
       return categorical(rng, cast(x[0], DType::f64));
     })},
});

}  // namespace
}  // namespace lacuna::op_table
