#include "ops/src/flat/flat_program.hpp"

#include <cstring>

#include <utility>
#include "core/src/parallel.hpp"
#include "core/src/walk.hpp"
#include "ops/src/elementwise/map.hpp"

namespace lacuna::kernels {
namespace {

// Up to here, arithmetic one element at a time beats the call of a vector loop and its masked loads.
constexpr int longest_scalar_run = 4;

bool is_run(const std::vector<int>& addresses, int step) {
  return std::ranges::adjacent_find(addresses, [&](int a, int b) { return b != a + step; }) == addresses.end();
}

template <class T> T read_at(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T> void write_at(std::byte* address, T value) { std::memcpy(address, &value, sizeof value); }

// These round as the vector loops do.
template <Function Kind, class T> T formula(T a, T b) {
  if constexpr (Kind == Function::add) return a + b;
  if constexpr (Kind == Function::sub) return a - b;
  if constexpr (Kind == Function::mul) return a * b;
  if constexpr (Kind == Function::div) return a / b;
  if constexpr (Kind == Function::chain) return a == 0 || b == 0 ? 0 : a * b;
  if constexpr (Kind == Function::neg) return -a;
}

}  // namespace

struct FlatProgram::Machine {
  std::byte* registers;
  const int* tables;
  std::byte* const* ports;
  const std::function<void(std::byte*)>* calls;
};

// What each kind of instruction does. Each reads what it needs into locals first, since its stores might alias
// anything.
struct FlatProgram::Steps {
  using Step = void (*)(const Instruction&, const Machine&);

  template <class T> static void gather_from(const std::byte* source, const int* table, int count, std::byte* target) {
    for (int i = 0; i < count; ++i) write_at(target + i * sizeof(T), read_at<T>(source + table[i]));
  }
  template <class T> static void gather(const Instruction& at, const Machine& machine) {
    gather_from<T>(machine.registers + at.operands[0], machine.tables + at.operands[2], at.count,
                   machine.registers + at.result);
  }
  template <class T> static void load(const Instruction& at, const Machine& machine) {
    gather_from<T>(machine.ports[at.operands[1]] + at.operands[0], machine.tables + at.operands[2], at.count,
                   machine.registers + at.result);
  }
  template <class T> static void store(const Instruction& at, const Machine& machine) {
    gather_from<T>(machine.registers + at.operands[0], machine.tables + at.operands[2], at.count,
                   machine.ports[at.operands[1]]);
  }
  static void load_run(const Instruction& at, const Machine& machine) {
    std::memcpy(machine.registers + at.result, machine.ports[at.operands[1]] + at.operands[0], at.count);
  }
  static void store_run(const Instruction& at, const Machine& machine) {
    std::memcpy(machine.ports[at.operands[1]], machine.registers + at.operands[0], at.count);
  }

  static void loop(const Instruction& at, const Machine& machine) {
    std::byte* registers = machine.registers;
    const std::array<const std::byte*, max_operands> operands{registers + at.operands[0], registers + at.operands[1],
                                                              registers + at.operands[2]};
    at.loop(operands.data(), registers + at.result, at.count);
  }
  template <Function Kind, class T> static void scalar(const Instruction& at, const Machine& machine) {
    std::byte* registers = machine.registers;
    write_at(registers + at.result,
             formula<Kind>(read_at<T>(registers + at.operands[0]), read_at<T>(registers + at.operands[1])));
  }
  template <Function Kind, class T> static void scattered(const Instruction& at, const Machine& machine) {
    const std::byte* a = machine.registers + at.operands[0];
    const std::byte* b = machine.registers + at.operands[1];
    const int* in_a = machine.tables + at.operands[2];
    const int* in_b = machine.tables + at.operands[3];
    std::byte* result = machine.registers + at.result;
    for (int i = 0, count = at.count; i < count; ++i) {
      write_at(result + i * sizeof(T), formula<Kind>(read_at<T>(a + in_a[i]), read_at<T>(b + in_b[i])));
    }
  }
  template <class T, Function... Kinds> static Step arithmetic_among(Function function, bool is_scalar) {
    Step found = nullptr;
    ((found = function != Kinds ? found : is_scalar ? scalar<Kinds, T> : scattered<Kinds, T>), ...);
    return found;
  }
  // Null for a function that has only its vector loop.
  static Step arithmetic(Function function, DType dtype, bool is_scalar) {
    if (!is_floating(dtype)) return nullptr;
    return detail::dispatch_floating(dtype, [&]<class T>() {
      using F = Function;
      return arithmetic_among<T, F::add, F::sub, F::mul, F::div, F::chain, F::neg>(function, is_scalar);
    });
  }

