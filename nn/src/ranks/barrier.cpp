#include "nn/src/ranks/barrier.hpp"

#include <algorithm>
#include <array>

#include "core/src/fail.hpp"

namespace lacuna::detail {
namespace {

std::span<std::byte> bytes_of(std::string& text) { return std::as_writable_bytes(std::span(text)); }

std::string has_ended(int rank) { return fmt::format("rank {} has ended, and the others cannot go on alone", rank); }

}  // namespace

void Barrier::add_up(const TensorRef& values) const {
  meet({values.dtype() == DType::f32 ? Purpose::sum_f32 : Purpose::sum_f64, values.size()});
  ranks_.add_up(values);
}

std::string Barrier::broadcast(std::string bytes) const {
  bytes.resize(meet({Purpose::broadcast, std::ssize(bytes)}).front().number);
  meet({Purpose::broadcast});  // Once more, since a rank may have had no room for them.
  ranks_.copy_from(0, bytes_of(bytes));
  return bytes;
}

int Barrier::vote(int flags) const {
  for (const Answer& answer : meet({Purpose::vote, flags})) flags |= static_cast<int>(answer.number);
  return flags;
}

void Barrier::run_together(const std::function<void()>& body) const {
  ranks_.failure_is_known_ = false;
  try {
    body();
  } catch (const std::exception& error) {
    report(error.what());
    throw;
  } catch (...) {
    report("it threw something that is not a std::exception");
    throw;
  }
  // Another rank may yet fail in its last lines, as in writing a checkpoint.
  meet({Purpose::finish});
}

void Barrier::leave() const { convene({Purpose::leave}); }

void Barrier::report(std::string_view message) const {
  if (!ranks_.failure_is_known_) convene({Purpose::fail}, message);
}

std::vector<Barrier::Answer> Barrier::meet(Answer own) const {
  Meeting meeting = convene(own);
  if (!meeting.failure.empty()) fail("{}", meeting.failure);
  return std::move(meeting.answers);
}

Barrier::Meeting Barrier::convene(Answer own, std::string_view message) const {
  if (ranks_.ended_rank_ >= 0) return {{}, has_ended(ranks_.ended_rank_)};

  // Each rank fills its own row, so the sum gathers them.
  const std::size_t count = ranks_.count();
  std::vector<std::array<double, 2>> rows(count);
  rows[ranks_.rank()] = {static_cast<double>(own.purpose), static_cast<double>(own.number)};
  ranks_.add_up(TensorRef(rows.front().data(), {count, 2}));
  Meeting meeting;
  for (const auto& [purpose, number] : rows) {
    meeting.answers.push_back({static_cast<Purpose>(static_cast<int>(purpose)), static_cast<std::int64_t>(number)});
  }

  const auto first_to = [&](Purpose purpose) {
    const auto found = std::ranges::find(meeting.answers, purpose, &Answer::purpose);
    return found == meeting.answers.end() ? -1 : static_cast<int>(found - meeting.answers.begin());
  };
  ranks_.ended_rank_ = first_to(Purpose::leave);
  const int failed = first_to(Purpose::fail);
  // Even if none has failed, since a rank that leaves may not wait to learn that.
  const std::string news = failed >= 0 || ranks_.ended_rank_ >= 0 ? hear(failed == ranks_.rank() ? message : "") : "";
  if (failed >= 0) {
    meeting.failure = fmt::format("rank {} failed: {}", failed, news);
  } else {
    meeting.failure = ranks_.ended_rank_ >= 0 ? has_ended(ranks_.ended_rank_) : disagreement(meeting.answers);
  }
  ranks_.failure_is_known_ = !meeting.failure.empty();
  return meeting;
}

// One rank speaks and the others add zeros.
std::string Barrier::hear(std::string_view own) const {
  std::array<float, message_size> letters{};
  std::ranges::copy(own.substr(0, letters.size()), letters.begin());
  if (own.size() > letters.size()) std::fill(letters.end() - 3, letters.end(), '.');
  ranks_.add_up(TensorRef(letters.data(), {message_size}));
  return {letters.begin(), std::ranges::find(letters, 0.0F)};
}

std::string Barrier::disagreement(const std::vector<Answer>& answers) {
  const auto is_sum = [](const Answer& answer) { return answer.purpose <= Purpose::sum_f64; };
  const auto doing = [&](const Answer& answer) -> std::string {
    if (is_sum(answer)) {
      return fmt::format("sums {}[{}]", answer.purpose == Purpose::sum_f32 ? DType::f32 : DType::f64, answer.number);
    }
    if (answer.purpose == Purpose::broadcast) return "broadcasts";
    return answer.purpose == Purpose::vote ? "starts a step" : "has finished";
  };
  const Answer& first = answers.front();
  for (std::size_t rank = 1; rank < answers.size(); ++rank) {
    const Answer& other = answers[rank];
    if (other.purpose == first.purpose && (!is_sum(first) || other.number == first.number)) continue;
    return fmt::format("the ranks are out of step: rank 0 {} while rank {} {}", doing(first), rank, doing(other));
  }
  return {};
}

}  // namespace lacuna::detail
