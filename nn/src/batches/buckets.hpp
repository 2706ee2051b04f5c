#pragma once

#include "lacuna/nn/batches.hpp"

// Sequences of like lengths go together, and are padded to one of a few lengths, since each length needs a plan.
namespace lacuna::detail {

/// The least bucket length that holds `length` steps: a multiple of 8 up to 64, and then four to each doubling.
std::int64_t bucket_length(std::int64_t length);

/// For each of the `sequences` columns, each sample's bucket length, which is no more than the column has.
std::vector<std::vector<std::int64_t>> bucket_lengths(const nn::Dataset& data, const std::vector<int>& sequences);

/// Reorders samples so that each whole batch holds like lengths. `batch_order` shuffles those batches.
Var bucketed_order(const Var& order, const std::vector<std::int64_t>& lengths, const Var& batch_order,
                   std::int64_t batch_size);

/// A view of x with the first `length` steps of its second axis.
Masked first_steps(const Masked& x, std::int64_t length);

}  // namespace lacuna::detail