  // For each element the table has the number of its entries, and then those.
  template <class T, bool OfProducts> static void sums(const Instruction& at, const Machine& machine) {
    std::byte* registers = machine.registers;
    std::byte* result = registers + at.result;
    const int* entry = machine.tables + at.operands[0];
    for (int i = 0, count = at.count; i < count; ++i) {
      const int* end = entry + 1 + *entry;
      double total = 0;
      for (++entry; entry != end; entry += OfProducts ? 2 : 1) {
        const auto first = static_cast<double>(read_at<T>(registers + entry[0]));
        total += OfProducts ? first * read_at<T>(registers + entry[1]) : first;
      }
      write_at(result + i * sizeof(T), static_cast<T>(total));
    }
  }

  static void call(const Instruction& at, const Machine& machine) { machine.calls[at.operands[0]](machine.registers); }
};

FlatProgram::Value FlatProgram::reserve(DType dtype, std::int64_t count) {
  // A loop's one masked vector stalls on a line that holds part of another value, which it has just written.
  const bool takes_line = count > longest_scalar_run && std::cmp_less(count * size_of(dtype), sizeof(Line));
  const std::int64_t unit = takes_line ? sizeof(Line) : sizeof(double);
  const auto first = static_cast<int>(detail::round_up(std::ssize(is_constant_), unit));
  Value value{dtype, std::vector<int>(count)};
  for (int i = 0; i < count; ++i) value.addresses[i] = first + i * size_of(dtype);
  is_constant_.resize(first + detail::round_up(count * size_of(dtype), unit));
  registers_.resize((is_constant_.size() + sizeof(Line) - 1) / sizeof(Line));
  return value;
}

FlatProgram::Value FlatProgram::constant(const TensorView& elements) {
  const int width = size_of(elements.dtype());
  std::string bytes(elements.size() * width, '\0');
  detail::Walk(elements).read(elements.bytes(), 0, elements.size(), reinterpret_cast<std::byte*>(bytes.data()));
  const auto [known, is_new] = constants_.try_emplace({width, bytes}, 0);
  if (is_new && !bytes.empty()) {
    known->second = reserve(elements.dtype(), elements.size()).addresses[0];
    std::memcpy(registers() + known->second, bytes.data(), bytes.size());
    std::fill_n(is_constant_.begin() + known->second, bytes.size(), true);
  }
  Value value{elements.dtype(), std::vector<int>(elements.size())};
  for (int i = 0; i < elements.size(); ++i) value.addresses[i] = known->second + i * width;
  return value;
}

bool FlatProgram::is_constant_zero(DType dtype, int address) const {
  const auto bytes = std::span(pointer_to(address), size_of(dtype));
  return is_constant_[address] && std::ranges::count(bytes, std::byte{0}) == std::ssize(bytes);
}

int FlatProgram::pattern_of(std::vector<int> addresses) {
  const int first = addresses[0];
  for (int& address : addresses) address -= first;
  const auto [known, is_new] = patterns_.try_emplace(std::move(addresses), tables_.size());
  if (is_new) tables_.insert(tables_.end(), known->first.begin(), known->first.end());
  return known->second;
}

FlatProgram::Value FlatProgram::load(int port, DType dtype, const std::vector<int>& offsets) {
  const auto count = static_cast<int>(offsets.size());
  Value value = reserve(dtype, count);
  if (count > longest_scalar_run && is_run(offsets, size_of(dtype))) {
    instructions_.push_back({Steps::load_run, count * size_of(dtype), value.addresses[0], {offsets[0], port}});
  } else {
    const Steps::Step step = detail::dispatch(dtype, []<class T>() { return Steps::load<T>; });
    instructions_.push_back({step, count, value.addresses[0], {offsets[0], port, pattern_of(offsets)}});
  }
  return value;
}

void FlatProgram::store(int port, const Value& value) {
  const auto count = static_cast<int>(value.addresses.size());
  if (count > longest_scalar_run && is_run(value.addresses, size_of(value.dtype))) {
    return instructions_.push_back({Steps::store_run, count * size_of(value.dtype), 0, {value.addresses[0], port}});
  }
  const Steps::Step step = detail::dispatch(value.dtype, []<class T>() { return Steps::store<T>; });
  instructions_.push_back({step, count, 0, {value.addresses[0], port, pattern_of(value.addresses)}});
}

void FlatProgram::copy(const Value& source, const Value& target) {
  const Steps::Step step = detail::dispatch(source.dtype, []<class T>() { return Steps::gather<T>; });
  instructions_.push_back({step,
                           static_cast<int>(source.addresses.size()),
                           target.addresses[0],
                           {source.addresses[0], 0, pattern_of(source.addresses)}});
}

int FlatProgram::packed(const Value& value) {
  const int width = size_of(value.dtype);
  if (is_run(value.addresses, width)) return value.addresses[0];
  if (std::ranges::all_of(value.addresses, [&](int address) -> bool { return is_constant_[address]; })) {
    std::vector<std::byte> bytes;
    for (const int address : value.addresses)
      bytes.insert(bytes.end(), pointer_to(address), pointer_to(address + width));
    return constant(TensorView(bytes.data(), value.dtype, Shape{value.addresses.size()})).addresses[0];
  }
  const Value target = reserve(value.dtype, std::ssize(value.addresses));
  copy(value, target);
  return target.addresses[0];
}

FlatProgram::Value FlatProgram::map(Function function, std::span<const Value> operands, DType result) {
  const Value& a = operands.front();
  const Value& b = operands.back();
  const auto count = static_cast<int>(a.addresses.size());
  const auto needs_gather = [&](const Value& x) {
    return !is_run(x.addresses, size_of(x.dtype)) && !is_constant_[x.addresses[0]];
  };
  const bool one_by_one = count <= longest_scalar_run || std::ranges::any_of(operands, needs_gather);

  Instruction instruction{one_by_one ? Steps::arithmetic(function, b.dtype, count == 1) : nullptr, count, 0, {}};
  if (instruction.run == nullptr) {
    instruction.loop = require_kernel(function, b.dtype, result).loop;
    for (std::size_t i = 0; i < operands.size(); ++i) instruction.operands[i] = packed(operands[i]);
  } else if (count == 1) {
    instruction.operands = {a.addresses[0], b.addresses[0]};
  } else {
    instruction.operands = {a.addresses[0], b.addresses[0], pattern_of(a.addresses), pattern_of(b.addresses)};
  }
  Value value = reserve(result, count);
  instruction.result = value.addresses[0];
  instructions_.push_back(instruction);
  return value;
}

FlatProgram::Value FlatProgram::add_sums(DType dtype, const Terms& terms, bool of_products) {
  const auto table = static_cast<int>(tables_.size());
  for (const std::vector<int>& entries : terms) {
    tables_.push_back(static_cast<int>(entries.size()));
    tables_.insert(tables_.end(), entries.begin(), entries.end());
  }
  const Steps::Step step = detail::dispatch_floating(
      dtype, [&]<class T>() { return of_products ? Steps::sums<T, true> : Steps::sums<T, false>; });
  Value value = reserve(dtype, std::ssize(terms));
  instructions_.push_back({step, static_cast<int>(terms.size()), value.addresses[0], {table}});
  return value;
}

FlatProgram::Value FlatProgram::sums(DType dtype, const Terms& terms) {
  // An element that is one term alone is that term's register.
  Terms longer;
  std::ranges::copy_if(terms, std::back_inserter(longer), [](const auto& entries) { return entries.size() > 1; });
  const Value added = longer.empty() ? Value() : add_sums(dtype, longer, false);
  const std::int64_t zero = 0;
  Value value{dtype, {}};
  auto next = added.addresses.begin();
  for (const std::vector<int>& entries : terms) {
    value.addresses.push_back(entries.size() > 1 ? *next++
                              : entries.empty()  ? constant(TensorView(&zero, dtype, Shape{})).addresses[0]
                                                 : entries[0]);
  }
  return value;
}

FlatProgram::Value FlatProgram::sums_of_products(DType dtype, const Terms& terms) {
  return add_sums(dtype, terms, true);
}

void FlatProgram::call(std::function<void(std::byte*)> work) {
  instructions_.push_back({Steps::call, 0, 0, {static_cast<int>(calls_.size())}});
  calls_.push_back(std::move(work));
}

void FlatProgram::run(int begin, int end, std::byte* const* ports) {
  const Machine machine{registers(), tables_.data(), ports, calls_.data()};
  for (const Instruction& instruction : std::span(instructions_).subspan(begin, end - begin)) {
    // A vector loop is an indirect call already, and a second one costs a tenth of a short one's time.
    instruction.run != nullptr ? instruction.run(instruction, machine) : Steps::loop(instruction, machine);
  }
}

}  // namespace lacuna::kernels
