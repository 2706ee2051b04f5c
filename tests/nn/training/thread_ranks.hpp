#pragma once

#include <barrier>
#include <future>

#include "lacuna/nn/ranks.hpp"
#include "lacuna/ops/buffers.hpp"

namespace lacuna::test {

/// What the threads that stand for ranks share.
struct Meeting {
  explicit Meeting(int count) : barrier(count), offers(count) {}

  std::barrier<> barrier;
  std::vector<Tensor> offers;
  std::span<std::byte> news;
};

/// A transport of a user's own, which needs no MPI.
class ThreadRanks final : public nn::Ranks {
 public:
  ThreadRanks(Meeting& meeting, int rank) : Ranks(rank, static_cast<int>(meeting.offers.size())), meeting_(meeting) {}
  ~ThreadRanks() override { leave(); }

 private:
  void add_up(const TensorRef& values) const override {
    meeting_.offers[rank()] = Tensor::copy_of(values);
    meeting_.barrier.arrive_and_wait();
    ops::fill(0, values);
    for (const Tensor& offer : meeting_.offers) ops::add(values, offer, values);
    meeting_.barrier.arrive_and_wait();
  }

  void copy_from(int source, std::span<std::byte> bytes) const override {
    if (rank() == source) meeting_.news = bytes;
    meeting_.barrier.arrive_and_wait();
    if (rank() != source) std::ranges::copy(meeting_.news, bytes.begin());
    meeting_.barrier.arrive_and_wait();
  }

  Meeting& meeting_;
};

/// What `work(ranks)` gives on each of `count` ranks.
template <class Work> auto on_thread_ranks(int count, const Work& work) {
  Meeting meeting(count);
  const auto run = [&](int rank) { return work(ThreadRanks(meeting, rank)); };
  std::vector<std::future<decltype(run(0))>> others;
  for (int rank = 1; rank < count; ++rank) others.push_back(std::async(std::launch::async, run, rank));
  std::vector<decltype(run(0))> results(1, run(0));
  for (auto& other : others) results.push_back(other.get());
  return results;
}

}  // namespace lacuna::test
