// Seeded programs of nested loops and branches, against the same programs with C++ loops and ifs.
#include <lacuna/lacuna.hpp>

#include "tests/support/compare.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

struct Tree {
  enum class Kind : std::uint8_t { sequence, scan, iterate, while_loop, cond, recompute, leaf };

  Kind kind;
  int choice;
  std::vector<Tree> children = {};
};

Tree random_tree(std::mt19937& engine, int depth) {
  Tree tree{depth == 0 ? Tree::Kind::leaf : static_cast<Tree::Kind>(engine() % 6), static_cast<int>(engine() % 840)};
  for (int i = 0; depth > 0 && i < 2; ++i)
    tree.children.push_back(random_tree(engine, engine() % 3 == 0 ? 0 : depth - 1));
  return tree;
}

class Program {
 public:
  Program(const Tree& tree, std::int64_t width, bool unrolls)
      : tree_(tree), unrolls_(unrolls), matrix_("matrix", random_tensor({width, width}, DType::f64, 1, -0.3, 0.3)) {}

  /// From a start [width] and readings [steps, width], in which NaN is a gap.
  Var operator()(const Var& start, const Var& readings) {
    readings_ = mask_nan(readings);
    Var result = sum(sin(run(tree_, start, 0.5 * start)));
    readings_ = {};
    return result;
  }
  const Parameter& matrix() const { return matrix_; }
  Var cells() const { return stack({Var(level_), cast(rng_.state()(1), DType::f64)}); }

 private:
  Var leaf(int choice, const Var& x, const Var& outer) {
    if (choice == 0) return tanh(matmul(matrix_, x) + outer);
    if (choice == 1) return x * uniform(rng_, x.shape(), {.low = 0.5, .dtype = DType::f64});
    if (choice == 2) return concat({x(Slice{1}), outer(Slice{0, 1})}) * cos(flip(x, 0));
    if (choice == 3) return softmax(x * outer) + take(matrix_, argmax(x, 0));
    if (choice == 4) return 0.5 * x + detach(x) * sum(outer) / x.size();
    if (choice == 5) return flip(x, 0);
    level_.assign(0.5 * level_ + mean(x));
    return x * cos(level_);
  }

  Var scanned(const Tree& tree, const Var& x) {
    const bool reverse = tree.choice % 2 == 1;
    using Carry = std::pair<Var, Var>;
    const auto step = [&](const Carry& state, const Masked& reading) {
      const Var next = run(tree.children[0], state.first + reading.fill(state.second), x);
      return std::tuple{Carry{tanh(next), state.first}, next * reading};
    };
    Carry state{x, -x};
    std::vector<Masked> ys{mask_nan(full_like(x, nan))(new_axis)};
    for (std::int64_t done = 0; unrolls_ && done < readings_.shape()[0]; ++done) {
      std::tie(state, ys.emplace_back()) = step(state, readings_(reverse ? -1 - done : done));
      ys.back() = ys.back()(new_axis);
    }
    if (!unrolls_) std::tie(state, ys.emplace_back()) = scan(step, state, readings_, {.reverse = reverse});
    return state.first + mean(concat(ys), 0).fill(state.second);
  }

  Var repeated(const Tree& tree, Var x) {
    const auto step = [&, outer = x](const Var& state) { return run(tree.children[0], state, outer); };
    const Var steps =
        tree.choice % 2 == 0 ? full({}, tree.choice % 3, DType::i64) : cast(greater(x(0), 0), DType::i64) + 1;
    if (!unrolls_) return iterate(step, x, steps);
    for (auto left = steps.item<std::int64_t>(); left > 0; --left) x = step(x);
    return x;
  }

  Var conditioned(const Tree& tree, const Var& x) {
    using Carry = std::pair<Var, Var>;
    const auto goes_on = [&](const Carry& state) { return less(state.second, 1.5 + state.first(0)); };
    const auto step = [&](const Carry& state) {
      return Carry{sin(run(tree.children[0], state.first, x)), state.second + 1};
    };
    Carry state{sin(x), full({}, tree.choice % 2, DType::f64)};
    if (!unrolls_) return while_loop(goes_on, step, state).first;
    while (goes_on(state).item<bool>()) state = step(state);
    return state.first;
  }

