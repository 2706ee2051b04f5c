#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "lacuna/autodiff/backward.hpp"
#include "lacuna/nn/lbfgs.hpp"
#include "lacuna/nn/schedules.hpp"

namespace lacuna::detail {
class Part;
struct OptimizerAccess;

/// How a built-in optimizer updates one parameter.
struct PartUpdate {
  std::function<void(const Part&, const Var& rate)> run;
  /// Whether a row whose gradient is zero never moves.
  bool rests_at_zero = false;
};
}  // namespace lacuna::detail

/// @file
/// First-order optimizers, with PyTorch's formulas and defaults.
namespace lacuna::nn {

/// Parameters whose settings differ from the optimizer's.
struct ParameterGroup {
  std::vector<Parameter> parameters;  ///< Such as a scope's.
  /// A factor on the optimizer's learning rate.
  double rate_scale = 1;
  /// In place of the optimizer's.
  std::optional<double> weight_decay = std::nullopt;
  /// Leave a row as it is, with its moments and undecayed, in a step where its gradient is all zeros. A step on a large
  /// embedding table then costs only as much as the rows that it looked up. It is for the built-in optimizers.
  bool lazy = false;
};

/// What an optimizer trains: a list of parameters, or a list of groups. No parameter may appear twice.
class ParameterGroups {
 public:
  /// One group, with the optimizer's settings.
  ParameterGroups(std::vector<Parameter> parameters) : groups_{{std::move(parameters)}} {}
  ParameterGroups(std::initializer_list<Parameter> parameters) : ParameterGroups(std::vector(parameters)) {}
  /// Several groups.
  ParameterGroups(std::vector<ParameterGroup> groups) : groups_(std::move(groups)) {}
  ParameterGroups(std::initializer_list<ParameterGroup> groups) : groups_(groups) {}

 private:
  friend class Optimizer;
  std::vector<ParameterGroup> groups_;
};

/// Limits on the gradients, applied in this order before each update.
struct Clipping {
  /// Each element is clipped to [-value, value].
  std::optional<double> value = std::nullopt;
  /// All are scaled down alike until their joint Euclidean norm is at most this.
  std::optional<double> norm = std::nullopt;
};

/// What the options of every optimizer include.
struct OptimizerOptions {
  double learning_rate = 1e-3;  ///< Before the schedule's factor.
  /// A factor on the weights, whose use depends on the optimizer.
  double weight_decay = 0;
  /// Scales the learning rate at each step. If empty, the rate is constant.
  Schedule schedule = {};
  Clipping clip = {};  ///< By default, none.
};

/// What every optimizer is. All that changes is in cells, so `step` works inside `compile`, and copies are the same
/// optimizer. The built-in ones leave no subnormal number in a moment or a weight.
class Optimizer {
 public:
  /// One parameter of an optimizer that is being built, and the cells that are kept for it.
  class Slot {
   public:
    /// The parameter to update.
    const Parameter& parameter() const { return parameter_; }
    /// Its group's weight decay, or else the optimizer's.
    double weight_decay() const { return weight_decay_; }

    /// A new cell, which checkpoints hold as "PARAMETER/role".
    State cell(std::string_view role, const Tensor& initial);
    /// A new cell with the parameter's dtype and shape.
    State moment(std::string_view role, double initial = 0);

   private:
    friend class Optimizer;
    Slot(Parameter parameter, double weight_decay) : parameter_(std::move(parameter)), weight_decay_(weight_decay) {}

    Parameter parameter_;
    double weight_decay_;
    std::vector<State> cells_;
  };

  /// Assigns one parameter and its cells, from its clipped gradient and its learning rate, which is an f64 scalar.
  using Update = std::function<void(const Var& gradient, const Var& rate)>;

  /// An optimizer of your own. `rule` is called here, once for each parameter, and gives that parameter's Update.
  Optimizer(const ParameterGroups& parameters, OptimizerOptions options, const std::function<Update(Slot&)>& rule);

  /// Updates each parameter that has a gradient and is not frozen. The others and their moments stay as they are.
  void step(const Gradients& gradients);

  /// The learning rate before the schedule's factor.
  double learning_rate() const;
  /// Takes effect at the next step, in a function that is already compiled too.
  void set_learning_rate(double rate);
  /// The learning rate of the next step, with the schedule's factor.
  double scheduled_learning_rate() const;
  /// How many steps have been taken.
  std::int64_t steps() const;

