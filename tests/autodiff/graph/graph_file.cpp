
#include "lacuna/autodiff/control.hpp"
#include "lacuna/autodiff/graph.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/core/safetensors.hpp"
#include "tests/autodiff/values.hpp"
#include "tests/support/sanitizers.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

struct Saved {
  ScratchFolder folder;
  std::filesystem::path path = folder / "model.lacuna";
  Parameter w{"w", list({1, 2})};
  Parameter frozen{"fr\"ozen\n", scalar(3)};
  State calls{"calls", Tensor::zeros({}, DType::i64)};
  Graph graph = Graph::record([&](Recorder& r) {
    const Var x = r.placeholder("x", DType::f32, {any_size, 2});
    const Var axis = r.placeholder("axis", DType::i64, {1});
    calls.assign(calls + 1);
    const Var scaled = (x * w + list({0.5, 0.25})) * frozen * cast(calls, DType::f32) * -0.5;
    r.name("again", r.output("y", sum(scaled, axis)));
  });
  NamedVars feeds{{"x", tensor_of({1, 2, 3, 4}, {2, 2})}, {"axis", Tensor::zeros({1}, DType::i64)}};

  Saved() {
    frozen.set_frozen(true);
    graph.save(path);
  }

  void load_after(const std::function<void(Safetensors&)>& change) const {
    Safetensors file = load_safetensors(path);
    change(file);
    save_safetensors(folder / "changed", file.tensors, file.metadata);
    Graph::load(folder / "changed");
  }

  void load_replacing(const std::string& from, const std::string& to) const { load_replacing({{from, to}}, "2"); }

  void load_replacing(const std::vector<std::pair<std::string, std::string>>& changes,
                      const std::string& version) const {
    load_after([&](Safetensors& file) {
      file.metadata["lacuna.format_version"] = version;
      const auto bytes = file.tensors.at("__graph__").to_vector<std::uint8_t>();
      std::string text(bytes.begin(), bytes.end());
      for (const auto& [from, to] : changes) text.replace(text.find(from), from.size(), to);
      file.tensors["__graph__"] = Tensor::from(std::vector<std::uint8_t>(text.begin(), text.end()), {text.size()});
    });
  }
};

TEST_CASE_FIXTURE(Saved, "a loaded graph is the saved one, with cells of its own") {
  const Graph loaded = Graph::load(path);
  CHECK(loaded.summary() == graph.summary());
  CHECK(loaded.parameter(frozen.name()).is_frozen());
  CHECK(values_of(loaded(feeds, {"again"}).at("again")) == Values{-7.5, -18.75});
  CHECK(values_of(loaded(feeds, {"y"}).at("y")) == Values{-15, -37.5});
  CHECK(loaded.outputs()[0].name == "y");
  CHECK(calls.value().item() == 0);

  loaded.save(path);
  CHECK(Graph::load(path).states()[0].value().item() == 2);
}

TEST_CASE_FIXTURE(Saved, "a file of another kind or a newer version is refused") {
  CHECK_FAILS("not a Lacuna graph", load_after([](Safetensors& file) { file.metadata.clear(); }));
  CHECK_FAILS("it is a Lacuna checkpoint, not a graph",
              load_after([](Safetensors& file) { file.metadata["lacuna.kind"] = "checkpoint"; }));
  CHECK_FAILS("format version 3, which is newer",
              load_after([](Safetensors& file) { file.metadata["lacuna.format_version"] = "3"; }));
}

