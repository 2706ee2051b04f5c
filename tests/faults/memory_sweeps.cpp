#include <malloc.h>
#include <sys/resource.h>

#include <fstream>

#include "lacuna/lacuna.hpp"
#include "tests/support/child.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/heap.hpp"
#include "tests/support/sanitizers.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

using Action = std::function<void()>;

// `size` is the number of parameters, for each of which the graph has three ops.
void for_each_save_and_load(int size, const std::function<void(const Action&)>& check) {
  nn::ParameterStore store;
  for (int i = 0; i < size; ++i)
    (store.root() / i).parameter("a name too long to be inline", {2}, nn::init::constant(1));
  nn::Adam adam(store.parameters());
  const Graph graph = Graph::record([&](Recorder& r) {
    Var x = r.placeholder("x\n", DType::f32, {any_size, 2});
    for (const Parameter& weight : store.parameters()) x = sum(x * weight, 0, {.keep_dims = true}) + 2;
    r.output("y", x);
  });
  const ScratchFolder folder;
  const auto path = folder / "file";
  const std::pair<std::string, Action> actions[] = {
      {"Graph::save", [&] { graph.save(path); }},
      {"Graph::load", [&] { Graph::load(path); }},
      {"store.save", [&] { store.save(path); }},
      {"store.load", [&] { store.load(path); }},
      {"save_checkpoint", [&] { nn::save_checkpoint(path, store, adam); }},
      {"load_checkpoint", [&] { nn::load_checkpoint(path, store, adam); }},
      {"load_safetensors", [&] { load_safetensors(path); }},
  };
  for (const auto& action : actions) {
    INFO(action.first);
    check(action.second);
    CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
  }
}

enum Ending { succeeds, runs_out, fails_otherwise };

Ending ending_of(const Action& action) {
  try {
    action();
    return succeeds;
  } catch (const Error& error) {
    return std::string_view(error.what()).find("out of memory") != std::string_view::npos ? runs_out : fails_otherwise;
  }
}

// The arenas of other tests' threads would hold address space in reserve, which no limit takes back.
[[gnu::constructor]] void keep_to_one_arena() { mallopt(M_ARENA_MAX, 1); }

// As `ulimit -v` does, but counted from what the process holds, and with the heap's free blocks used up.
void leave_address_space(rlim_t bytes) {
  release_cached_memory();
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = pages * sysconf(_SC_PAGESIZE);
  setrlimit(RLIMIT_AS, &limit);
  for (const std::size_t size : {1 << 20, 1 << 12}) {
    while (operator new(size, std::nothrow) != nullptr) continue;
  }
  limit.rlim_cur += bytes;
  setrlimit(RLIMIT_AS, &limit);
}

// Gives the action more room in each child, until it succeeds.
void sweep_address_space(const Action& action) {
  int ending = runs_out;
  int tries = 0;
  for (rlim_t bytes = 1 << 18; ending == runs_out; bytes += bytes / 3, ++tries) {
    ending = in_child([&] {
      leave_address_space(bytes);
      return ending_of(action);
    });
  }
  CHECK(ending == succeeds);
  CHECK(tries > 1);
}

}  // namespace

TEST_CASE("a save or a load is an Error, whichever of its allocations is the first to fail") {
  for_each_save_and_load(2, [](const Action& action) {
    Ending ending = runs_out;
    std::int64_t granted = 0;
    for (; ending == runs_out; ++granted) {
      const HeapShortage shortage(granted);
      ending = ending_of(action);
    }
    CHECK(ending == succeeds);
    CHECK(granted > 10);
  });
}

// Sanitizers reserve address space of their own, and end the process when they get none.
TEST_CASE("a save or a load is an Error under any limit on the address space" * doctest::skip(is_sanitized)) {
  for_each_save_and_load(3400, sweep_address_space);
}

TEST_CASE("a large op finishes or is an Error under any limit on the address space" * doctest::skip(is_sanitized)) {
  const Var x = ones({256, 256});
  int successes = 0;
  // None of these has room for all the stacks, of 8 MB each.
  for (rlim_t bytes = 1 << 18; bytes < 40 << 20; bytes += bytes / 8) {
    const int ending = in_child([&] {
      set_num_threads(8);
      leave_address_space(bytes);
      return ending_of([&] {
        if (sum(matmul(x, x)).item() != 256 * 256 * 256) throw Error("wrong");
      });
    });
    CHECK((ending == succeeds || ending == runs_out));
    successes += ending == succeeds ? 1 : 0;
  }
  CHECK(successes > 0);
}

}  // namespace lacuna::test
