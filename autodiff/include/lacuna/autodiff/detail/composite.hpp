#pragma once

#include <string_view>

#include "lacuna/autodiff/detail/map.hpp"
#include "lacuna/core/error.hpp"

namespace lacuna::detail {

/// One call of a function that is written in other ops and stands as one op. Errors carry its name, and
/// DetectNonFinite judges the valid entries of its result, not the steps on the way.
class Composite {
 public:
  template <class Body>
  static auto run(std::string_view name, std::initializer_list<Argument> operands, const Body& body) {
    const Composite call(name);
    try {
      auto result = body();
      call.judge(operands, argument(result));
      return result;
    } catch (const Error& error) {
      call.rethrow(error);
    }
  }

  Composite(const Composite&) = delete;
  Composite& operator=(const Composite&) = delete;
  ~Composite();

 private:
  explicit Composite(std::string_view name);

  void judge(std::initializer_list<Argument> operands, Argument result) const;
  [[noreturn]] void rethrow(const Error& error) const;

  std::string_view name_;
  bool is_inner_;
};

template <class X, class Body> auto composite(std::string_view name, const X& x, const Body& body) {
  return Composite::run(name, {argument(x)}, body);
}

template <class A, class B, class Body>
auto composite(std::string_view name, const A& a, const B& b, const Body& body) {
  return Composite::run(name, {argument(a), argument(b)}, body);
}

}  // namespace lacuna::detail
