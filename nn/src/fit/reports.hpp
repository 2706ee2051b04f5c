#pragma once

#include <string>

#include "lacuna/nn/listeners.hpp"

// The history as text.
namespace lacuna::detail {

/// The first line of a CSV file whose columns are the metrics of `model`.
std::string csv_header(const nn::Epoch& model);
/// A metric that `epoch` lacks is an empty cell.
std::string csv_row(const nn::Epoch& model, std::size_t number, const nn::Epoch& epoch);

std::string to_svg(const nn::History& history);

}  // namespace lacuna::detail
