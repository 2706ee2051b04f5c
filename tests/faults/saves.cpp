#include <sys/resource.h>

#include <csignal>

#include "core/src/files.hpp"
#include "lacuna/autodiff/graph.hpp"
#include "lacuna/nn/checkpoint.hpp"
#include "tests/nn/training/experiment.hpp"
#include "tests/support/child.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch_folder.hpp"

#if __has_include(<lacuna/interop/numpy.hpp>)
#include <lacuna/interop/numpy.hpp>
#include <lacuna/interop/onnx.hpp>
#include <lacuna/interop/png.hpp>
#endif

namespace lacuna::test {
namespace {

namespace fs = std::filesystem;
using Save = std::function<void(const fs::path&)>;

// While one is alive, no file grows past `bytes`. The write that would pass them fails, as on a full disk, or with
// SIG_DFL ends the process there and then.
class FileSizeLimit {
 public:
  FileSizeLimit(std::uintmax_t bytes, sighandler_t reaction) : earlier_reaction_(std::signal(SIGXFSZ, reaction)) {
    getrlimit(RLIMIT_FSIZE, &earlier_);
    const rlimit limit{bytes, earlier_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &earlier_);
    std::signal(SIGXFSZ, earlier_reaction_);
  }

 private:
  sighandler_t earlier_reaction_;
  rlimit earlier_{};
};

void for_each_kind_of_file(const std::function<void(const Save&, const fs::path&)>& check) {
  const Experiment model;
  const Graph graph = Graph::record([&](Recorder& r) {
    r.output("y", model.hidden(r.placeholder("x", DType::f32, {any_size, 3})));
  });
  const NamedTensors weights = model.store.state_dict();
  const std::map<std::string, Save> saves {
    {"tensors", [&](const fs::path& path) { save_safetensors(path, weights); }},
        {"weights", [&](const fs::path& path) { model.store.save(path); }},
        {"graph", [&](const fs::path& path) { graph.save(path); }},
        {"checkpoint", [&](const fs::path& path) { nn::save_checkpoint(path, model.store, model.optimizer); }},
#if __has_include(<lacuna/interop/numpy.hpp>)
        {"npy", [&](const fs::path& path) { interop::save_npy(path, weights.at("hidden.weight")); }},
        {"npz", [&](const fs::path& path) { interop::save_npz(path, weights); }},
        {"onnx", [&](const fs::path& path) { interop::save_onnx(path, graph); }},
        {"png", [&](const fs::path& path) {
           interop::save_png(path, Tensor::zeros({4, 4}, DType::u8));
         }},
#endif
  };
  for (const auto& kind : saves) {
    INFO(kind.first);
    const ScratchFolder folder;
    kind.second(folder / kind.first);
    check(kind.second, folder / kind.first);
  }
}

}  // namespace

TEST_CASE("a full disk is an error that leaves the previous file whole, and no draft") {
  for_each_kind_of_file([](const Save& save, const fs::path& path) {
    const std::string previous = detail::read_file(path);
    for (const std::size_t room : {std::size_t{0}, previous.size() / 2, previous.size() - 1}) {
      CHECK_FAILS("File too large", [&] {
        const FileSizeLimit limit(room, SIG_IGN);
        save(path);
      }());
      CHECK(detail::read_file(path) == previous);
      CHECK(std::distance(fs::directory_iterator(path.parent_path()), {}) == 1);
    }
  });
}

TEST_CASE(
    "a process that dies halfway through a save leaves the previous file whole, and a draft that the next save "
    "clears") {
  for_each_kind_of_file([](const Save& save, const fs::path& path) {
    const std::string previous = detail::read_file(path);
    const int ending = in_child([&] {
      const rlimit no_core_file{};
      setrlimit(RLIMIT_CORE, &no_core_file);
      const FileSizeLimit limit(previous.size() / 2, SIG_DFL);
      save(path);
      return 0;
    });
    CHECK(ending == -SIGXFSZ);
    CHECK(detail::read_file(path) == previous);
    save(path);
    CHECK(std::distance(fs::directory_iterator(path.parent_path()), {}) == 1);
  });
}

}  // namespace lacuna::test
