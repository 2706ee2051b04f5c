// A training program in which rank 1 meets with a mishap, for jobs.sh.
// Usage: mpi_job own|host MISHAP CHECKPOINT. `host` starts and ends MPI itself. It resumes if the checkpoint exists.
#include <csignal>
#include <optional>

#include "lacuna/mpi.hpp"
#include "tests/nn/training/experiment.hpp"
#include "tests/support/child.hpp"

namespace {

using namespace lacuna;

void train(const nn::Ranks& ranks, std::string_view planned, const std::filesystem::path& checkpoint) {
  const std::string_view mishap = ranks.rank() == 1 ? planned : "none";
  if (mishap == "throw_before") throw std::runtime_error("the data is unreadable");
  const auto strike = test::at_step(11, [&](nn::Training&) {
    if (mishap == "kill") std::raise(SIGKILL);
    if (mishap == "exit") std::exit(0);
    if (mishap == "fork" && test::in_child([]() -> int { std::exit(0); }) != 0)
      throw std::runtime_error("the child failed");
    if (mishap == "throw") throw std::runtime_error("the disk is on fire");
  });
  const nn::Listener announce{.on_start = [](nn::Training& training) {
    if (training.is_main_rank()) fmt::print(stderr, "from step {}\n", training.step());
  }};

  test::Experiment model;
  model.fit({.epochs = 4,
             .listeners = {announce, nn::checkpoints(checkpoint, {.every_epochs = 0, .every_steps = 4}), strike},
             .resume_from = std::filesystem::exists(checkpoint) ? checkpoint : "",
             .ranks = &ranks});
  if (ranks.rank() == 0) model.store.save(checkpoint.string() + ".weights");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const bool is_host = std::string_view(argv[1]) == "host";
  std::optional<mpi::Communicator> hosts_ranks;
  if (is_host) {
    MPI_Init(&argc, &argv);
    hosts_ranks.emplace(MPI_COMM_WORLD);
  }
  int status = 0;
  try {
    train(is_host ? *hosts_ranks : mpi::world(), argv[2], argv[3]);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    status = 1;
  }
  if (is_host) MPI_Finalize();
  return status;
}
