#include "autodiff/src/compile/arena.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/src/parallel.hpp"
#include "lacuna/core/memory.hpp"

namespace lacuna::detail {
namespace {

// Takes the smallest gap that fits, and otherwise grows at the top.
class FreeSpace {
 public:
  std::int64_t take(std::int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) {
      peak_ = std::max(peak_, top_ += bytes);
      return top_ - bytes;
    }
    const auto [size, offset] = *fit;
    remove(by_offset_.find(offset));
    if (size > bytes) add(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t bytes) {
    if (const auto after = by_offset_.find(offset + bytes); after != by_offset_.end()) bytes += remove(after);
    const auto above = by_offset_.lower_bound(offset);
    const auto before = above == by_offset_.begin() ? by_offset_.end() : std::prev(above);
    if (before != by_offset_.end() && before->first + before->second == offset) {
      offset = before->first;
      bytes += remove(before);
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      add(offset, bytes);
    }
  }

  std::int64_t peak() const { return peak_; }

 private:
  using Gaps = std::map<std::int64_t, std::int64_t>;

  void add(std::int64_t offset, std::int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  std::int64_t remove(Gaps::iterator gap) {
    const std::int64_t bytes = gap->second;
    by_size_.erase({bytes, gap->first});
    by_offset_.erase(gap);
    return bytes;
  }

  Gaps by_offset_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t top_ = 0;
  std::int64_t peak_ = 0;
};

}  // namespace

std::int64_t plan_arena(std::span<Lifetime> blocks) {
  const auto padded = [](const Lifetime& block) {
    return round_up(std::max<std::int64_t>(block.bytes, 1), storage_alignment);
  };
  FreeSpace space;
  std::multimap<int, const Lifetime*> alive;  // By last stage.
  for (Lifetime& block : blocks) {
    for (; !alive.empty() && alive.begin()->first < block.first_stage; alive.erase(alive.begin())) {
      space.give_back(alive.begin()->second->offset, padded(*alive.begin()->second));
    }
    block.offset = space.take(padded(block));
    alive.emplace(block.last_stage, &block);
  }
  return space.peak();
}

}  // namespace lacuna::detail
