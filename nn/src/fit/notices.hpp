#pragma once

#include <set>
#include <string>
#include <vector>

#include "lacuna/autodiff/state.hpp"

namespace lacuna::nn {
class Training;
}

namespace lacuna::detail {

/// What a call of `fit` or `evaluate` has to tell its user, each thing once.
class Notices {
 public:
  /// For the score called `name`, with a flaw of its `Summands`.
  void of_inexact(const std::string& name, std::string_view flaw);
  void of_unscored(std::int64_t count, std::int64_t valid_targets);
  void of_unreached(const std::vector<Parameter>& parameters);
  void of_moving_statistics(const std::vector<std::string>& layers);
  void of_fresh_validation_draws();
  void of_worst_epoch_kept(const std::string& metric);

  /// Those that have come since the last call.
  std::vector<std::string> take_new() { return std::exchange(new_, {}); }

 private:
  void add(std::string topic, std::string text);

  std::set<std::string> topics_;
  std::vector<std::string> new_;
};

/// Those of the call of `fit` that a listener hears from.
Notices& notices_of(nn::Training& training);

/// A notice as a line of the progress stream.
inline std::string notice_line(const std::string& notice) { return "notice: " + notice + "\n"; }

}  // namespace lacuna::detail
