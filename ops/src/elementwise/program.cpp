#include "ops/src/elementwise/program.hpp"

#include <bit>

#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "ops/src/elementwise/map.hpp"
#include "ops/src/elementwise/tile_source.hpp"
#include "ops/src/reduce/fold.hpp"

namespace lacuna::kernels {
namespace {

// One tile of every value in use should fit the first-level cache, but a tile must be long enough to hide the calls.
constexpr std::int64_t cache_budget = 32 << 10;
constexpr std::int64_t shortest_tile = 256;
constexpr std::int64_t longest_tile = 2048;

// The one loop for `first` and then `second`, or null. A `second` that is no function is the sum of the tile.
Loop joint_loop(Function first, std::optional<Function> second, DType dtype) {
  if (!second) return find_summing_loop(first, dtype);
  return second == Function::add ? find_product_sum_loop(first, dtype) : nullptr;
}

}  // namespace

Program::Slot Program::load(const TensorView& input) {
  values_.push_back({.dtype = input.dtype(), .location = static_cast<int>(inputs_.size())});
  inputs_.push_back({detail::Walk(input.layout(), shape_, size_of(input.dtype()))});
  return static_cast<Slot>(values_.size()) - 1;
}

Program::Slot Program::compute(Function function, std::span<const Slot> operands, DType result) {
  const Kernel kernel = require_kernel(function, values_[operands.back()].dtype, result);
  Instruction instruction{function, kernel.loop, {}, static_cast<Slot>(values_.size())};
  for (int i = 0; i < max_operands; ++i) {
    instruction.operands[i] = operands[std::min<std::size_t>(i, operands.size() - 1)];
  }
  for (const Slot operand : operands) ++values_[operand].uses;
  cost_ += kernel.cost;
  values_.push_back({result});
  instructions_.push_back(instruction);
  return instruction.result;
}

void Program::store(Slot slot) { values_[slot].output = output_count_++; }

void Program::sum(Slot slot, double divisor) {
  ++values_[slot].uses;
  ++cost_;
  const DType dtype = values_[slot].dtype;
  instructions_.push_back(
      {std::nullopt, find_summing_loop(std::nullopt, dtype), {slot, slot, slot}, static_cast<Slot>(values_.size())});
  values_.push_back({.dtype = dtype, .output = output_count_});
  sums_.push_back({divisor, output_count_++});
}

// Cheap functions wait for their loads and stores, of which this saves a third.
void Program::join_products_to_sums() {
  std::vector<Instruction> joined;
  for (const Instruction& next : instructions_) {
    if (!joined.empty() && joined.back().function) {
      Instruction& last = joined.back();
      const Value& product = values_[last.result];
      const bool is_left = next.operands[0] == last.result;
      const bool is_read_here_alone =
          product.uses == 1 && product.output < 0 && (is_left || next.operands[1] == last.result);
      if (const Loop loop = is_read_here_alone ? joint_loop(*last.function, next.function, product.dtype) : nullptr) {
        const Slot addend = next.function ? next.operands[is_left ? 1 : 0] : last.operands[1];
        last = {next.function, loop, {last.operands[0], last.operands[1], addend}, next.result};
        continue;
      }
    }
    joined.push_back(next);
  }
  instructions_ = std::move(joined);
}

void Program::allocate_registers() {
  for (int position = 0; position < std::ssize(instructions_); ++position) {
    for (const int operand : instructions_[position].operands) values_[operand].last_use = position;
  }
  const auto first_output = static_cast<int>(inputs_.size());
  const int first_register = first_output + output_count_;
  std::vector<int> free_locations;
  for (int position = 0; position < std::ssize(instructions_); ++position) {
    Instruction& instruction = instructions_[position];
    // The result is placed before the operands are freed, since a loop that widens cannot work in place.
    Value& result = values_[instruction.result];
    if (result.output < 0 && free_locations.empty()) free_locations.push_back(first_register + registers_++);
    result.location = instruction.result = result.output >= 0 ? first_output + result.output : free_locations.back();
    if (result.output < 0) free_locations.pop_back();
    for (int& operand : instruction.operands) {
      Value& value = values_[operand];
      operand = value.location;
      if (value.last_use != position || value.location < first_register) continue;
      free_locations.push_back(value.location);
      value.last_use = -1;
    }
  }
}

void Program::finish() {
  join_products_to_sums();
  allocate_registers();
  for (const Value& value : values_) widest_ = std::max(widest_, size_of(value.dtype));
  const std::uint64_t fitting = cache_budget / (widest_ * (registers_ + std::ssize(inputs_) + output_count_));
  tile_ = std::clamp<std::int64_t>(std::bit_floor(fitting), shortest_tile, longest_tile);
  tile_ = std::min(tile_, std::max<std::int64_t>(shape_.size(), 1));
  register_bytes_ = detail::round_up(tile_ * widest_, detail::storage_alignment);
  scratch_bytes_ = registers_ * register_bytes_;
  for (Input& input : inputs_) {
    if (input.walk.is_flat()) continue;
    input.buffer = scratch_bytes_;
    scratch_bytes_ +=
        detail::round_up(TileSource::buffer_bytes(tile_, input.walk.element_size()), detail::storage_alignment);
  }
  values_ = {};
}

void Program::run_tiles(Inputs inputs, Outputs outputs, std::int64_t total, std::int64_t first, std::int64_t last,
                        std::byte* partial_sums) const {
  const std::int64_t tiles = detail::ceil_div(total, tile_);
  const detail::Scratch<std::byte> scratch(scratch_bytes_);
  const detail::Scratch<std::byte*> locations(std::ssize(inputs_) + output_count_ + registers_);
  std::byte** const output_locations = locations.data() + inputs_.size();
  for (int i = 0; i < registers_; ++i) output_locations[output_count_ + i] = scratch.data() + i * register_bytes_;
  detail::SmallVector<TileSource, 8> sources;
  for (std::size_t i = 0; i < inputs_.size(); ++i)
    sources.emplace_back(inputs_[i].walk, inputs[i]->bytes(), total, tile_, scratch.data() + inputs_[i].buffer);

  for (std::int64_t tile = first; tile < last; ++tile) {
    const std::int64_t begin = tile * tile_;
    const std::int64_t count = std::min(tile_, total - begin);
    for (int i = 0; i < sources.size(); ++i) locations[i] = const_cast<std::byte*>(sources[i].fetch(begin, count));
    for (int i = 0; i < output_count_; ++i) {
      if (outputs[i]->size() == total) output_locations[i] = outputs[i]->bytes() + begin * size_of(outputs[i]->dtype());
    }
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      const int output = sums_[i].output;
      output_locations[output] = partial_sums + i * tiles * sizeof(double) + tile * size_of(outputs[output]->dtype());
    }
    for (const Instruction& instruction : instructions_) {
      const auto& [a, b, c] = instruction.operands;
      const std::array<const std::byte*, max_operands> operands{locations[a], locations[b], locations[c]};
      instruction.loop(operands.data(), locations[instruction.result], count);
    }
  }
}

void Program::run(Inputs inputs, Outputs outputs) const {
  const std::int64_t total = sums_.empty() ? outputs[0]->size() : shape_.size();
  const std::int64_t tiles = detail::ceil_div(total, tile_);
  const detail::Scratch<std::byte> partial_sums(std::ssize(sums_) * tiles * sizeof(double));
  detail::parallel_for(tiles, tile_ * cost_, [&](std::int64_t first, std::int64_t last) {
    run_tiles(inputs, outputs, total, first, last, partial_sums.data());
  });
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    const TensorRef& output = *outputs[sums_[i].output];
    kernels::run(
        {Fold::sum, output.dtype(), partial_sums.data() + i * tiles * sizeof(double), output.bytes(), 1, tiles, 1});
    detail::dispatch_floating(output.dtype(),
                              [&]<class T>() { *output.data<T>() /= static_cast<T>(sums_[i].divisor); });
  }
}

}  // namespace lacuna::kernels
