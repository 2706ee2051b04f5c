#pragma once

#include <span>
#include <vector>

#include "core/src/walk.hpp"
#include "ops/src/elementwise/loops.hpp"

namespace lacuna::kernels {

/// Element-wise functions over one shape, run together a tile at a time by the same inner loops that run them alone.
/// Values between them never leave the cache. It keeps pointers to its views and reads their addresses on each run.
class Program {
 public:
  /// Names a value within the program.
  using Slot = int;

  explicit Program(Shape shape) : shape_(std::move(shape)) {}

  /// An input, which broadcasts to the program's shape.
  Slot load(const TensorView* input);
  Slot compute(Function function, std::span<const Slot> operands, DType result);
  /// Keeps a computed value in a contiguous output.
  void store(Slot slot, const TensorRef* output);
  /// Leaves the sum of a floating-point value, over `divisor`, in an output of one element.
  void sum(Slot slot, double divisor, const TensorRef* output);

  /// Gives each value a place. Call it once, after the last of the above and before `run`.
  void finish();
  void run() const;

 private:
  struct Value {
    DType dtype;
    int last_use = -1;
    int place = -1;  // In the table of addresses: inputs, then outputs, then registers.
    int output = -1;
  };
  struct Input {
    const TensorView* view;
    detail::Walk walk;
    std::int64_t buffer = 0;
  };
  struct Instruction {
    Loop loop;
    std::array<int, max_operands> operands;  // Slots, until `finish` makes them places.
    int result;
  };
  struct Sum {
    int operand;
    double divisor;
    const TensorRef* output;
  };

  void assign_places();
  void run_tiles(std::int64_t first, std::int64_t last, std::byte* partial_sums) const;

  Shape shape_;
  std::vector<Value> values_;
  std::vector<Input> inputs_;
  std::vector<const TensorRef*> outputs_;
  std::vector<Instruction> instructions_;
  std::vector<Sum> sums_;
  std::int64_t cost_ = 0;
  int registers_ = 0;
  int widest_ = 1;  // The largest element, in bytes.
  std::int64_t tile_ = 0;
  std::int64_t tiles_ = 0;
  std::int64_t register_bytes_ = 0;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace lacuna::kernels
