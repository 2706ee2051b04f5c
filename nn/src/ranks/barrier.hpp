#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lacuna/nn/ranks.hpp"

namespace lacuna::detail {

/// Before any exchange, each rank says what it has come for, in a message whose size never varies. A rank that has
/// failed or is ending comes to that barrier too, whatever the others are about to do, so none waits in vain.
/// The message of a failure then follows, also at a fixed size, so a rank that ends can post both without waiting.
class Barrier {
 public:
  explicit Barrier(const nn::Ranks& ranks) : ranks_(ranks) {}

  // Each of these throws, on every rank alike, unless all have come for it.

  /// Replaces contiguous values by their sums.
  void add_up(const TensorRef& values) const;
  /// Rank 0's bytes.
  std::string broadcast(std::string bytes) const;
  /// The bitwise or of every rank's flags.
  int vote(int flags) const;

  /// Runs `body` on every rank. If it throws on one, this throws on all: on the others, an Error with that message.
  void run_together(const std::function<void()>& body) const;

  void leave() const;

  /// Whether a sum of so many values may be one of the two in which a rank leaves.
  bool may_meet_leaver(std::int64_t size) const {
    return size == 2 * std::int64_t{ranks_.count()} || size == message_size;
  }

 private:
  // A failure's message is cut to this many bytes.
  static constexpr std::int64_t message_size = 4000;

  enum class Purpose : std::uint8_t { sum_f32, sum_f64, broadcast, vote, finish, fail, leave };
  struct Answer {
    Purpose purpose;
    std::int64_t number = 0;  // A size, or the flags of a vote.
  };
  struct Meeting {
    std::vector<Answer> answers;  // By rank.
    std::string failure;          // Why they cannot go on, if they cannot.
  };

  Meeting convene(Answer own, std::string_view message = {}) const;
  std::vector<Answer> meet(Answer own) const;
  std::string hear(std::string_view own) const;
  void report(std::string_view message) const;
  static std::string disagreement(const std::vector<Answer>& answers);

  const nn::Ranks& ranks_;
};

/// The result of `body`. If there are ranks, it throws on all of them or on none.
template <class Body> auto on_every_rank(const nn::Ranks* ranks, const Body& body) {
  if (ranks == nullptr) return body();
  decltype(body()) result;
  Barrier(*ranks).run_together([&] { result = body(); });
  return result;
}

}  // namespace lacuna::detail
