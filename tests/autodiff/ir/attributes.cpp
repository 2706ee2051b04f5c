#include "autodiff/src/ir/attributes.hpp"

#include <limits>

#include "autodiff/src/ops/cumulating.hpp"
#include "autodiff/src/ops/reducing.hpp"
#include "lacuna/autodiff/graph.hpp"
#include "tests/autodiff/values.hpp"

namespace lacuna::test {
namespace {

using detail::Attributes;

struct RealAndCode {
  double rate = 0;
  detail::Code code = {};
  detail::Fields fields() { return {{"rate", &rate}, {"code", &code}}; }
};

TEST_CASE("attributes are read only as the struct that they hold") {
  const Attributes attributes = detail::Reduction{{0, 2}, true};
  CHECK(attributes.as<detail::Reduction>().keep_dims);
  CHECK_FALSE(attributes.is<detail::ValidCount>());
  CHECK_FAILS("the attributes {axes, keep_dims} are not of the type", attributes.as<detail::Cumulation>());
  CHECK_FAILS("the attributes {} are not of the type", Attributes().as<detail::Reduction>());
}

TEST_CASE("copies of attributes share their struct, and a change reaches none of them") {
  const Attributes attributes = detail::Reduction{1};
  CHECK(&Attributes(attributes).as<detail::Reduction>() == &attributes.as<detail::Reduction>());
  const Attributes kept =
      attributes.changed([](const detail::Fields& fields) { *std::get<bool*>(fields[1].member) = true; });
  CHECK(kept.as<detail::Reduction>().keep_dims);
  CHECK_FALSE(attributes.as<detail::Reduction>().keep_dims);
}

TEST_CASE("attributes compare by value, and code by its address") {
  const auto same = [](const Attributes& a, const Attributes& b) { return a == b && a.hash() == b.hash(); };
  CHECK(same({}, {}));
  CHECK(same(detail::Reduction{{0, 2}}, detail::Reduction{{0, 2}}));
  CHECK_FALSE(same(detail::Reduction{1}, detail::Reduction{1, true}));
  CHECK_FALSE(same(detail::Reduction{1}, detail::Cumulation{1}));
  constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
  const detail::Code code = std::make_shared<int>();
  CHECK(same(RealAndCode{not_a_number, code}, RealAndCode{not_a_number, code}));
  CHECK_FALSE(same(RealAndCode{0, code}, RealAndCode{0, std::make_shared<int>()}));
}

TEST_CASE("attributes are dynamic while a member is a value of a recording") {
  Graph::record([](Recorder& r) {
    const Attributes dynamic = detail::Reduction{r.placeholder("first", DType::i64, {1})};
    CHECK(dynamic.has_dynamic());
    CHECK_FALSE((dynamic == Attributes(detail::Reduction{r.placeholder("second", DType::i64, {1})})));
    const auto fix = [](const detail::Fields& fields) { *std::get<Integers*>(fields[0].member) = 0; };
    CHECK_FALSE(dynamic.changed(fix).has_dynamic());
  });
}

}  // namespace
}  // namespace lacuna::test