TEST_CASE_FIXTURE(Saved, "an inconsistent file is an error that names the fault") {
  CHECK_FAILS("the tensor \"w\" is missing", load_after([](Safetensors& file) { file.tensors.erase("w"); }));
  CHECK_FAILS("\"spare\" belongs to no step", load_after([](Safetensors& file) { file.tensors["spare"] = scalar(0); }));
  CHECK_FAILS("mul: the shapes [?, 2] and [3] do not broadcast", load_after([](Safetensors& file) {
                file.tensors["w"] = list({1, 2, 3});
              }));
  CHECK_FAILS("unknown op \"fold\"", load_replacing("\"sum\"", "\"fold\""));
  CHECK_THROWS_AS(load_replacing("\"sum\"", "\"fold\""), UnsupportedError);
  CHECK_FAILS("unknown attribute \"keep\"", load_replacing("keep_dims", "keep"));
  CHECK_FAILS("no earlier step makes \"y\"", load_replacing(R"(["x","w"])", R"(["x","y"])"));
  CHECK_FAILS("needs at least 2 inputs, not 1", load_replacing(R"(["x","w"])", R"(["x"])"));
  CHECK_FAILS("duplicate name", load_replacing(R"("results":["y"])", R"("results":["x"])"));
  CHECK_FAILS("\"axes\" needs i64[1]", load_replacing(R"("late":{"axes":"axis"})", R"("late":{"axes":"w"})"));
  CHECK_FAILS("cannot take", load_replacing(R"({"calls":"add_1"})", R"({"calls":"w"})"));
  CHECK_FAILS("its structure is malformed", load_replacing("\"steps\":", "\"steps\""));
}

TEST_CASE_FIXTURE(Saved, "an attribute in a file must fit its type, and has its default if it is left out") {
  const std::string flag = R"("keep_dims":false)";
  CHECK_FAILS("malformed", load_replacing(flag, R"("keep_dims":2)"));
  CHECK_FAILS("\"keep_dims\" cannot come at run time", load_replacing(R"("late":{)", R"("late":{"keep_dims":"axis",)"));
  CHECK_FAILS("\"f8\" is no dtype", load_replacing(R"({"dtype":"f32"})", R"({"dtype":"f8"})"));
  load_replacing("," + flag, "");
  CHECK(Graph::load(folder / "changed").summary() == graph.summary());
}

TEST_CASE_FIXTURE(Saved, "format 1's lists of integers become typed attributes") {
  const auto load_format_1 = [&](const std::string& flag, const std::string& dtype) {
    load_replacing({{R"("keep_dims":false)", R"("keep_dims":)" + flag},
                    {R"({"dtype":"f32"})", R"({"dtype":)" + dtype + "}"},
                    {R"("bodies":[],)", ""}},
                   "1");
  };
  load_format_1("[0]", "[0]");
  CHECK(Graph::load(folder / "changed").summary() == graph.summary());
  CHECK_FAILS("2 is not a value of \"keep_dims\"", load_format_1("[2]", "[0]"));
  CHECK_FAILS("\"keep_dims\" must be one number, not []", load_format_1("[]", "[0]"));
  CHECK_FAILS("6 is not a value of \"dtype\"", load_format_1("[0]", "[6]"));
}

TEST_CASE_FIXTURE(Saved, "a damaged body is refused with its cause") {
  Graph::record([&](Recorder& r) {
    const auto step = [&](const Var& x) {
      return cond(
          less(x, 9), [&] { return x * frozen; }, [&] { return -x; });
    };
    r.output("y", iterate(step, r.placeholder("x", DType::f32, {}), 3));
  }).save(path);
  CHECK(Graph::load(path)(scalar(1)).item() == -9);

  CHECK_FAILS("body 2 contains itself", load_replacing(R"("if_true":0)", R"("if_true":2)"));
  CHECK_FAILS("body 1 belongs to another step too", load_replacing(R"("if_true":0)", R"("if_true":1)"));
  CHECK_FAILS("there is no body 3", load_replacing(R"("body":2)", R"("body":3)"));
  CHECK_FAILS("needs a body", load_replacing(R"("body":2,)", ""));
  CHECK_FAILS("body 3 belongs to no step", load_replacing("],\n\"assignments\"", ",{}],\n\"assignments\""));
  CHECK_FAILS("no earlier step of this body makes \"x\"", load_replacing(R"(["%0","%1"])", R"(["%0","x"])"));
  CHECK_FAILS("no earlier step makes \"%0\"", load_replacing(R"("inputs":["x")", R"("inputs":["%0")"));
  CHECK_FAILS("a body cannot hold", load_replacing(R"("placeholder":"%1")", R"("constant":"%1")"));
  CHECK_FAILS("value 0 of its body is f32[2], not f32[]",
              load_replacing(R"("placeholder":"%0","shape":[])", R"("placeholder":"%0","shape":[2])"));
  CHECK_FAILS("cannot hold 9 states", load_replacing(R"("states":1)", R"("states":9)"));
  CHECK_FAILS("the number of steps cannot be -3", load_replacing(R"("length":[3])", R"("length":[-3])"));
}

