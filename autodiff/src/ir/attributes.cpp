#include "autodiff/src/ir/attributes.hpp"

#include <algorithm>
#include <bit>
#include <string>

namespace lacuna::detail {
namespace {

// What stands for a member when two are compared. A real goes by its bits, so NaN equals itself and -0 is not 0.
Dims identity_of(const Field& field) {
  if (const auto* list = std::get_if<Integers*>(&field.member)) return numbers_in(**list);
  if (const auto* number = std::get_if<std::int64_t*>(&field.member)) return {**number};
  if (const auto* flag = std::get_if<bool*>(&field.member)) return {**flag ? 1 : 0};
  if (const auto* dtype = std::get_if<DType*>(&field.member)) return {static_cast<std::int64_t>(**dtype)};
  if (const auto* choice = std::get_if<Choice>(&field.member)) return {*choice->value};
  if (double* const* real = std::get_if<double*>(&field.member)) return {std::bit_cast<std::int64_t>(**real)};
  Body* const* body = std::get_if<Body*>(&field.member);
  const void* address = body != nullptr ? (*body)->get() : std::get<Code*>(field.member)->get();
  return {reinterpret_cast<std::intptr_t>(address)};
}

}  // namespace

bool Attributes::has_code() const {
  return std::ranges::any_of(fields(), [](const Field& field) { return std::holds_alternative<Code*>(field.member); });
}

bool operator==(const Attributes& a, const Attributes& b) {
  if (a.holder_.get() == b.holder_.get()) return true;
  if (!a.holder_ || !b.holder_ || a.holder_->type != b.holder_->type || a.has_dynamic() || b.has_dynamic())
    return false;
  return std::ranges::equal(a.fields(), b.fields(), [](const Field& first, const Field& second) {
    return first.name == second.name && identity_of(first) == identity_of(second);
  });
}

std::size_t Attributes::hash() const {
  std::size_t hash = 0;
  for (const Field& field : fields()) {
    for (const std::int64_t number : identity_of(field)) hash = hash * 1'000'003 + static_cast<std::size_t>(number);
  }
  return hash;
}

void Attributes::fail_as_other_type() const {
  std::string names;
  for (const Field& field : fields()) names += fmt::format("{}{}", names.empty() ? "" : ", ", field.name);
  fail("the attributes {{{}}} are not of the type that the op declares", names);
}

}  // namespace lacuna::detail
