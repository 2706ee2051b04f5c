#include "autodiff/src/graph/attribute_json.hpp"

#include <bit>

namespace lacuna::detail {
namespace {

template <class... Cases> struct Overloaded : Cases... { using Cases::operator()...; };
template <class... Cases> Overloaded(Cases...) -> Overloaded<Cases...>;

std::int64_t up_to(std::int64_t last, const Field& field, std::int64_t value) {
  if (value < 0 || value > last) fail("{} is not a value of \"{}\"", value, field.name);
  return value;
}

}  // namespace

Json numbers_json(const Dims& numbers) {
  Json list = Json::array();
  for (const std::int64_t number : numbers) list.push_back(number == any_size ? Json() : Json(number));
  return list;
}

Dims numbers_of(const Json& list) {
  Dims numbers;
  for (const Json& number : list.list()) numbers.push_back(number.is_null() ? any_size : number.integer());
  return numbers;
}

// A real goes by its bits, as a scalar constant does, since JSON has no infinity.
Json member_json(const Field& field, const std::function<std::int64_t(const GraphData&)>& position_of) {
  return std::visit(Overloaded{
                        [](Integers* list) { return numbers_json(numbers_in(*list)); },
                        [](std::int64_t* number) { return Json(*number); },
                        [](bool* flag) { return Json(*flag); },
                        [](double* real) {
                          return Json{{"bits", std::bit_cast<std::uint64_t>(*real)}};
                        },
                        [](DType* dtype) { return Json(to_string(*dtype)); },
                        [](Choice choice) { return Json(*choice.value); },
                        [&](Body* body) { return Json(position_of(**body)); },
                        [](Code* /*code*/) { return Json(); },
                    },
                    field.member);
}

void set_member(const Field& field, const Json& value, const std::function<Body(std::int64_t)>& body_at) {
  std::visit(Overloaded{
                 [&](Integers* list) { *list = IntegersAccess::with_dynamic(numbers_of(value), {}); },
                 [&](std::int64_t* number) { *number = value.integer(); },
                 [&](bool* flag) { *flag = value.boolean(); },
                 [&](double* real) { *real = std::bit_cast<double>(value.at("bits").unsigned_integer()); },
                 [&](DType* dtype) { *dtype = enum_of(value, DType::boolean); },
                 [&](Choice choice) { *choice.value = up_to(choice.last, field, value.integer()); },
                 [&](Body* body) { *body = body_at(value.integer()); },
                 [&](Code* /*code*/) { fail("\"{}\" is C++ code, which a file cannot hold", field.name); },
             },
             field.member);
}

Json migrated_from_format_1(const Field& field, const Json& list) {
  if (std::holds_alternative<Integers*>(field.member)) return list;
  const Dims numbers = numbers_of(list);
  if (numbers.size() != 1) fail("\"{}\" must be one number, not {}", field.name, list_text(numbers));
  if (std::holds_alternative<bool*>(field.member)) return up_to(1, field, numbers[0]) == 1;
  if (std::holds_alternative<DType*>(field.member)) {
    return to_string(static_cast<DType>(up_to(static_cast<int>(DType::boolean), field, numbers[0])));
  }
  return list.list()[0];
}

}  // namespace lacuna::detail
