#include "autodiff/src/engine/integers.hpp"

#include <algorithm>

#include "autodiff/src/engine/recording.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna {

using detail::fail;

namespace {

// Far above any rank or number of parts, and it keeps a list's length within an int.
constexpr std::int64_t longest_list = std::int64_t{1} << 24;

void require_integers(const Var& values, int most_axes) {
  if (!is_integer(values.dtype()) || values.rank() > most_axes || !values.shape().is_fixed() ||
      values.size() > longest_list) {
    fail("sizes, axes and bounds must be an integer scalar{}, not {}",
         most_axes > 0 ? " or a list of fixed length" : "", detail::describe(values));
  }
}

}  // namespace

Integers::Integers(Dims numbers) : known_(std::move(numbers)) {
  if (detail::has_unknown(known_)) {
    fail("{} holds any_size, which has no number until the Graph runs; use extent or shape_of",
         detail::list_text(known_));
  }
}

Integers::Integers(std::initializer_list<Entry> entries) {
  if (std::ranges::none_of(entries, [](const Entry& entry) { return entry.value_.has_value(); })) {
    Dims numbers;
    for (const Entry& entry : entries) numbers.push_back(entry.number_);
    *this = Integers(std::move(numbers));
    return;
  }
  // Braces around one Var copy it, as `{shape_of(x)}` does.
  if (entries.size() == 1) {
    read(entries.begin()->value_);
    return;
  }
  detail::VarList scalars;
  for (const Entry& entry : entries) {
    scalars.push_back(entry.value_.has_value() ? entry.value_ : detail::to_var(entry.number_)(0));
  }
  *this = detail::integers_from(scalars);
}

void Integers::read(const Var& values) {
  require_integers(values, 1);
  if (!detail::is_symbolic(values)) {
    const Tensor numbers = cast(values, DType::i64).value().contiguous();
    *this = Integers(Dims(std::span(numbers.data<std::int64_t>(), numbers.size())));
    return;
  }
  known_ = detail::Recording::current().known_numbers(values);
  dynamic_ = cast(values.rank() == 0 ? values(new_axis) : values, DType::i64);
}

namespace detail {

std::string names_text(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + (name.empty() ? "_" : name);
  return fmt::format("({})", text);
}

Integers IntegersAccess::resolve(const Axes& axes, int rank, const std::vector<std::string>* names) {
  if (axes.all_) return axis_range(rank);
  if (axes.names_.empty()) return axes.numbers_;
  Dims numbers;
  for (const std::string& name : axes.names_) {
    if (names == nullptr) fail("no axis is named \"{}\": the value has no names; use Masked::rename", name);
    const auto found = std::ranges::find(*names, name);
    if (name.empty() || found == names->end()) fail("no axis of {} is named \"{}\"", names_text(*names), name);
    numbers.push_back(found - names->begin());
  }
  return numbers;
}

Var to_var(const Integers& list) {
  if (IntegersAccess::dynamic(list).has_value()) return IntegersAccess::dynamic(list);
  return Tensor::from(std::span<const std::int64_t>(IntegersAccess::known(list)), {list.size()});
}

Var entry_of(const Integers& list, int position) {
  const std::int64_t number = IntegersAccess::known(list)[position];
  return number == any_size ? IntegersAccess::dynamic(list)(position) : Var(Tensor::full({}, number, DType::i64));
}

Integers integers_from(std::span<const Var> scalars) {
  Dims known;
  for (const Var& scalar : scalars) {
    require_integers(scalar, 0);
    known.push_back(is_symbolic(scalar) ? any_size : scalar.item<std::int64_t>());
  }
  if (std::ranges::none_of(scalars, is_symbolic)) return known;
  std::vector<Var> parts;
  for (const Var& scalar : scalars) parts.push_back(cast(scalar, DType::i64));
  return IntegersAccess::with_dynamic(std::move(known), stack(parts));
}

Integers sizes_of(const Var& x) { return x.shape().is_fixed() ? Integers(x.shape()) : Integers(shape_of(x)); }

}  // namespace detail
}  // namespace lacuna
