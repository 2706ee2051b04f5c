#include "lacuna/nn/ranks.hpp"

#include "autodiff/src/engine/rule.hpp"
#include "lacuna/ops/buffers.hpp"
#include "nn/src/ranks/barrier.hpp"
#include "nn/src/ranks/packing.hpp"

namespace lacuna::detail {
namespace {

struct AcrossRanks {
  Code ranks;
  Fields fields() { return {{"ranks", &ranks}}; }
};

const nn::Ranks& ranks_of(const Attributes& attributes) {
  return *static_cast<const nn::Ranks*>(attributes.as<AcrossRanks>().ranks.get());
}

// Its effect keeps it in a rank's plan even where that rank has no use for the result, and keeps the sums in order.
constexpr Op sum_across_ranks_op{
    .name = "sum_across_ranks",
    .attributes = defaults<AcrossRanks>,
    .traits = Traits::has_effect,
    .infer =
        [](const Call& call, Specs& results) {
          if (!is_floating(call[0].dtype())) fail("the values are {}; `cast` them to f32 or f64", call[0].dtype());
          results.push_back({call[0].dtype(), call[0].shape()});
        },
    .kernel =
        [](const Call& call, Outputs out) {
          ops::copy(call[0], *out[0]);
          Barrier(ranks_of(call.attributes)).add_up(*out[0]);
        },
    .gradient = [](Backward& rule) { rule.give(0, ranks_of(rule.attributes()).sum(rule.upstream())); },
};

}  // namespace
}  // namespace lacuna::detail

namespace lacuna::nn {

Ranks::Ranks(int rank, int count) : rank_(rank), count_(count) {
  if (rank < 0 || rank >= count) detail::fail("Ranks: there is no rank {} among {}", rank, count);
}

Var Ranks::sum(const Var& x) const {
  const detail::Code borrowed(detail::Code(), this);
  return detail::apply(detail::sum_across_ranks_op, {x}, detail::AcrossRanks{borrowed});
}

Safetensors Ranks::broadcast(Safetensors contents) const {
  const std::string bytes = detail::Barrier(*this).broadcast(rank_ == 0 ? detail::pack(contents) : "");
  return rank_ == 0 ? std::move(contents) : detail::unpack(bytes);
}

void Ranks::leave() const { detail::Barrier(*this).leave(); }

}  // namespace lacuna::nn