  /// The parameters that it trains, frozen ones included.
  std::vector<Parameter> parameters() const;
  /// The cells that it keeps: the learning rate, the step count, and what it remembers of each parameter.
  std::vector<State> cells() const;

 private:
  friend class Sgd;
  friend class Adam;
  friend class RmsProp;
  friend class AdaGrad;
  friend struct detail::OptimizerAccess;

  struct Member {
    Slot slot;
    double rate_scale;
    bool lazy;
    detail::PartUpdate update;
  };

  Optimizer(const std::function<detail::PartUpdate(Slot&)>& rule, const ParameterGroups& parameters,
            OptimizerOptions options);

  void take_step(const Gradients& gradients, bool checks);
  Var scheduled_rate() const;

  std::vector<Member> members_;
  Schedule schedule_;
  Clipping clip_;
  State learning_rate_;
  State steps_;
};

/// Options for `Sgd`.
struct SgdOptions {
  double learning_rate = 1e-3;  ///< Before the schedule's factor.
  /// How much of the velocity each step keeps.
  double momentum = 0;
  /// Look ahead along the velocity. It needs a momentum.
  bool nesterov = false;
  /// Times a weight, it is added to that weight's gradient.
  double weight_decay = 0;
  Schedule schedule = {};  ///< If empty, the rate is constant.
  Clipping clip = {};      ///< By default, none.
};

/// Stochastic gradient descent.
class Sgd : public Optimizer {
 public:
  /// Velocities start at zero.
  explicit Sgd(const ParameterGroups& parameters, const SgdOptions& options = {});
};

/// Options for `Adam` and `AdamW`.
struct AdamOptions {
  double learning_rate = 1e-3;  ///< Before the schedule's factor.
  /// How much of the averages of the gradient and of its square each step keeps.
  double beta1 = 0.9;
  /// As `beta1`, for the average of the square.
  double beta2 = 0.999;
  /// Added to the root that divides the step.
  double epsilon = 1e-8;
  /// If absent, 0 for Adam and 0.01 for AdamW.
  std::optional<double> weight_decay = std::nullopt;
  Schedule schedule = {};  ///< If empty, the rate is constant.
  Clipping clip = {};      ///< By default, none.
};

/// Adam (Kingma and Ba, 2015). Weight decay joins the gradient.
class Adam : public Optimizer {
 public:
  /// Both moments start at zero.
  explicit Adam(const ParameterGroups& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, Decay::coupled) {}

 private:
  friend class AdamW;
  enum class Decay : std::uint8_t { coupled, decoupled };
  Adam(const ParameterGroups& parameters, const AdamOptions& options, Decay decay);
};

/// Adam whose weight decay shrinks the weights directly (Loshchilov and Hutter, 2019).
class AdamW : public Adam {
 public:
  /// Both moments start at zero.
  explicit AdamW(const ParameterGroups& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, Decay::decoupled) {}
};

/// Options for `RmsProp`.
struct RmsPropOptions {
  double learning_rate = 1e-2;  ///< Before the schedule's factor.
  /// How much of the average squared gradient each step keeps.
  double alpha = 0.99;
  double epsilon = 1e-8;  ///< Added to the root that divides the step.
  double momentum = 0;    ///< How much of the velocity each step keeps.
  /// Divide by the gradient's standard deviation instead.
  bool centered = false;
  double weight_decay = 0;  ///< As in `SgdOptions`.
  Schedule schedule = {};   ///< If empty, the rate is constant.
  Clipping clip = {};       ///< By default, none.
};

/// Divides each gradient by its recent root mean square.
class RmsProp : public Optimizer {
 public:
  /// The averages start at zero.
  explicit RmsProp(const ParameterGroups& parameters, const RmsPropOptions& options = {});
};

/// Options for `AdaGrad`.
struct AdaGradOptions {
  double learning_rate = 1e-2;  ///< Before the schedule's factor.
  /// Where the sums of squares start.
  double initial_sum = 0;
  double epsilon = 1e-10;   ///< Added to the root that divides the step.
  double weight_decay = 0;  ///< As in `SgdOptions`.
  Schedule schedule = {};   ///< If empty, the rate is constant.
  Clipping clip = {};       ///< By default, none.
};

/// Divides each gradient by the root of the sum of all its squares so far.
class AdaGrad : public Optimizer {
 public:
  /// The sums start at `initial_sum`.
  explicit AdaGrad(const ParameterGroups& parameters, const AdaGradOptions& options = {});
};

}  // namespace lacuna::nn
