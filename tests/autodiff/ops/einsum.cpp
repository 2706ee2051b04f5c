#include "lacuna/autodiff/einsum.hpp"

#include <map>

#include "lacuna/autodiff/shapes.hpp"
#include "tests/autodiff/ops/literals.hpp"

namespace lacuna::test {
namespace {

// An equation with every label written out, and the shapes of its operands.
struct Problem {
  std::vector<std::string> terms;
  std::string output;
  std::vector<Shape> shapes;

  std::string equation() const {
    std::string text;
    for (const std::string& term : terms) text += term + ",";
    text.back() = '-';
    return text + ">" + output;
  }

  // Small whole numbers, so that every order of summation is exact.
  std::vector<Var> operands(DType dtype) const {
    std::vector<Var> all;
    all.reserve(shapes.size());
    for (const Shape& shape : shapes) all.push_back(cast(random_tensor(shape, DType::i64, all.size(), -5, 5), dtype));
    return all;
  }
};

// The definition: one product for each assignment of positions to labels.
Tensor by_definition(const Problem& problem) {
  std::map<char, std::int64_t> extents;
  for (std::size_t i = 0; i < problem.terms.size(); ++i) {
    for (int axis = 0; axis < problem.shapes[i].rank(); ++axis) {
      std::int64_t& extent = extents.try_emplace(problem.terms[i][axis], 1).first->second;
      if (extent == 1) extent = problem.shapes[i][axis];
    }
  }
  Dims output_extents;
  for (const char label : problem.output) output_extents.push_back(extents[label]);
  const Shape output_shape(output_extents);
  std::int64_t assignments = 1;
  for (const auto& [label, extent] : extents) assignments *= extent;

  std::vector<List> values;
  for (const Var& operand : problem.operands(DType::f64)) values.push_back(listed(operand));
  List result(output_shape.size());
  for (std::int64_t number = 0; number < assignments; ++number) {
    std::map<char, std::int64_t> at;
    std::int64_t rest = number;
    for (const auto& [label, extent] : extents) at[label] = std::exchange(rest, rest / extent) % extent;
    const auto offset = [&](const std::string& labels, const Shape& shape) {
      std::int64_t total = 0;
      for (int axis = 0; axis < shape.rank(); ++axis) total = total * shape[axis] + at[labels[axis]] % shape[axis];
      return total;
    };
    double product = 1;
    for (std::size_t i = 0; i < values.size(); ++i) product *= values[i][offset(problem.terms[i], problem.shapes[i])];
    result[offset(problem.output, output_shape)] += product;
  }
  return Tensor::from(result, output_shape);
}

Problem random_problem(std::minstd_rand& engine) {
  constexpr std::int64_t extents[] = {2, 3, 1, 2, 4, 0};
  Problem problem;
  std::string used;
  for (auto operands = 1 + engine() % 4; operands > 0; --operands) {
    std::string& term = problem.terms.emplace_back();
    const auto broadcast = engine() % 12;
    Dims shape;
    for (auto rank = engine() % 5; rank > 0; --rank) {
      const auto label = engine() % (engine() % 10 == 0 ? 6 : 5);
      term += static_cast<char>('a' + label);
      shape.push_back(label == broadcast ? 1 : extents[label]);
      if (used.find(term.back()) == std::string::npos) used += term.back();
    }
    problem.shapes.emplace_back(shape);
  }
  std::ranges::shuffle(used, engine);
  problem.output = used.substr(0, engine() % (used.size() + 1));
  return problem;
}

void check_same(const Var& result, const Var& expected) {
  CHECK(result.shape() == expected.shape());
  CHECK(listed(result) == listed(expected));
}

}  // namespace

TEST_CASE("random equations give what their definition gives") {
  std::minstd_rand engine(1);
  for (int round = 0; round < 1000; ++round) {
    const Problem problem = random_problem(engine);
    CAPTURE(problem.equation());
    check_same(einsum(problem.equation(), problem.operands(round % 4 == 0 ? DType::i64 : DType::f64)),
               by_definition(problem));
  }
}

TEST_CASE("an implicit output is the ellipsis and then the single letters in order") {
  const Var x = grid({2, 3, 3});
  check_same(einsum("baB", x), einsum("baB->Bab", x));
  check_same(einsum("a...", x), einsum("abc->bca", x));
  check_same(einsum("...ii", x), reals({12, 39}));
  check_same(einsum(" , ", reals({2}, {}), reals({3}, {})), reals({6}, {}));
}

TEST_CASE("the axes of an ellipsis broadcast from the right, and are summed if the output has none") {
  const Var a = grid({2, 1, 2, 3});
  const Var b = grid({4, 3, 2});
  check_same(einsum("...ij, ...jk -> ...ik", a, b), matmul(a, b));
  check_same(einsum("i...k->ki", b), transpose(sum(b, 1)));
}

TEST_CASE("a term with a hidden factor is left out, or hides the result") {
  const Masked a = with_gaps(reals({1, gap, gap, gap, 3, 4}, {3, 2}));
  const Var b = reals({10, 100});
  CHECK(listed(einsum("ij,j", a, b)) == List{10, gap, 430});
  CHECK(listed(einsum("ij,j", {a, Masked(b)}, {.missing = Missing::propagate})) == List{gap, gap, 430});
  const Masked empty(Tensor::zeros({1, 0}, DType::f64));
  for (const Missing missing : {Missing::skip, Missing::propagate}) {
    CHECK(listed(einsum("ij->i", {empty}, {.missing = missing})) == List{gap});
  }
  CHECK(listed(einsum("ij,j", a, with_gaps(reals({gap, 2})))) == List{gap, gap, 8});
}

TEST_CASE("a bad equation is an error that says what is wrong") {
  const Var x = grid({2, 3});
  CHECK_FAILS("has 2 operands, but 1 were given", einsum("ij,jk", x));
  CHECK_FAILS("but 0 were given", einsum("", std::vector<Var>{}));
  CHECK_FAILS("\"i\" does not fit operand 0, which has 2 axes", einsum("i", x));
  CHECK_FAILS("does not fit operand 0", einsum("ijk...", x));
  CHECK_FAILS("only letters", einsum("i1", x));
  CHECK_FAILS("only letters", einsum("...i...", x));
  CHECK_FAILS("only letters", einsum("ij->i->j", x));
  CHECK_FAILS("the output has the label 'k'", einsum("ij->k", x));
  CHECK_FAILS("the output repeats the label 'i'", einsum("ij->ii", x));
  CHECK_FAILS("the label 'j' has both size 3 and size 2", einsum("ij,jk", x, x));
  CHECK_FAILS("axis -2 of \"...\" has both", einsum("...,...", x, transpose(x)));
  CHECK_FAILS("different sizes, 2 and 3", einsum("ii", x));
  CHECK_FAILS("does not mix", einsum("ij,ij", x, cast(x, DType::f32)));
}

}  // namespace lacuna::test
