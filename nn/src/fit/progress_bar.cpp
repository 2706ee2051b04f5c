#include "nn/src/fit/progress_bar.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/src/printable.hpp"

namespace lacuna::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto terminal_period = 100ms;
constexpr auto plain_period = 5s;
constexpr int bar_width = 20;
constexpr std::string_view erase_line = "\r\x1b[K";

bool can_redraw(std::FILE* stream) {
  const char* terminal = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

int columns_of(std::FILE* stream) {
  winsize size{};
  return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string clock_text(double seconds) {
  const auto whole = std::llround(std::min(seconds, 1e15));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

// The loss comes first.
std::string metrics_text(const nn::Metrics& metrics) {
  std::string text = fmt::format("loss {:#.4g}", metrics.at("loss"));
  for (const auto& [name, value] : metrics) {
    if (name != "loss") text += fmt::format(", {} {:#.4g}", printable(name), value);
  }
  return text;
}

}  // namespace

ProgressBar::ProgressBar(std::FILE* stream, const nn::Training& training)
    : stream_(stream), training_(training), is_terminal_(can_redraw(stream)), first_step_(training.step()) {}

ProgressBar::~ProgressBar() { write(""); }

void ProgressBar::show_step() {
  const Clock::time_point now = Clock::now();
  if (now - shown_ < (is_terminal_ ? terminal_period : plain_period)) return;
  shown_ = now;
  const std::string status = fmt::format("{}/{} | {} | {}", training_.step(), training_.last_step(), pace(),
                                         metrics_text(training_.metrics()));
  if (!is_terminal_) return write(fmt::format("step {}\n", status));

  const double done = static_cast<double>(training_.step()) / static_cast<double>(training_.last_step());
  const auto filled = static_cast<std::size_t>(bar_width * done);
  const std::string line = fmt::format("[{:.<{}}] {}", std::string(filled, '#'), bar_width, status);
  // A line that wrapped could not be drawn over.
  write(fmt::format("{:.{}}", line, columns_of(stream_) - 1));
}

void ProgressBar::show_epoch() {
  const nn::Epoch& epoch = training_.history().back();
  std::string line = fmt::format("epoch {} | {}", training_.history().size(), metrics_text(epoch.training));
  if (!epoch.validation.empty()) line += " | validation " + metrics_text(epoch.validation);
  write(fmt::format("{} | {}\n", line, pace()));
  shown_ = Clock::now();
}

std::string ProgressBar::pace() const {
  const double seconds = std::chrono::duration<double>(Clock::now() - started_).count();
  const double rate = static_cast<double>(training_.step() - first_step_) / seconds;
  const auto steps_left = static_cast<double>(training_.last_step() - training_.step());
  return fmt::format("{:.{}f} steps/s, {} left", rate, rate < 10 ? 2 : 0, clock_text(steps_left / rate));
}

// A stream that has closed is no reason to stop training, so errors are ignored.
void ProgressBar::write(std::string_view text) const {
  if (is_terminal_) std::fwrite(erase_line.data(), 1, erase_line.size(), stream_);
  std::fwrite(text.data(), 1, text.size(), stream_);
  std::fflush(stream_);
}

}  // namespace lacuna::detail
