#pragma once

#include <functional>
#include <map>
#include <vector>

#include <array>
#include "lacuna/core/tensor_ref.hpp"
#include "ops/src/elementwise/loops.hpp"

namespace lacuna::kernels {

/// Straight-line code on small values, with every address and size resolved. A value is a list of addresses in one file
/// of registers, so a view or a join costs nothing when the program runs.
class FlatProgram {
 public:
  struct Value {
    DType dtype;
    /// The offset in bytes of each element, in row-major order.
    std::vector<int> addresses;
  };
  /// For each element of a result, the addresses to add up. For a sum of products they come in pairs.
  using Terms = std::vector<std::vector<int>>;

  /// Registers side by side, for the caller to fill.
  Value reserve(DType dtype, std::int64_t count);
  Value constant(const TensorView& elements);
  bool is_constant_zero(DType dtype, int address) const;

  /// Reads elements that lie at `offsets`, counted in bytes, from the address of a port.
  Value load(int port, DType dtype, const std::vector<int>& offsets);
  /// Writes the elements side by side at the address of a port.
  void store(int port, const Value& value);
  /// `target` is reserved, and shares no register with `source`.
  void copy(const Value& source, const Value& target);
  /// The address of the first element, once they lie side by side.
  int packed(const Value& value);

  /// The operands have as many elements as the result.
  Value map(Function function, std::span<const Value> operands, DType result);
  Value sums(DType dtype, const Terms& terms);
  Value sums_of_products(DType dtype, const Terms& terms);
  /// Any other work, which gets the address of the registers.
  void call(std::function<void(std::byte*)> work);

  /// How many instructions there are so far.
  int size() const { return static_cast<int>(instructions_.size()); }
  /// Runs instructions [begin, end). Registers keep their values from one run to the next.
  void run(int begin, int end, std::byte* const* ports);
  const std::byte* pointer_to(int address) const {
    return reinterpret_cast<const std::byte*>(registers_.data()) + address;
  }

 private:
  struct Machine;
  struct Instruction {
    void (*run)(const Instruction&, const Machine&);
    int count;
    int result;
    /// Addresses, positions in `tables_` or `calls_`, and ports, as `run` takes them.
    std::array<int, 4> operands;
    Loop loop = nullptr;
  };
  struct Steps;

  /// The position of a table of the addresses, counted from the first of them. Such patterns repeat, so they are
  /// shared.
  int pattern_of(std::vector<int> addresses);
  Value add_sums(DType dtype, const Terms& terms, bool of_products);

  std::vector<Instruction> instructions_;
  std::vector<int> tables_;
  std::map<std::vector<int>, int> patterns_;
  std::vector<std::function<void(std::byte*)>> calls_;
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  std::byte* registers() { return reinterpret_cast<std::byte*>(registers_.data()); }

  std::vector<Line> registers_;
  std::vector<bool> is_constant_;                         // By the address of an element.
  std::map<std::pair<int, std::string>, int> constants_;  // By width and bytes.
};

}  // namespace lacuna::kernels
