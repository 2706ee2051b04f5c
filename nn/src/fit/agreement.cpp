#include "nn/src/fit/agreement.hpp"

#include "core/src/fail.hpp"

namespace lacuna::detail {
namespace {

void describe_model(const nn::ParameterStore& store, const nn::Optimizer& optimizer, Metadata& facts) {
  for (const State& cell : store.cells()) facts[fmt::format("{:?}", cell.name())] = type_text(cell.value());
  for (const State& cell : optimizer.cells()) {
    facts[fmt::format("the optimizer's {:?}", cell.name())] = type_text(cell.value());
  }
  // Gradients travel in this order and without their names.
  int position = 0;
  for (const Parameter& parameter : optimizer.parameters()) {
    facts[fmt::format("the optimizer's parameter {}", position++)] = fmt::format(
        "{:?} {}{}", parameter.name(), type_text(parameter.value()), parameter.is_frozen() ? " frozen" : "");
  }
}

std::string_view fact_about(const Metadata& facts, const std::string& subject) {
  const auto found = facts.find(subject);
  return found == facts.end() ? std::string_view("absent") : found->second;
}

}  // namespace

void require_same_setup(const nn::ParameterStore& store, const nn::Optimizer& optimizer, const nn::FitOptions& options,
                        const OrderEntries& order, std::int64_t last_step) {
  Metadata own{{"the number of steps", std::to_string(last_step)},
               {"the number of micro-batches", std::to_string(options.micro_batches)}};
  if (options.validation) own["the number of validation samples"] = std::to_string(options.validation->size());
  for (const auto& [name, value] : order) own[fmt::format("the data's {}", name)] = std::to_string(value);
  describe_model(store, optimizer, own);

  const Metadata first = options.ranks->broadcast({{}, own}).metadata;
  Metadata either = own;
  either.insert(first.begin(), first.end());
  for (const auto& [subject, fact] : either) {
    if (fact_about(first, subject) == fact_about(own, subject)) continue;
    fail("fit: the ranks differ: {} is {} on rank 0 and {} on rank {}", subject, fact_about(first, subject),
         fact_about(own, subject), options.ranks->rank());
  }
}

}  // namespace lacuna::detail
