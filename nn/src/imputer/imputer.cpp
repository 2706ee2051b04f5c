#include "lacuna/nn/imputer.hpp"

#include "core/src/file_kind.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/segments.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "nn/src/imputer/model.hpp"
#include "nn/src/imputer/practice.hpp"

namespace lacuna::detail::imputer {
namespace {

constexpr FileKind imputer_kind{"imputer", 1};

void require_same_kind(const Outline& outline, const Given& given) {
  if (given.numbers.shape()[1] != outline.numbers || given.categories.shape()[1] != std::ssize(outline.labels)) {
    fail("it was fitted on {} numeric columns and {} of categories, and these rows have {} and {}", outline.numbers,
         outline.labels.size(), given.numbers.shape()[1], given.categories.shape()[1]);
  }
  if (given.has_times != outline.has_times) {
    fail("it was fitted {} times, and these rows have {}", outline.has_times ? "with" : "without",
         outline.has_times ? "none" : "some");
  }
  if (outline.has_groups && !given.has_groups) fail("it was fitted with groups, and these rows have none");
  if (given.has_groups && !outline.has_groups && !outline.has_times)
    fail("it was fitted on independent rows, and these have groups");
}

// A later file may differ from the first in ways that no spread foresees. Few rows show nothing.
std::optional<Trials> trials_on(const ImputerModel& model, const Sheet& sheet) {
  if (sheet.cells.size() < 2000) return std::nullopt;
  Sheet sample = sample_of(sheet, std::max<std::int64_t>(200'000 / model.columns.count(), 1000), 200);
  const Var is_held = Practice(sample, model.features.is_series(), 0).cells_to_hold_out(held_out_share);
  const Masked held = mask(sample.cells, is_held);
  sample.cells = mask(sample.cells, !is_held);
  return model.try_methods(sample, held, model.networks);
}

// [3, rows, columns], in the sheet's order: the fills, and the low and the high ends of their intervals.
Var fills_of(const ImputerModel& model, const Sheet& sheet, double coverage) {
  const Habits habits = model.columns.habits();
  // A series that breaks a column's habits is free of them.
  const Var is_free = take(segment_max(habits.broken_by(sheet.cells), sheet.series, sheet.rows() + 1), sheet.series);
  const Var widening = model.verdict.widening(coverage, trials_on(model, sheet)) * model.columns.scale();
  const Var methods = reshape(model.verdict.methods(), {1, -1, 1});
  std::vector<Var> pieces{zeros({3, 0, model.columns.count()}, sheet.cells.dtype())};
  model.estimate(sheet, model.networks, [&](Slice rows, const Estimates& estimates) {
    const auto tidied = [&](const Var& values, Var (*whole)(const Var&)) {
      return where(is_free(rows), values, habits.imposed_on(values, whole));
    };
    const Var fills =
        tidied(take_along_axis(estimates.values, methods, 2)(ellipsis, 0), [](const Var& x) { return round(x); });
    // Rounding inwards leaves out no value that the column could hold.
    const Var low = tidied(fills - estimates.spreads * widening, [](const Var& x) { return ceil(x - 1e-6); });
    const Var high = tidied(fills + estimates.spreads * widening, [](const Var& x) { return floor(x + 1e-6); });
    pieces.push_back(cast(stack({fills, minimum(low, fills), maximum(high, fills)}), sheet.cells.dtype()));
  });
  return concat(pieces, 1);
}

Tensor saved_outline(const Outline& outline) {
  std::vector<std::int64_t> list{outline.numbers,    outline.has_times ? 1 : 0, outline.has_groups ? 1 : 0,
                                 outline.periods,    outline.networks,          outline.size.width,
                                 outline.size.blocks};
  list.insert(list.end(), outline.labels.begin(), outline.labels.end());
  return Tensor::from(list, {list.size()});
}

// The bounds keep a damaged file from asking for much more memory than any that was fitted.
Outline loaded_outline(const Tensor& saved) {
  const std::vector<std::int64_t> list = saved.to_vector<std::int64_t>();
  std::size_t read = 0;
  const auto next = [&](std::int64_t least, std::int64_t most) {
    if (read == list.size() || list[read] < least || list[read] > most)
      fail("its outline is damaged, at entry {}", read);
    return list[read++];
  };
  Outline outline{next(0, most_channels),
                  {},
                  next(0, 1) == 1,
                  next(0, 1) == 1,
                  next(0, most_periods),
                  next(1, most_networks),
                  {next(1, widest_network), next(1, 8)}};
  while (read < list.size()) outline.labels.push_back(next(1, most_channels));
  return outline;
}

}  // namespace
}  // namespace lacuna::detail::imputer

namespace lacuna::nn {

using detail::with_context;
using namespace detail::imputer;

std::string to_string(ImputerMethod method) {
  constexpr std::array<const char*, method_count> names{"typical", "interpolation", "regression", "network", "blend"};
  if (static_cast<std::size_t>(method) >= names.size())
    detail::fail("{} is not an ImputerMethod", static_cast<int>(method));
  return names[static_cast<std::size_t>(method)];
}

Imputer Imputer::fit(const ImputerRows& rows, const ImputerOptions& options) {
  return Imputer(with_context("Imputer::fit", [&] { return detail::fit_imputer(Given(rows), options); }));
}

Imputation Imputer::operator()(const ImputerRows& rows, ImputationOptions options) const {
  return with_context("Imputer", [&]() -> Imputation {
    if (!(options.coverage >= 0.01 && options.coverage <= 0.99)) {
      detail::fail("the coverage must be from 0.01 to 0.99, not {}", options.coverage);
    }
    const Given given(rows);
    require_same_kind(model_->outline, given);
    const Var order = order_in_time(given);
    Sheet sheet = sheet_of(given, order);
    sheet.cells = model_->columns.familiar(sheet.cells);
    const Var fills = fills_of(*model_, sheet, options.coverage);

    const Var back = argsort(order);
    const auto part = [&](const Var& cells, Slice columns) {
      return mask_nan(Masked(take(cells(ellipsis, columns), back), model_->columns.learnt()(columns)));
    };
    const Slice numbers{0, model_->outline.numbers};
    const Var is_gap = !given.numbers.valid();
    return {given.numbers.fill(part(fills(0), numbers)),
            given.categories.fill(cast(part(fills(0), Slice{model_->outline.numbers}), DType::i64)),
            mask(part(fills(1), numbers), is_gap), mask(part(fills(2), numbers), is_gap)};
  });
}

ImputerReport Imputer::report() const { return model_->verdict.report(); }

void Imputer::save(const std::filesystem::path& path) const {
  NamedTensors tensors = model_->store.state_dict();
  tensors["outline"] = saved_outline(model_->outline);
  save_safetensors(path, tensors, imputer_kind.metadata());
}

Imputer Imputer::load(const std::filesystem::path& path) {
  Safetensors file = load_safetensors(path);
  return with_context(path.native(), [&] {
    imputer_kind.require(file.metadata);
    const auto outline = file.tensors.extract("outline");
    if (outline.empty()) detail::fail("it has no outline");
    auto model = std::make_shared<detail::ImputerModel>(loaded_outline(outline.mapped()), 0);
    model->store.load_state_dict(file.tensors);
    if (any(model->verdict.methods() < 0 || model->verdict.methods() >= method_count).item<bool>()) {
      detail::fail("it names a method that there is not");
    }
    return Imputer(std::move(model));
  });
}

}  // namespace lacuna::nn
