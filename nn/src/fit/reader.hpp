#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "nn/src/fit/feeds.hpp"

namespace lacuna::detail {

/// Takes a feed's shards for the steps in [first, end), as far ahead on a thread as the feed allows.
class Reader {
 public:
  Reader(const Feed& feed, std::int64_t first, std::int64_t end);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  /// Waits for a read that is under way.
  ~Reader();

  /// What reading threw comes at its own step, after the shards before it.
  nn::Dataset next();

 private:
  void read_ahead(std::int64_t end);

  const Feed& feed_;
  std::int64_t step_;  // The next to read.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<nn::Dataset> ready_;
  std::exception_ptr failure_;
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace lacuna::detail
