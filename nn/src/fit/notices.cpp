#include "nn/src/fit/notices.hpp"

#include "nn/src/losses/summands.hpp"

namespace lacuna::detail {
namespace {

std::string quoted_list(const std::vector<std::string>& names) {
  constexpr std::size_t most_shown = 12;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), most_shown); ++i) {
    list += fmt::format("{}{:?}", i > 0 ? ", " : "", names[i]);
  }
  return names.size() > most_shown ? fmt::format("{} and {} more", list, names.size() - most_shown) : list;
}

}  // namespace

void Notices::add(std::string topic, std::string text) {
  if (topics_.insert(std::move(topic)).second) new_.push_back(std::move(text));
}

void Notices::of_inexact(const std::string& name, std::string_view flaw) {
  add("inexact " + name, flaw_notice(name == "loss" ? "the loss" : fmt::format("the metric {:?}", name), flaw));
}

void Notices::of_worst_epoch_kept(const std::string& metric) {
  add("worst epoch",
      fmt::format("early stopping went back to the epoch with the lowest {:?}, which has the highest loss; "
                  "if that metric should rise, set higher_is_better",
                  metric));
}

void Notices::of_unscored(std::int64_t count, std::int64_t valid_targets) {
  add("unscored", fmt::format("{} of {} valid targets were not scored, because the prediction is hidden there; to "
                              "predict them, give the model x.zero_filled() in place of x, and to leave them out, hide "
                              "them in the target too",
                              count, valid_targets));
}

void Notices::of_unreached(const std::vector<Parameter>& parameters) {
  if (parameters.empty()) return;
  std::vector<std::string> names;
  names.reserve(parameters.size());
  for (const Parameter& parameter : parameters) names.push_back(parameter.name());
  add("unreached", fmt::format("no gradient reaches {}, which will not train; none passes detach, NoGrad or a function "
                               "that was compiled without {{.differentiable = true}}. Freeze what should stay as it is",
                               quoted_list(names)));
}

void Notices::of_fresh_validation_draws() {
  add("draws",
      "each validation makes other random draws, so its figures vary by chance; to fix the draws, set "
      "same_validation_draws to true, and to keep them fresh, to false");
}

void Notices::of_moving_statistics(const std::vector<std::string>& layers) {
  if (layers.empty()) return;
  const std::set<std::string> distinct(layers.begin(), layers.end());
  add("statistics", fmt::format("the running statistics of the frozen batch norm {} still move; to hold them, call "
                                "set_frozen(true, {{.statistics = true}}) on its scope",
                                quoted_list({distinct.begin(), distinct.end()})));
}

}  // namespace lacuna::detail
