#pragma once

#include "nn/src/fit/position.hpp"

namespace lacuna::detail {

/// Throws, with the first difference, unless this rank has rank 0's cells, optimizer's parameters, data sizes and
/// number of steps. Values may differ, since rank 0's replace them.
void require_same_setup(const nn::ParameterStore& store, const nn::Optimizer& optimizer, const nn::FitOptions& options,
                        const OrderEntries& order, std::int64_t last_step);

}  // namespace lacuna::detail
