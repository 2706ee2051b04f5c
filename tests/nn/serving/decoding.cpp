#include <map>

#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/nn/ctc.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

using Tokens = std::vector<std::int64_t>;

/// Its logits over three tokens depend on all that it has been fed.
nn::NextLogits remembering_model() {
  return [history = 0.0](std::int64_t token) mutable {
    history = 3 * history + static_cast<double>(token) + 1;
    return 2 * sin(history * tensor_of({1, 2.3, 3.7}, {3}, DType::f64));
  };
}

/// The log-probability of every sequence that ends on the token 2 or at the length limit.
void enumerate(nn::NextLogits model, const Tokens& written, double so_far, int left,
               std::vector<std::pair<double, Tokens>>& all) {
  const Var scores = log_softmax(model(written.empty() ? 0 : written.back()).masked().zero_filled());
  all.emplace_back(so_far + scores(2).item(), written);
  for (const std::int64_t token : {0, 1}) {
    Tokens longer = written;
    longer.push_back(token);
    if (left == 1) all.emplace_back(so_far + scores(token).item(), longer);
    if (left > 1) enumerate(model, longer, so_far + scores(token).item(), left - 1, all);
  }
}

}  // namespace

TEST_CASE("a wide beam finds every sequence in order, and a narrow one the greedy sequence") {
  std::vector<std::pair<double, Tokens>> all;
  enumerate(remembering_model(), {}, 0, 4, all);
  std::ranges::sort(all, std::greater());
  const auto found = nn::beam_decode(remembering_model(), {0}, {.max_length = 4, .end_token = 2, .width = 99});
  REQUIRE(found.size() == all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    CHECK(found[i].tokens == all[i].second);
    CHECK(found[i].log_probability == doctest::Approx(all[i].first));
    CHECK(found[i].ended == (found[i].tokens.size() < 4));
  }
  const nn::Hypothesis greedy = nn::greedy_decode(remembering_model(), {1, 0}, {.max_length = 6});
  CHECK(greedy.tokens.size() == 6);
  CHECK(nn::beam_decode(remembering_model(), {1, 0}, {.max_length = 6, .width = 1}).at(0).tokens == greedy.tokens);
  CHECK_FAILS("the prompt is empty", nn::greedy_decode(remembering_model(), {}));
  CHECK_FAILS("the end token 3", nn::greedy_decode(remembering_model(), {0}, {.end_token = 3}));
}

TEST_CASE("sampling keeps the likeliest tokens that are valid, in their proportions") {
  const auto model = [](std::int64_t) { return mask_nan(log(tensor_of({0.1, 0.5, NAN, 0.15, 0.25}, {5}))); };
  const auto check_shares = [&](nn::SamplingOptions options, const std::vector<double>& wanted) {
    Rng rng(1);
    options.max_length = 4000;
    std::vector<double> shares(5);
    for (const std::int64_t token : nn::sample_decode(rng, model, {0}, options).tokens) shares[token] += 1.0 / 4000;
    for (int token = 0; token < 5; ++token)
      CHECK(std::abs(shares[token] - wanted[token]) <= (wanted[token] > 0 ? 0.03 : 0));
  };
  check_shares({}, {0.1, 0.5, 0, 0.15, 0.25});
  check_shares({.top_p = 0.7}, {0, 2.0 / 3, 0, 0, 1.0 / 3});
  check_shares({.temperature = 0.5, .top_k = 2}, {0, 0.8, 0, 0, 0.2});
  check_shares({.top_p = 0}, {0, 1, 0, 0, 0});
}

TEST_CASE("a CTC beam gives each labelling the probability that the loss does, past hidden frames") {
  Rng rng(2);
  const Masked logits(normal(rng, {6, 3}, {.dtype = DType::f64}), unsqueeze(arange(6) != 2, 1));
  double total = 0;
  for (const nn::Hypothesis& found : nn::ctc_beam_decode(logits, {.width = 1000})) {
    const Tensor labels = Tensor::from(found.tokens, {1, found.tokens.size()});
    const Var loss = nn::ctc_loss(unsqueeze(logits, 0), labels, {.reduction = nn::Reduction::sum});
    CHECK(-loss.item() == doctest::Approx(found.log_probability));
    total += std::exp(found.log_probability);
  }
  CHECK(total == doctest::Approx(1));
  const Var path = tensor_of({1, 1, 0, 1, 2, 2, 0}, {7, 1}, DType::i64);
  CHECK(nn::ctc_greedy_decode(cast(path == arange(3), DType::f32)).tokens == Tokens{1, 1, 2});
}

TEST_CASE("labels that no path spells are an error, or what the options say") {
  const Var logits = zeros({2, 2, 3});
  const Var labels = tensor_of({1, 2, 1, 1}, {2, 2}, DType::i64);
  auto compiled = compile([](const Var& x, const Var& y) { return nn::ctc_loss(x, y); });
  CHECK_FAILS("sample 1", compiled(logits, labels));
  CHECK_FAILS("blank", nn::ctc_loss(logits, labels - 1));
  CHECK(nn::ctc_loss(logits, labels, {.unalignable = nn::Unalignable::skip}).item() == doctest::Approx(std::log(3)));
  CHECK(std::isinf(nn::ctc_loss(logits, labels, {.unalignable = nn::Unalignable::infinity}).item()));
  // A gap among the labels is closed.
  const Masked one_label(labels, tensor_of({0, 1}, {2}, DType::boolean));
  check_close(nn::ctc_loss(logits, one_label), nn::ctc_loss(logits, labels(Slice{}, Slice{1})), 1e-6);
}

TEST_CASE("a beam search refuses a model whose copies share their state") {
  double heard = 0;
  const auto shared = [&](std::int64_t) { return Var(Tensor::from<double>({0, ++heard, 1}, {3})); };
  CHECK_FAILS("by value", nn::beam_decode(shared, {1}, {.max_length = 3, .width = 2}));
}

}  // namespace lacuna::test
