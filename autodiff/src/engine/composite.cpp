#include "lacuna/autodiff/detail/composite.hpp"

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/detector.hpp"

namespace lacuna::detail {
namespace {

Var valid_entries(const Argument& x) { return x.masked != nullptr ? x.masked->zero_filled() : *x.plain; }

}  // namespace

Composite::Composite(std::string_view name) : name_(name), is_inner_(std::exchange(thread_context.inside_op, true)) {}
Composite::~Composite() { thread_context.inside_op = is_inner_; }

void Composite::judge(std::initializer_list<Argument> operands, Argument result) const {
  if (!thread_context.detects_non_finite || is_inner_ || thread_context.recording != nullptr) return;
  VarList sources;
  for (const Argument& operand : operands) {
    if (operand.number == nullptr) sources.push_back(valid_entries(operand));
  }
  require_nothing_made(name_, Inputs(sources), valid_entries(result));
}

void Composite::rethrow(const Error& error) const {
  // The masked form of an op has the name of the plain op that it calls.
  const std::string_view message = error.what();
  if (is_inner_ || message.substr(0, message.find_first_of("(:")) == name_) throw;
  rethrow_about(name_);
}

}  // namespace lacuna::detail
