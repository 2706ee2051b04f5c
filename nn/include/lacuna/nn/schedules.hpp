#pragma once

#include <cstdint>
#include <functional>

#include "lacuna/autodiff/var.hpp"

namespace lacuna::nn {

/// From the number of steps taken so far to the factor on the learning rate, both f64 scalars. It is written in Var ops
/// and keeps no state, so it follows the optimizer's step count through `compile` and checkpoints.
using Schedule = std::function<Var(const Var& steps)>;

/// 1 at first, and multiplied by `factor` after each `period` steps.
Schedule step_decay(std::int64_t period, double factor);

/// Half a cosine wave from 1 down to `last`, which it reaches after `length` steps and then keeps.
Schedule cosine_decay(std::int64_t length, double last = 0);

/// 1 / length, 2 / length, ... up to 1, and after those steps `then` from its own start.
Schedule warm_up(std::int64_t length, Schedule then = {});

}  // namespace lacuna::nn
