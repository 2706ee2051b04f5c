#include "nn/src/fit/evaluation.hpp"

#include "nn/src/fit/reader.hpp"
#include "nn/src/ranks/barrier.hpp"

namespace lacuna::detail {
namespace {

/// While one is alive, a generator draws from a fixed place in its stream, which training never reaches.
class FixedDraws {
 public:
  explicit FixedDraws(State generator) : generator_(std::move(generator)), before_(generator_.value()) {
    constexpr std::int64_t far_draw = std::int64_t{1} << 62;
    generator_.assign(Tensor::from<std::int64_t>({before_.data<std::int64_t>()[0], far_draw}, {2}));
  }
  FixedDraws(const FixedDraws&) = delete;
  FixedDraws& operator=(const FixedDraws&) = delete;
  ~FixedDraws() { CellAccess::cell(generator_)->store(std::move(before_)); }

 private:
  State generator_;
  Tensor before_;
};

nn::Metrics evaluate_feed(const std::function<Feed()>& make_feed, const nn::Objective& objective,
                          const nn::EvaluateOptions& options) {
  return on_every_rank(options.ranks, [&] {
    Notices notices;
    nn::Metrics metrics = Evaluator(make_feed(), objective, {1, options.ranks}, options.same_draws, notices).run();
    if (options.progress == nullptr || (options.ranks && options.ranks->rank() != 0)) return metrics;
    for (const std::string& notice : notices.take_new()) std::fputs(notice_line(notice).c_str(), options.progress);
    return metrics;
  });
}

}  // namespace

Evaluator::Evaluator(Feed feed, const nn::Objective& objective, Split split, bool same_draws, Notices& notices)
    : feed_(std::move(feed)),
      objective_(objective),
      step_(objective, nullptr, feed_, split, notices),
      same_draws_(same_draws) {}

nn::Metrics Evaluator::run() {
  Tallies tallies;
  std::deque<FixedDraws> fixed;
  Reader reader(feed_, 0, feed_.batches_per_pass);
  for (std::int64_t index = 0; index < feed_.batches_per_pass; ++index) {
    const nn::Dataset shard = reader.next();
    if (index == 0 && same_draws_) {
      for (const State& generator : generators_drawn(objective_, shard)) fixed.emplace_back(generator);
    }
    step_.run(shard, tallies);
  }
  step_.report_unscored();
  return metrics_of(tallies);
}

Feed evaluation_feed(const nn::Dataset& data, std::int64_t batch_size, const nn::ColumnList& sequences,
                     const nn::Ranks* ranks, std::string_view role) {
  if (data.size() == 0) fail("{} has no samples", role);
  // Only shuffled batches are put together by length.
  return feed_of(data, {.size = batch_size, .shuffle = !sequences.positions().empty(), .sequences = sequences}, ranks);
}

}  // namespace lacuna::detail

namespace lacuna::nn {

Metrics evaluate(const Dataset& data, const Objective& objective, const EvaluateOptions& options) {
  const auto feed = [&] {
    return detail::evaluation_feed(data, options.batch_size, options.sequences, options.ranks, "evaluate: the data");
  };
  return detail::evaluate_feed(feed, objective, options);
}

Metrics evaluate(const BatchSource& source, const Objective& objective, const EvaluateOptions& options) {
  return detail::evaluate_feed([&] { return detail::feed_of(source, options.ranks); }, objective, options);
}

}  // namespace lacuna::nn
