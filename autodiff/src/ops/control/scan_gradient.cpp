// The backward pass of a scan is a scan in the other direction. Each step computes the forward one again, from the
// state that it started with, and goes back through it.
#include "autodiff/src/ops/control/scan.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna::detail {
namespace {

// An f32 sum over many steps drifts. Up to this size, keeping it in f64 costs a step next to nothing.
constexpr std::int64_t largest_wide_sum = 1024;

class BackwardLoop {
 public:
  explicit BackwardLoop(Backward& rule)
      : rule_(rule),
        scan_(rule.attributes().as<Scan>()),
        body_(*scan_.body),
        inputs_(inputs_of(rule)),
        operands_(inputs_, scan_) {
    choose_targets();
  }

  void run() {
    if (carried_.empty() && rows_.empty() && summed_.empty()) return;
    ScanInputs loop{{}, {}, length_of(operands_, scan_), !scan_.reverse};
    for (const int state : carried_) loop.states.push_back(rule_.upstream_or_zeros(state));
    for (const int capture : summed_) {
      loop.states.push_back(zeros(rule_.sizes(capture), is_wide(capture) ? DType::f64 : inputs_[capture].dtype()));
    }
    loop.sequences = joined_lists(histories(), operands_.sequences);
    for (const int y : seeded_) loop.sequences.push_back(rule_.upstream(y));

    const VarList results = apply_scan(loop, [&](std::span<const Var> parameters) { return step(parameters); });
    const Var* next = results.begin();
    for (const std::vector<int>* targets : {&carried_, &summed_, &rows_}) {
      for (const int input : *targets) rule_.give(input, cast(*next++, inputs_[input].dtype()));
    }
  }

 private:
  // Gradients are taken only where one is wanted and can arrive.
  void choose_targets() {
    Marks active(body_.values.size());
    for (int i = 0; i < inputs_.size(); ++i) active[body_.placeholders[i]] = rule_.needs(i);
    mark_dependents(body_, scan_.states, active);
    Marks useful(body_.values.size());
    for (int i = 0; i < rule_.output_count(); ++i) {
      if (!rule_.upstream(i).has_value()) continue;
      useful[body_.results[i]] = true;
      if (i >= scan_.states && active[body_.results[i]]) seeded_.push_back(i);
    }
    mark_sources(body_, scan_.states, Along::gradients, useful);

    const std::vector<int> uses = body_.count_uses(body_.results);
    for (int i = 0; i < inputs_.size(); ++i) {
      const ValueId placeholder = body_.placeholders[i];
      if (i < scan_.states) {
        if (uses[placeholder] > 0) read_states_.push_back(i);
        if (active[placeholder] && useful[body_.results[i]]) carried_.push_back(i);
      } else if (active[placeholder] && useful[placeholder]) {
        (i < scan_.states + scan_.sequences ? rows_ : summed_).push_back(i);
      }
    }
  }

  bool is_wide(int capture) const {
    const Var& value = inputs_[capture];
    return value.dtype() == DType::f32 && value.shape().is_fixed() && value.size() <= largest_wide_sum;
  }

  // For each state that a step reads, its values before each step.
  VarList histories() const {
    VarList kept;
    for (const int state : read_states_) {
      const int position = history_position(body_, scan_.states, state);
      if (position < 0) return histories_again();
      kept.push_back(rule_.output(position));
    }
    return kept;
  }

  // For a scan that did not know that it would be differentiated.
  VarList histories_again() const {
    const ScanInputs loop{VarList(operands_.states), VarList(operands_.sequences), scan_.length, scan_.reverse};
    const VarList results = apply_scan(loop, [&](std::span<const Var> parameters) {
      VarList next = replay(body_, joined_lists(parameters, operands_.captures),
                            std::span(body_.results).first(scan_.states), Effects::skip);
      for (const int state : read_states_) next.push_back(parameters[state]);
      return next;
    });
    return VarList(std::span(results).subspan(scan_.states, read_states_.size()));
  }

  // From (carried cotangents, sums, histories, rows, cotangents of ys) to (carried cotangents, sums, rows' gradients).
  VarList step(std::span<const Var> parameters) const {
    const auto take = [&](std::size_t count) {
      return std::exchange(parameters, parameters.subspan(count)).first(count);
    };
    VarList cotangents(take(carried_.size()));
    const std::span<const Var> sums = take(summed_.size());
    VarList arguments = inputs_;
    for (const int state : read_states_) arguments[state] = take(1)[0];
    for (int i = 0; i < scan_.sequences; ++i) arguments[scan_.states + i] = take(1)[0];
    cotangents.append(parameters);

    const bool differentiable = is_tracking();
    VarList targets;
    VarList outputs;
    {
      const TrackingScope tracking(true);
      for (const std::vector<int>* inputs : {&carried_, &summed_, &rows_}) {
        for (const int input : *inputs) targets.push_back(arguments[input] = fresh_alias(arguments[input]));
      }
      std::vector<ValueId> wanted;
      for (const std::vector<int>* results : {&carried_, &seeded_}) {
        for (const int result : *results) wanted.push_back(body_.results[result]);
      }
      outputs = replay(body_, std::move(arguments), wanted, Effects::skip);
    }
    // A pass that starts from the sum so far lets a lookup add to its own rows alone, and not to a table of zeros.
    for (std::size_t i = 0; i < summed_.size(); ++i) {
      if (is_wide(summed_[i])) continue;
      outputs.push_back(targets[carried_.size() + i]);
      cotangents.push_back(sums[i]);
    }

    VarList gradients = pull_back(outputs, cotangents, targets, {.differentiable = differentiable, .keep_graph = true});
    for (int i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].has_value()) gradients[i] = zeros_like(targets[i]);
    }
    for (std::size_t i = 0; i < summed_.size(); ++i) {
      Var& gradient = gradients[carried_.size() + i];
      if (is_wide(summed_[i])) gradient = sums[i] + cast(gradient, DType::f64);
    }
    return gradients;
  }

  Backward& rule_;
  const Scan& scan_;
  const GraphData& body_;
  const VarList inputs_;
  const ScanOperands operands_;
  // Positions among the inputs.
  std::vector<int> read_states_;
  std::vector<int> carried_;  // States whose cotangent goes from step to step.
  std::vector<int> rows_;     // Sequences that get a gradient.
  std::vector<int> summed_;   // Captures that get one.
  std::vector<int> seeded_;   // Among the results, the ys that have a cotangent.
};

}  // namespace

void scan_gradient(Backward& rule) { BackwardLoop(rule).run(); }

}  // namespace lacuna::detail
