// Frame by frame, a model gives what it gives on the whole sequence.
#include <lacuna/lacuna.hpp>

#include "tests/nn/serving/streamed_models.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/standard_error.hpp"

namespace lacuna::test {
namespace {

template <class Next> void check_stream(const StreamedModel& model, Next& next, const std::vector<int>& counts) {
  const Masked x = sequence_with_gaps();
  const Masked wanted = model.whole(x);
  int first = 0;
  for (const int count : counts) {
    INFO(model.name, " from step ", first);
    check_close(next(steps_of(x, first, count)).fill(nan), steps_of(wanted, first, count).fill(nan), 2e-5);
    first += count;
  }
}

const std::vector<int> single_frames(9, 1);

TEST_CASE("a streamed model gives the whole sequence's results, eagerly and compiled") {
  for (const std::vector<int>& counts : {single_frames, std::vector{4, 1, 3, 1}}) {
    for (StreamedModel& model : streamed_models()) check_stream(model, model.next, counts);
    for (const StreamedModel& model : streamed_models()) {
      auto compiled = compile(model.next);
      check_stream(model, compiled, counts);
    }
  }
}

TEST_CASE("so it does in a session, again after a reset, and in a session of its saved graph") {
  const ScratchFolder folder;
  for (const StreamedModel& model : streamed_models()) {
    Session session(model.next);
    check_stream(model, session, single_frames);
    session.reset();
    check_stream(model, session, {4, 1, 3, 1});

    model.recorded().save(folder / "model");
    Session loaded(Graph::load(folder / "model"));
    check_stream(model, loaded, single_frames);
    loaded.reset();
    check_stream(model, loaded, {4, 1, 3, 1});
  }
}

TEST_CASE("a stream goes on from a copy, and from a file in another instance of the model") {
  const ScratchFolder folder;
  const Masked x = sequence_with_gaps();
  const std::vector<StreamedModel> models = streamed_models();
  for (std::size_t i = 0; i < models.size(); ++i) {
    INFO(models[i].name);
    Session session(models[i].next);
    session(steps_of(x, 0, 5));
    session.save(folder / "session");
    Session copy = session;
    session(steps_of(x, 0, 2));
    Session restored(streamed_models()[i].next);
    restored.load(folder / "session");
    const Var wanted = steps_of(models[i].whole(x), 5, 4).fill(nan);
    check_close(copy(steps_of(x, 5, 4)).fill(nan), wanted, 2e-5);
    check_close(restored(steps_of(x, 5, 4)).fill(nan), wanted, 2e-5);
  }
}

TEST_CASE("Graph::run says once that it leaves a state behind, if its results depend on one") {
  State total("total", Tensor::zeros({}));
  const Graph graph = Graph::record([&](Recorder& r) {
    const Var x = r.placeholder("x", DType::f32, {});
    total.assign(r.output("sum", total + x));
    r.output("twice", 2 * x);
  });
  const auto said = [&](const std::string& name) {
    return standard_error_of([&] { graph.run({{"x", Tensor::full({}, 1)}}, {name}); });
  };
  CHECK(said("twice").empty());
  CHECK(said("sum").starts_with("lacuna: warning: Graph::run leaves out the graph's assignment to \"total\""));
  CHECK(said("sum").empty());
}

TEST_CASE("a Masked output is NaN in its gaps, beside its mask") {
  const Graph graph =
      Graph::record([](Recorder& r) { r.output("y", 2 * r.masked_placeholder("x", DType::f32, {any_size})); });
  const NamedTensors results = graph.run(
      {{"x", tensor_of({1, inf}, {2})}, {"x.valid", tensor_of({1, 0}, {2}, DType::boolean)}}, {"y", "y.valid"});
  check_values(results.at("y"), {2, nan});
  check_values(results.at("y.valid"), {1, 0});
  check_values(graph(mask_nan(tensor_of({nan, 3}, {2}))).fill(-1), {-1, 6});

  const Graph plain = Graph::record([](Recorder& r) { r.output("y", 2 * r.placeholder("x", DType::f32, {2})); });
  CHECK_FAILS("the placeholder \"x\" takes no mask", plain(mask_nan(tensor_of({nan, 3}, {2}))));
}

TEST_CASE("a full cache refuses the next step and keeps what it has") {
  nn::ParameterStore store;
  const nn::MultiheadAttention layer(store.root(), 4, 2, {.causal = true});
  nn::KeyValueCache cache(layer, 3);
  const Var x = random_tensor({1, 3, 4}, DType::f32, 1);
  const auto next = [&](const Var& steps) { return layer(steps, cache); };
  Session session(next);
  auto compiled = compile(next);
  const auto check_refusal = [&](auto& call) {
    call(x(Slice{}, Slice{0, 2}));
    CHECK_FAILS("room for 3 steps, and 2 more cannot follow its 2", call(x(Slice{}, Slice{0, 2})));
    check_close(call(x(Slice{}, Slice{2})), layer(x)(Slice{}, Slice{2}), 1e-5);
    cache.clear();
  };
  check_refusal(session);
  check_refusal(compiled);
  check_refusal(next);
}

TEST_CASE("a cache is for one causal layer and one size of batch") {
  nn::ParameterStore store;
  const nn::MultiheadAttention layer(store.root() / "a", 4, 2, {.causal = true});
  const nn::MultiheadAttention other(store.root() / "b", 4, 2);
  nn::KeyValueCache cache(layer, 3);
  CHECK_FAILS("must be causal", nn::KeyValueCache(other, 3));
  CHECK_FAILS("capacity", nn::KeyValueCache(layer, 0));
  CHECK_FAILS("each layer needs its own", other(ones({1, 1, 4}), cache));
  CHECK_FAILS("for a batch of 1", layer(ones({2, 1, 4}), cache));
}

TEST_CASE("with an offset, the last queries see what they do among all") {
  const Var x = random_tensor({2, 5, 4}, DType::f64, 1);
  const Var last = x(Slice{}, Slice{3});
  check_close(attention(last, x, x, {.causal = true, .offset = 3}),
              attention(x, x, x, {.causal = true})(Slice{}, Slice{3}));
  CHECK_FAILS("an offset needs `causal`", attention(last, x, x, {.offset = 3}));
}

TEST_CASE("rotary products depend on the distance alone, however far along") {
  const Var x = random_tensor({2, 8}, DType::f32, 1);
  const auto product_at = [&](std::int64_t start) {
    const Var turned = rotary_embedding(x, start + 5 * arange(2));
    return sum(turned(0) * turned(1));
  };
  check_close(product_at(1'000'000), product_at(0), 1e-5);
  CHECK(std::abs(product_at(0).item() - sum(x(0) * x(1)).item()) > 0.01);
  CHECK_FAILS("even width", rotary_embedding(ones({2, 3}), arange(2)));
}

}  // namespace
}  // namespace lacuna::test
