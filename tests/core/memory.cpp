#include <cstring>
#include <memory>
#include <set>
#include <thread>

#include "core/src/pool.hpp"
#include "lacuna/core/tensor.hpp"
#include "tests/support/errors.hpp"

namespace lacuna::test {
namespace {

using detail::Scratch;

TEST_CASE("blocks of every size are aligned and do not overlap") {
  std::vector<std::pair<Scratch<char>, std::int64_t>> blocks;
  for (std::int64_t bytes = 1; bytes < 300'000; bytes += 1 + bytes / 16) {
    // A freed block of one size less may be reused, and must then be large enough.
    static_cast<void>(Scratch<char>(bytes - 1));
    blocks.emplace_back(Scratch<char>(bytes), bytes);
    CHECK(reinterpret_cast<std::uintptr_t>(blocks.back().first.data()) % 64 == 0);
    std::memset(blocks.back().first.data(), static_cast<char>(bytes), bytes);
  }
  for (const auto& [block, bytes] : blocks) {
    CHECK(std::string_view(block.data(), bytes) == std::string(bytes, static_cast<char>(bytes)));
  }
}

TEST_CASE("a loop reuses its blocks" * doctest::skip(!detail::pool_reuses_blocks)) {
  std::set<const float*> addresses;
  for (int step = 0; step < 1000; ++step) {
    const Tensor a = Tensor::empty({1000});
    const Tensor b = Tensor::empty({1000});
    addresses.insert({a.data<float>(), b.data<float>()});
  }
  CHECK(addresses.size() == 2);
}

TEST_CASE("releasing the cache leaves live tensors alone") {
  const Tensor kept = Tensor::full({100}, 3);
  static_cast<void>(Tensor::zeros({100}));
  release_cached_memory();
  const Tensor later = Tensor::zeros({100});
  CHECK(kept.to_vector<float>() == std::vector<float>(100, 3));
}

TEST_CASE("a tensor may outlive the thread that made it, and die on another") {
  Tensor made;
  std::thread([&] { made = Tensor::full({100}, 3)(Slice{50}); }).join();
  CHECK(made.to_vector<float>() == std::vector<float>(50, 3));
  std::thread([moved = std::move(made)]() mutable { moved = Tensor(); }).join();
}

TEST_CASE("running out of memory is an Error" * doctest::skip(!detail::pool_reuses_blocks)) {
  CHECK_FAILS("out of memory", Tensor::empty({std::int64_t{1} << 48}, DType::f64));
}

TEST_CASE("a SmallVector keeps its elements as it spills, is copied and is moved") {
  using Owners = detail::SmallVector<std::shared_ptr<int>, 2>;
  const auto shared = std::make_shared<int>(7);
  for (const int count : {1, 2, 3, 9}) {
    Owners first;
    for (int i = 0; i < count; ++i) first.push_back(shared);
    Owners copy(5, nullptr);
    copy = first;
    const Owners moved = std::move(first);
    CHECK(copy == moved);
    CHECK(shared.use_count() == 1 + 2 * count);
  }
  CHECK(shared.use_count() == 1);
}

}  // namespace
}  // namespace lacuna::test
