#pragma once

#include <string>
#include <string_view>

#include "lacuna/nn/listeners.hpp"

// The history as text.
namespace lacuna::detail {

/// A user's name with escapes such as `\n` and `\xff` for what is not printable UTF-8.
std::string printable(std::string_view name);

/// The first line of a CSV file whose columns are the metrics of `model`.
std::string csv_header(const nn::Epoch& model);
/// A metric that `epoch` lacks is an empty cell.
std::string csv_row(const nn::Epoch& model, std::size_t number, const nn::Epoch& epoch);

std::string to_svg(const nn::History& history);

}  // namespace lacuna::detail
