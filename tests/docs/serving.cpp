#include "tests/docs/page_run.hpp"
#include "tests/support/compare.hpp"

TEST_CASE("the code of docs/how-to/serving.md streams a GRU and a transformer") {
  const lacuna::test::PageRun run("how-to/serving.md");

#include "serving.body.inc"

  const std::string printed = run.finish();
  test::check_close(concat({first, second}, 1).fill(NAN), gru(concat({frame, frame}, 1)).fill(NAN), 1e-5);
  test::check_close(first_again.fill(NAN), first.fill(NAN), 1e-5);
  CHECK(printed == fmt::format("{}\n", first));
  CHECK(reply.size() == 8);
  other_sensor.load("sensor.safetensors");
  test::check_close(other_sensor(frame).fill(NAN), second.fill(NAN));
  const Masked column = transpose(frame);
  filtered(column);
  const Masked padded = concat({mask_nan(full({1, 3, 2}, NAN)), column, column}, -1);
  test::check_close(filtered(column).fill(NAN), conv(padded).fill(NAN), 1e-5);
  const nn::KeyValueCache again(block.self_attn, 8, {.name = "again"});
  CHECK_NOTHROW(Graph::record([&](Recorder& r) { r.output("steps", cache.length() + again.length()); }));
  const Var whole = linear(block(tokens(Tensor::from<std::int64_t>({7, 8, 9, 4}, {1, 4}))), tokens.weight);
  test::check_close(logits, whole(Slice{}, Slice{3}), 1e-4);
}
