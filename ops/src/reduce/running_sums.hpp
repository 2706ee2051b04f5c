#pragma once

#include <algorithm>
#include <concepts>

#include "core/src/pool.hpp"

namespace lacuna::kernels {

/// The most terms that are added one by one in f32. Their sum is then within 4e-6 of its terms' total magnitude.
inline constexpr std::int64_t longest_f32_run = 128;

/// Keeps an array that a kernel adds into again and again from drifting, by moving each run of f32 terms into f64.
template <class T> class RunningSums {
 public:
  /// Starts the sums at zero.
  RunningSums(T* sums, std::int64_t size) : sums_(sums), size_(size) { std::fill_n(sums, size, T{0}); }

  /// To be called after each addition.
  void count_term() {
    if (!std::same_as<T, float> || ++terms_ % longest_f32_run != 0) return;
    if (terms_ == longest_f32_run) {
      earlier_ = detail::Scratch<double>(size_);
      std::fill_n(earlier_.data(), size_, 0.0);
    }
    for (std::int64_t i = 0; i < size_; ++i) earlier_[i] += std::exchange(sums_[i], T{0});
  }

  /// Leaves the whole sums in the array.
  void finish() {
    if (earlier_.data() == nullptr) return;
    for (std::int64_t i = 0; i < size_; ++i) sums_[i] = static_cast<T>(earlier_[i] + sums_[i]);
  }

 private:
  T* sums_;
  std::int64_t size_;
  std::int64_t terms_ = 0;
  detail::Scratch<double> earlier_;
};

}  // namespace lacuna::kernels
