#pragma once

#include <chrono>
#include <cstdio>
#include <string>

#include "lacuna/nn/listeners.hpp"
#include "nn/src/fit/notices.hpp"

namespace lacuna::detail {

/// On a terminal, one line that is drawn over and over; elsewhere, a plain line every few seconds. Each epoch leaves a
/// line of its metrics.
class ProgressBar {
 public:
  ProgressBar(std::FILE* stream, const nn::Training& training);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show_step();
  void show_epoch();
  void show_notice(const std::string& notice) const { write(notice_line(notice)); }

 private:
  using Clock = std::chrono::steady_clock;

  /// Such as "41.2 steps/s, 1:05 left".
  std::string pace() const;
  void write(std::string_view text) const;

  std::FILE* stream_;
  const nn::Training& training_;
  bool is_terminal_;
  std::int64_t first_step_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point shown_ = started_;
};

}  // namespace lacuna::detail
