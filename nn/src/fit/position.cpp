#include "nn/src/fit/position.hpp"

#include <array>
#include <limits>

#include "core/src/fail.hpp"
#include "nn/src/checkpoint.hpp"

namespace lacuna::detail {
namespace {

constexpr std::array<std::pair<std::string_view, nn::Metrics nn::Epoch::*>, 2> metric_sections{{
    {"fit/history/training/", &nn::Epoch::training},
    {"fit/history/validation/", &nn::Epoch::validation},
}};

template <Element T> Tensor scalar(T value) { return Tensor::from<T>({value}, {}); }

template <Element T> Tensor column_of(const nn::History& history, T nn::Epoch::*member) {
  std::vector<T> values;
  values.reserve(history.size());
  for (const nn::Epoch& epoch : history) values.push_back(epoch.*member);
  return Tensor::from(values, {values.size()});
}

// An epoch that lacks a metric has NaN for it.
NamedTensors columns_of(const nn::History& history, nn::Metrics nn::Epoch::*member) {
  NamedTensors columns;
  for (std::size_t row = 0; row < history.size(); ++row) {
    for (const auto& [name, value] : history[row].*member) {
      Tensor& column = columns[name];
      if (!column.has_value()) {
        column = Tensor::full({history.size()}, std::numeric_limits<double>::quiet_NaN(), DType::f64);
      }
      column.mutable_ref().data<double>()[row] = value;
    }
  }
  return columns;
}

const Tensor& tensor_at(const NamedTensors& checkpoint, const std::string& name) {
  const auto found = checkpoint.find(name);
  if (found == checkpoint.end()) fail("it has no tensor \"{}\"", name);
  return found->second;
}

template <Element T>
std::vector<T> values_at(const NamedTensors& checkpoint, const std::string& name, const Shape& shape = {}) {
  const Tensor& tensor = tensor_at(checkpoint, name);
  if (tensor.dtype() != dtype_of<T> || tensor.shape() != shape) {
    fail("\"{}\" must be {}{}, not {}", name, dtype_of<T>, shape, type_text(tensor));
  }
  return tensor.to_vector<T>();
}

Shape tally_shape(std::int64_t sums) { return sums > 1 ? Shape{sums, 3} : Shape{3}; }

Tensor tensor_of(const Tally& tally) {
  std::vector<double> rows;
  for (const Sum& sum : tally) rows.insert(rows.end(), {sum.total, sum.weight, static_cast<double>(sum.kind)});
  return Tensor::from(rows, tally_shape(tally.size()));
}

Tally read_tally(const NamedTensors& checkpoint, const std::string& name) {
  const auto rows = values_at<double>(checkpoint, name, tally_shape(tensor_at(checkpoint, name).size() / 3));
  Tally tally;
  for (std::size_t at = 0; at < rows.size(); at += 3) {
    const double kind = rows[at + 2];
    tally.push_back({rows[at], rows[at + 1],
                     kind == 0   ? Sum::Kind::sum
                     : kind == 2 ? Sum::Kind::penalty
                                 : Sum::Kind::mean});
  }
  return tally;
}

nn::History read_history(const NamedTensors& checkpoint) {
  const Shape shape{tensor_at(checkpoint, "fit/history/step").size()};
  const auto steps = values_at<std::int64_t>(checkpoint, "fit/history/step", shape);
  const auto seconds = values_at<double>(checkpoint, "fit/history/seconds", shape);
  const auto rates = values_at<double>(checkpoint, "fit/history/learning_rate", shape);
  nn::History history;
  for (std::size_t row = 0; row < steps.size(); ++row) history.push_back({steps[row], seconds[row], rates[row]});
  for (const auto& [prefix, member] : metric_sections) {
    for (const auto& [name, column] : section_of(checkpoint, prefix)) {
      const auto values = values_at<double>(checkpoint, std::string(prefix) + name, shape);
      for (std::size_t row = 0; row < values.size(); ++row) (history[row].*member)[name] = values[row];
    }
  }
  return history;
}

}  // namespace

void write_position(const Position& position, const OrderEntries& order, NamedTensors& checkpoint) {
  checkpoint["fit/step"] = scalar(position.step);
  checkpoint["fit/seconds"] = scalar(position.seconds);
  for (const auto& [name, value] : order) checkpoint[fmt::format("fit/order/{}", name)] = scalar(value);
  for (const auto& [name, tally] : position.tallies) checkpoint["fit/sums/" + name] = tensor_of(tally);
  checkpoint["fit/history/step"] = column_of(position.history, &nn::Epoch::step);
  checkpoint["fit/history/seconds"] = column_of(position.history, &nn::Epoch::seconds);
  checkpoint["fit/history/learning_rate"] = column_of(position.history, &nn::Epoch::learning_rate);
  for (const auto& [prefix, member] : metric_sections) {
    add_section(checkpoint, prefix, columns_of(position.history, member));
  }
  add_section(checkpoint, "fit/notes/", position.notes);
}

Position read_position(const NamedTensors& checkpoint, const OrderEntries& order) {
  if (!checkpoint.contains("fit/step")) {
    fail("it holds no position in the data, as fit did not write it; use load_checkpoint and start afresh");
  }
  for (const auto& [name, value] : order) {
    const std::string key = fmt::format("fit/order/{}", name);
    const bool may_be_absent = name == "source_batches" || name == "sequences";
    const std::int64_t saved =
        may_be_absent && !checkpoint.contains(key) ? 0 : values_at<std::int64_t>(checkpoint, key)[0];
    if (saved == value) continue;
    fail("its {} is {} and this call's is {}; to change that, use load_checkpoint and start afresh", name, saved,
         value);
  }

  Position position;
  position.step = values_at<std::int64_t>(checkpoint, "fit/step")[0];
  if (position.step < 0) fail("\"fit/step\" must be 0 or more, not {}", position.step);
  position.seconds = values_at<double>(checkpoint, "fit/seconds")[0];
  for (const auto& entry : section_of(checkpoint, "fit/sums/")) {
    position.tallies[entry.first] = read_tally(checkpoint, "fit/sums/" + entry.first);
  }
  position.history = read_history(checkpoint);
  position.notes = section_of(checkpoint, "fit/notes/");
  return position;
}

}  // namespace lacuna::detail
