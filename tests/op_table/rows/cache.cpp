#include "autodiff/src/ops/cache/cache.hpp"

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/rotary.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

Results attention_after(const Vars& x) {
  return detail::attention_after({x[1], x[2], x[3]}, x[7], x[0], {x[4], x[5], x[6]});
}

const Rows cache_rows({
    {"put_rows", {real({3, 5, 2}), real({3, 2, 2}), integers({}, 1, 3)}, plain([](const Vars& x) {
       return detail::put_rows(x[0], x[1], x[2]);
     })},
    {"attention_after",
     {real({3, 1, 2, 2}), real({3, 1, 5, 2}), real({3, 1, 5, 2}), booleans({3, 1, 5, 1}), real({3, 1, 2, 2}),
      real({3, 1, 2, 2}), booleans({3, 1, 2, 1}), integers({}, 1, 3)},
     plain(attention_after)},
    {"attention, causal with an offset",
     {real({3, 2, 2}), real({3, 4, 2}), real({3, 4, 1}), integers({}, 1, 2).plain()},
     both([](const auto& x) { return attention(x[0], x[1], x[2], {.causal = true, .offset = x.plain(3)}); })},
    {"rotary_embedding", {real({3, 2, 4}), real({2}).fixed().plain()}, both([](const auto& x) {
       return rotary_embedding(x[0], x.plain(1), {.base = 10});
     })},
    {"rotary_embedding, interleaved", {real({3, 2, 4}), integers({3, 2}, 0, 9).plain()}, both([](const auto& x) {
       return rotary_embedding(x[0], x.plain(1), {.interleaved = true});
     })},
});

}  // namespace
}  // namespace lacuna::op_table
