#include "nn/src/fit/reader.hpp"

namespace lacuna::detail {

Reader::Reader(const Feed& feed, std::int64_t first, std::int64_t end) : feed_(feed), step_(first) {
  if (feed.read_ahead > 0) thread_ = std::thread(&Reader::read_ahead, this, end);
}

Reader::~Reader() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

nn::Dataset Reader::next() {
  if (!thread_.joinable()) return feed_.shard_at(step_++);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !ready_.empty() || failure_; });
  if (ready_.empty()) std::rethrow_exception(failure_);
  nn::Dataset shard = std::move(ready_.front());
  ready_.pop_front();
  changed_.notify_all();
  return shard;
}

void Reader::read_ahead(std::int64_t end) {
  try {
    for (; step_ < end; ++step_) {
      nn::Dataset shard = feed_.shard_at(step_);
      std::unique_lock lock(mutex_);
      ready_.push_back(std::move(shard));
      changed_.notify_all();
      changed_.wait(lock, [&] { return is_closing_ || std::ssize(ready_) < feed_.read_ahead; });
      if (is_closing_) return;
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

}  // namespace lacuna::detail
