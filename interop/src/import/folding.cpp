#include "interop/src/import/folding.hpp"

#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

// An op that only moves entries is run twice, with 0 and then 1 in place of those that are not known. Where the two
// results agree, the entry is known.
namespace lacuna::interop::importing {
namespace {

// Room for two numbers for each axis, as a padding has.
bool is_small(const Value& value) {
  if (!value.var.has_value()) return false;
  const Shape& shape = value.var.shape();
  const auto is_short = [](std::int64_t extent) { return extent <= 2 * max_rank; };
  return shape.rank() <= 2 && shape.is_fixed() && is_short(shape.size()) && std::ranges::all_of(shape.dims(), is_short);
}

bool is_moved(Role role) { return role == Role::moved || role == Role::table; }

bool can_stand_in(const Value& input, Role role) {
  if (input.sequence) return false;
  if (!input.var.has_value() || role == Role::sizes) return true;
  // What is done with weights gives no sizes, and a product of many small ones can be large on the way.
  if (role == Role::weight || !is_small(input)) return false;
  return input.is_constant() || (is_moved(role) && is_integer(input.var.dtype()));
}

bool has_gaps(const Value& input, Role role) {
  return input.var.has_value() && (role == Role::sizes ? !input.var.shape().is_fixed() : !input.is_constant());
}

Tensor stand_in(const Value& input, Role role, int filling) {
  const DType dtype = input.var.dtype();
  if (role == Role::sizes) {
    Dims extents = input.var.shape().dims();
    std::ranges::replace(extents, any_size, filling);
    return Tensor::zeros({}, dtype).broadcast_to(extents);
  }
  if (!input.known.has_value()) return Tensor::full(input.var.shape(), filling, dtype);
  return input.is_constant() ? input.known : where(input.gaps, filling, input.known).value();
}

}  // namespace

void fold(const Converter& converter, const std::vector<Value>& inputs, std::vector<Value>& outputs,
          const Trial& trial) {
  if (!std::ranges::all_of(outputs, is_small)) return;
  bool is_partial = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!can_stand_in(inputs[i], converter.role(i))) return;
    is_partial = is_partial || has_gaps(inputs[i], converter.role(i));
  }
  const auto run_with = [&](int filling) {
    std::vector<Value> stand_ins(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].var.has_value()) continue;
      const Tensor entries = stand_in(inputs[i], converter.role(i), filling);
      stand_ins[i] = {entries, entries, {}, inputs[i].narrow};
    }
    return trial(std::move(stand_ins));
  };
  const std::vector<Value> first = run_with(0);
  const std::vector<Value> second = is_partial ? run_with(1) : first;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (is_partial && !is_integer(first[i].var.dtype())) continue;
    outputs[i].known = first[i].var.value();
    if (!is_partial) continue;
    const Var gaps = not_equal(first[i].var, second[i].var);
    if (max(gaps).item<bool>()) outputs[i].gaps = gaps.value();
  }
}

}  // namespace lacuna::interop::importing
