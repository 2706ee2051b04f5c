#include <algorithm>

#include "autodiff/src/graph/table_text.hpp"
#include "lacuna/autodiff/compile.hpp"

namespace lacuna {

std::string to_string(const Profile& profile) {
  std::vector<Profile::Step> steps = profile.steps;
  std::ranges::stable_sort(steps, std::greater{}, &Profile::Step::seconds);
  detail::TableText table({"op", "result", "microseconds", "share"}, 2);
  for (const Profile::Step& step : steps) {
    const double share = profile.seconds > 0 ? 100 * step.seconds / profile.seconds : 0;
    table.add({step.op, step.result, fmt::format("{:.2f}", 1e6 * step.seconds), fmt::format("{:.1f}%", share)});
  }
  return fmt::format("{}{} steps, {:.2f} microseconds, an arena of {} bytes\n", table.text(), steps.size(),
                     1e6 * profile.seconds, profile.arena_bytes);
}

}  // namespace lacuna