TEST_CASE_FIXTURE(Saved, "bodies nest 32 deep, in a program and in a file, and no deeper") {
  const std::function<Var(const Var&, int)> nest = [&](const Var& x, int depth) {
    return depth == 0 ? x + 1 : iterate([&](const Var& inner) { return nest(inner, depth - 1); }, x, 1);
  };
  const auto record = [&](int depth) {
    return Graph::record([&](Recorder& r) { r.output("y", nest(r.placeholder("x", DType::f32, {}), depth)); });
  };
  record(32).save(path);
  CHECK(Graph::load(path)(scalar(1)).item() == 2);
  CHECK_FAILS("nested more than 32 deep", record(33));

  // A chain far too long to follow by recursion, which the innermost body starts.
  const auto call = [](int body) {
    return fmt::format(R"({{"op":"recompute","inputs":[],"results":["r"],"attributes":{{"body":{}}}}})", body);
  };
  std::string chain;
  for (int body = 32; body < 50'000; ++body)
    chain += fmt::format(R"(,{{"steps":[{}],"results":["r"]}})", call(body + 1));
  const std::string end = "],\n\"assignments\"";
  CHECK_FAILS("nested more than 32 deep",
              load_replacing({{end, chain + end}, {"\"steps\":[\n", "\"steps\":[" + call(32) + ","}}, "2"));
}

TEST_CASE_FIXTURE(Saved, "a file cut at any length is an error") {
  for (auto size = std::filesystem::file_size(path); size-- > 0;) {
    std::filesystem::resize_file(path, size);
    CHECK_FAILS("truncated", Graph::load(path));
  }
}

TEST_CASE_FIXTURE(Saved, "a failed save leaves the old file whole") {
  const Graph unsavable = Graph::record([](Recorder& r) { r.placeholder("\xff", DType::f32, {}); });
  CHECK_FAILS("UTF-8", unsavable.save(path));
  CHECK(Graph::load(path).summary() == graph.summary());
}

TEST_CASE("a graph of a million ops records, runs, saves, loads and dies") {
  const ScratchFolder folder;
  const NamedTensors feeds{{"x", Tensor::full({}, 2, DType::f64)}};
  {
    const Graph graph = Graph::record([](Recorder& r) {
      Var y = r.placeholder("x", DType::f64, {});
      for (int i = 0; i < turns(1'000'000); ++i) y += 1;
      r.name("y", y);
    });
    CHECK(graph.run(feeds, {"y"}).at("y").item() == turns(1'000'000) + 2);
    graph.save(folder / "long");
  }
  CHECK(Graph::load(folder / "long").gradients(feeds, "y", {"x"}).at("x").item() == 1);
  release_cached_memory();
}

TEST_CASE_FIXTURE(Saved, "a constant is saved without its repeats") {
  const Var rows = broadcast_to(list({1, 2}), {100'000, 2});
  Graph::record([&](Recorder& r) { r.name("y", sum(r.placeholder("x", DType::f32, {}) * rows, 0)); }).save(path);
  CHECK(std::filesystem::file_size(path) < 1000);
  CHECK(values_of(Graph::load(path)(scalar(2))) == Values{200'000, 400'000});
  CHECK_FAILS("does not broadcast", load_replacing("[100000,2]", "[100000,3]"));
  CHECK_FAILS("a constant cannot have the shape", load_replacing("[100000,2]", "[null,2]"));
}

TEST_CASE_FIXTURE(Saved, "nested graphs may have cells of one name") {
  const Graph first = Graph::load(path);
  const Graph second = Graph::load(path);
  const Parameter own("w", scalar(2));
  const Graph both = Graph::record([&](Recorder& r) {
    const Var from_first = first(feeds, {"y"}).at("y");
    const Var difference = from_first - 3 * second(feeds, {"y"}).at("y");
    r.output("y", difference * own);
  });
  CHECK(both.parameter("w").is(own));
  CHECK(both.parameter("w_1").is(first.parameter("w")));
  both.save(path);
  CHECK(Graph::load(path).parameters().size() == 5);
  CHECK(values_of(Graph::load(path).run({}, {"y"}).at("y")) == Values{30, 75});
}

}  // namespace
}  // namespace lacuna::test
