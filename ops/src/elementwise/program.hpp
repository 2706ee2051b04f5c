#pragma once

#include <span>
#include <vector>

#include "core/src/walk.hpp"
#include "ops/src/elementwise/loops.hpp"

namespace lacuna::kernels {

/// Element-wise functions over one shape, run together a tile at a time by the same inner loops that run them alone.
/// Values between them never leave the cache.
class Program {
 public:
  /// Names a value within the program.
  using Slot = int;

  explicit Program(Shape shape) : shape_(std::move(shape)) {}

  using Inputs = std::span<const TensorView* const>;
  using Outputs = std::span<const TensorRef* const>;

  /// The next input, with this dtype and layout. It broadcasts to the program's shape.
  Slot load(const TensorView& input);
  Slot compute(Function function, std::span<const Slot> operands, DType result);
  /// Keeps a computed value in the next output, which is contiguous.
  void store(Slot slot);
  /// Leaves the sum of a floating-point value, over `divisor`, in the next output, which has one element.
  void sum(Slot slot, double divisor);

  /// Gives each value a location. Call it once, after the last of the above and before `run`.
  void finish();
  /// A program with no sum may be given the first few rows of its outputs, and then makes only those.
  void run(Inputs inputs, Outputs outputs) const;

 private:
  struct Value {
    DType dtype;
    int uses = 0;
    int last_use = -1;
    int location = -1;  // In the table of addresses: inputs, then outputs, then registers.
    int output = -1;
  };
  struct Input {
    detail::Walk walk;
    std::int64_t buffer = 0;
  };
  struct Instruction {
    std::optional<Function> function;  // None for a sum, whose result is one number for each tile.
    Loop loop;
    std::array<int, max_operands> operands;  // Slots, until `finish` makes them locations.
    int result;
  };
  struct Sum {
    double divisor;
    int output;
  };

  void join_products_to_sums();
  void allocate_registers();
  void run_tiles(Inputs inputs, Outputs outputs, std::int64_t total, std::int64_t first, std::int64_t last,
                 std::byte* partial_sums) const;

  Shape shape_;
  std::vector<Value> values_;
  std::vector<Input> inputs_;
  int output_count_ = 0;
  std::vector<Instruction> instructions_;
  std::vector<Sum> sums_;
  std::int64_t cost_ = 0;
  int registers_ = 0;
  int widest_ = 1;  // The largest element, in bytes.
  std::int64_t tile_ = 0;
  std::int64_t register_bytes_ = 0;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace lacuna::kernels
