#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <vector>

#include "lacuna/autodiff/backward.hpp"
#include "lacuna/nn/lbfgs.hpp"
#include "lacuna/nn/schedules.hpp"

// First-order optimizers, with PyTorch's formulas and defaults.
namespace lacuna::nn {

/// Parameters whose settings differ from the optimizer's.
struct ParameterGroup {
  std::vector<Parameter> parameters;
  /// A factor on the optimizer's learning rate.
  double rate_scale = 1;
  /// In place of the optimizer's.
  std::optional<double> weight_decay = std::nullopt;
};

/// What an optimizer trains: a list of parameters, or a list of groups. No parameter may appear twice.
class ParameterGroups {
 public:
  ParameterGroups(std::vector<Parameter> parameters) : groups_{{std::move(parameters)}} {}
  ParameterGroups(std::initializer_list<Parameter> parameters) : ParameterGroups(std::vector(parameters)) {}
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

/// What every optimizer is. All that changes is in cells, so `step` works inside `compile`, and copies are the same
/// optimizer. No subnormal number stays in a moment or a weight.
class Optimizer {
 public:
  /// How one parameter is trained. `update` gets its clipped gradient and its learning rate, an f64 scalar, and assigns
  /// the parameter and `cells`. Checkpoints hold those by name, so call them "PARAMETER/role".
  struct Rule {
    std::vector<State> cells;
    std::function<void(const Var& gradient, const Var& rate)> update;
  };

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

  std::vector<Parameter> parameters() const;
  /// The cells that it keeps: the learning rate, the step count, and what it remembers of each parameter.
  std::vector<State> cells() const;

 protected:
  /// The members that every optimizer's options have.
  struct Settings {
    double learning_rate;
    double weight_decay = 0;
    Schedule schedule = {};
    Clipping clip = {};
  };

  /// A kind of optimizer is no more than a constructor that makes a Rule for each parameter.
  Optimizer(const ParameterGroups& parameters, Settings settings,
            const std::function<Rule(Parameter parameter, double weight_decay)>& make_rule);

 private:
  struct Member {
    Parameter parameter;
    double rate_scale;
    Rule rule;
  };

  Var scheduled_rate() const;

  std::vector<Member> members_;
  Schedule schedule_;
  Clipping clip_;
  State learning_rate_;
  State steps_;
};

struct SgdOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  /// Look ahead along the velocity. It needs a momentum.
  bool nesterov = false;
  /// Times a weight, it is added to that weight's gradient.
  double weight_decay = 0;
  Schedule schedule = {};
  Clipping clip = {};
};

/// Stochastic gradient descent.
class Sgd : public Optimizer {
 public:
  explicit Sgd(const ParameterGroups& parameters, const SgdOptions& options = {});
};

struct AdamOptions {
  double learning_rate = 1e-3;
  /// How much of the averages of the gradient and of its square each step keeps.
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  /// If absent, 0 for Adam and 0.01 for AdamW.
  std::optional<double> weight_decay = std::nullopt;
  Schedule schedule = {};
  Clipping clip = {};
};

/// Adam (Kingma and Ba, 2015). Weight decay joins the gradient.
class Adam : public Optimizer {
 public:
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
  explicit AdamW(const ParameterGroups& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, Decay::decoupled) {}
};

struct RmsPropOptions {
  double learning_rate = 1e-2;
  /// How much of the average squared gradient each step keeps.
  double alpha = 0.99;
  double epsilon = 1e-8;
  double momentum = 0;
  /// Divide by the gradient's standard deviation instead.
  bool centered = false;
  double weight_decay = 0;
  Schedule schedule = {};
  Clipping clip = {};
};

/// Divides each gradient by its recent root mean square.
class RmsProp : public Optimizer {
 public:
  explicit RmsProp(const ParameterGroups& parameters, const RmsPropOptions& options = {});
};

struct AdaGradOptions {
  double learning_rate = 1e-2;
  /// Where the sums of squares start.
  double initial_sum = 0;
  double epsilon = 1e-10;
  double weight_decay = 0;
  Schedule schedule = {};
  Clipping clip = {};
};

/// Divides each gradient by the root of the sum of all its squares so far.
class AdaGrad : public Optimizer {
 public:
  explicit AdaGrad(const ParameterGroups& parameters, const AdaGradOptions& options = {});
};

}  // namespace lacuna::nn
