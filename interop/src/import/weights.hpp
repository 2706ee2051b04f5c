#pragma once

#include "interop/src/import/converter.hpp"

// Neither format says which constants were trained, so that is read from how each is used. docs/how-to/fine-tuning.md
// states the rules for users.
namespace lacuna::interop::importing {

enum class Keeping : std::uint8_t { constant, state, parameter };

/// How to keep each of the model's constants. The nodes are sorted, and `converters` has an entry for each, which is
/// null if it has no converter.
std::vector<Keeping> classify_constants(const Model& model, std::span<const Converter* const> converters);

}  // namespace lacuna::interop::importing