  Var run(const Tree& tree, const Var& x, const Var& outer) {
    const auto first = [&] { return run(tree.children[0], x, outer); };
    const auto second = [&](const Var& given) { return run(tree.children[1], given, x); };
    switch (tree.kind) {
      case Tree::Kind::sequence:
        return second(first());
      case Tree::Kind::scan:
        return scanned(tree, x);
      case Tree::Kind::iterate:
        return repeated(tree, x);
      case Tree::Kind::while_loop:
        return conditioned(tree, x);
      case Tree::Kind::cond:
        if (unrolls_) return x(1).item() > 0 ? first() : second(outer);
        return cond(greater(x(1), 0), first, [&] { return second(outer); });
      case Tree::Kind::recompute:
        return unrolls_ ? second(first()) : recompute(second)(first());
      default:
        return leaf(tree.choice % 7, x, outer);
    }
  }

  const Tree& tree_;
  bool unrolls_;
  Parameter matrix_;
  State level_{"level", Tensor::zeros({}, DType::f64)};
  Rng rng_{3};
  Masked readings_;
};

/// The value, its gradients, and the gradients of a function of those.
template <class Function>
std::vector<Var> derivatives(Function&& function, const Parameter& matrix, const Var& start, const Var& readings) {
  const std::vector<Var> targets{track(start), track(readings), matrix};
  std::vector<Var> results{function(targets[0], targets[1])};
  Var roughness = zeros({}, DType::f64);
  for (const Var& slope : grad(results[0], targets, {.differentiable = true})) {
    roughness += sum(sin(slope));
    results.push_back(slope);
  }
  for (const Var& curvature : grad(roughness, targets)) results.push_back(curvature);
  return results;
}

Graph recorded(std::int64_t width, const std::function<std::vector<Var>(const Var&, const Var&)>& function) {
  return Graph::record([&](Recorder& r) {
    const Var start = r.placeholder("start", DType::f64, {width});
    int position = 0;
    for (const Var& result : function(start, r.placeholder("readings", DType::f64, {any_size, width}))) {
      r.output(std::to_string(position++), result);
    }
  });
}

void check_twins(unsigned seed, std::int64_t width) {
  std::mt19937 engine(seed);
  const Tree tree = random_tree(engine, 1 + seed % 3);
  const Var start = random_tensor({width}, DType::f64, seed);
  const Var full_readings = random_tensor({seed % 4, width}, DType::f64, seed + 1);
  const Var readings = where(greater(full_readings, 0.5), nan, full_readings);
  const ScratchFolder folder;

  Program twin(tree, width, true);
  const std::vector<Var> wanted = derivatives(twin, twin.matrix(), start, readings);
  const auto check = [&](const std::string& mode, const std::function<std::vector<Var>(Program&)>& run,
                         bool shares_cells = true) {
    CAPTURE(mode);
    Program program(tree, width, false);
    const std::vector<Var> found = run(program);
    REQUIRE(found.size() == wanted.size());
    for (std::size_t i = 0; i < found.size(); ++i) check_close(found[i], wanted[i], 1e-9);
    if (shares_cells) check_close(program.cells(), twin.cells(), 1e-9);
  };
  const auto whole = [](Program& program) {
    return [&](const Var& x, const Var& rows) { return derivatives(program, program.matrix(), x, rows); };
  };
  const auto forward = [&](Program& program) {
    return recorded(width, [&](const Var& x, const Var& rows) { return std::vector{program(x, rows)}; });
  };

  check("eager", [&](Program& program) { return whole(program)(start, readings); });
  check("compiled", [&](Program& program) { return compile(whole(program))(start, readings); });
  check("recorded", [&](Program& program) { return recorded(width, whole(program))(std::vector{start, readings}); });
  check("recorded, then differentiated",
        [&](Program& program) { return derivatives(forward(program), program.matrix(), start, readings); });
  check("compiled, then differentiated", [&](Program& program) {
    auto piece = compile([&](const Var& x, const Var& rows) { return program(x, rows); }, {.differentiable = true});
    return derivatives(piece, program.matrix(), start, readings);
  });
  check(
      "saved, loaded and compiled",
      [&](Program& program) {
        recorded(width, whole(program)).save(folder / "graph");
        const Graph loaded = Graph::load(folder / "graph");
        return compile([&](const Var& x, const Var& rows) { return loaded(std::vector{x, rows}); })(start, readings);
      },
      false);
}

}  // namespace

// Values of 3 elements make flat programs, and those of 70 plans.
TEST_CASE("loops and branches agree with their unrolled twins to the second derivative, in every mode") {
  for (unsigned seed = 0; seed < 90; ++seed) {
    CAPTURE(seed);
    check_twins(seed, seed % 5 == 4 ? 70 : 3);
  }
}

}  // namespace lacuna::test
