#include "autodiff/src/compile/flat.hpp"

#include <numeric>

#include "autodiff/src/compile/runner.hpp"
#include "core/src/pool.hpp"
#include "core/src/views.hpp"

namespace lacuna::detail {
namespace {

using kernels::FlatProgram;

// Past this many terms an op's own kernel is quicker than adding them one by one.
constexpr std::size_t most_terms = 256;

// Of each element in row-major order, counted in elements from the layout's first.
std::vector<std::int64_t> offsets_in(const Layout& layout) {
  std::vector<std::int64_t> offsets{0};
  for (int axis = 0; axis < layout.shape().rank(); ++axis) {
    std::vector<std::int64_t> deeper;
    for (const std::int64_t offset : offsets) {
      for (std::int64_t i = 0; i < layout.shape()[axis]; ++i) deeper.push_back(offset + i * layout.strides()[axis]);
    }
    offsets = std::move(deeper);
  }
  return offsets;
}

FlatProgram::Value picked(const FlatProgram::Value& whole, const Layout& layout) {
  FlatProgram::Value part{whole.dtype, {}};
  for (const std::int64_t offset : offsets_in(layout))
    part.addresses.push_back(whole.addresses[layout.offset() + offset]);
  return part;
}

// Finds which terms a linear or bilinear op adds up, by running its kernel on inputs that are mostly zero. So no op
// needs a second definition for small values.
class Probe {
 public:
  Probe(const GraphData& graph, const Instruction& instruction) : instruction_(instruction) {
    for (const ValueId input : instruction.inputs) {
      const Shape& shape = graph.values[input].spec.shape;
      views_.emplace_back(inputs_.emplace_back(shape.size()).data(), shape);
    }
    for (const TensorView& view : views_) addresses_.push_back(&view);
    const Shape& shape = graph.values[instruction.first_result].spec.shape;
    result_.resize(shape.size());
    output_ = TensorRef(result_.data(), shape);
  }

  std::vector<double>& input(int position) { return inputs_[position]; }

  // The result if one element of an input were 1.
  const std::vector<double>& with_one_at(int position, std::size_t element) {
    const TensorRef* output = &output_;
    inputs_[position][element] = 1;
    run_kernel(*instruction_.op, instruction_.attributes, addresses_, {&output, 1});
    inputs_[position][element] = 0;
    return result_;
  }

 private:
  const Instruction& instruction_;
  std::vector<std::vector<double>> inputs_;
  std::vector<TensorView> views_;
  std::vector<const TensorView*> addresses_;
  std::vector<double> result_;
  TensorRef output_;
};

// An op that runs as it would alone, on values in the registers.
class RegisterCall {
 public:
  explicit RegisterCall(const Instruction& instruction)
      : op_(*instruction.op),
        attributes_(instruction.attributes),
        input_count_(instruction.inputs.size()),
        runner_(make_runner(instruction)),
        scratch_(runner_ ? runner_->scratch_bytes() : 0) {}

  // The inputs, and then the outputs.
  void add_operand(const Spec& spec, int address) {
    operands_.emplace_back(nullptr, spec.dtype, Layout(spec.shape));
    addresses_.push_back(address);
  }

  void run(std::byte* registers) {
    SmallVector<const TensorView*, 8> inputs;
    SmallVector<const TensorRef*, 8> outputs;
    for (int i = 0; i < std::ssize(operands_); ++i) {
      operands_[i].rebase(registers + addresses_[i]);
      i < input_count_ ? inputs.push_back(&operands_[i]) : outputs.push_back(&operands_[i]);
    }
    with_context(op_.name, [&] {
      runner_ ? runner_->run(inputs, outputs, scratch_.data()) : run_kernel(op_, attributes_, inputs, outputs);
    });
  }

 private:
  const Op& op_;
  Attributes attributes_;
  int input_count_;
  std::unique_ptr<Runner> runner_;
  Scratch<std::byte> scratch_;
  std::vector<TensorRef> operands_;
  std::vector<int> addresses_;
};

}  // namespace

void FlatLowering::load(ValueId value, int port, const Layout& layout) {
  const DType dtype = graph_.values[value].spec.dtype;
  std::vector<std::int64_t> offsets = offsets_in(layout);
  for (std::int64_t& offset : offsets) offset *= size_of(dtype);
  values_[value] = program_.load(port, dtype, {offsets.begin(), offsets.end()});
}

void FlatLowering::define_view(ValueId value, ValueId root, const Layout& layout) {
  const ValueRecord& record = graph_.values[root];
  values_[value] = record.source == Source::constant
                       ? program_.constant(graph_.constants[record.index].view().with_layout(layout))
                       : picked(values_.at(root), layout);
}

const FlatLowering::Value& FlatLowering::operator[](ValueId value) {
  const ValueRecord& record = graph_.values[value];
  if (record.source == Source::constant && !has(value))
    values_[value] = program_.constant(graph_.constants[record.index]);
  return values_.at(value);
}

void FlatLowering::add(const Instruction& instruction) {
  std::optional<Value> result = instruction.op->function ? as_map(instruction) : as_view(instruction);
  if (!result) result = as_sums(instruction);
  if (!result) return add_call(instruction);
  values_[instruction.first_result] = std::move(*result);
}

std::optional<FlatLowering::Value> FlatLowering::as_view(const Instruction& instruction) {
  if (instruction.op->view == nullptr) return std::nullopt;
  const ShapeOnlyCall call(graph_, instruction);
  const std::optional<Layout> layout = instruction.op->view(call.get());
  return layout ? std::optional(picked((*this)[instruction.inputs[0]], *layout)) : std::nullopt;
}

FlatLowering::Value FlatLowering::as_map(const Instruction& instruction) {
  const Spec& result = graph_.values[instruction.first_result].spec;
  std::vector<Value> operands;
  for (const ValueId input : instruction.inputs) {
    operands.push_back(picked((*this)[input], broadcast(Layout(graph_.values[input].spec.shape), result.shape)));
  }
  return program_.map(*instruction.op->function, operands, result.dtype);
}

std::optional<FlatLowering::Value> FlatLowering::as_sums(const Instruction& instruction) {
  const bool of_products = detail::has(instruction.op->traits, Traits::bilinear);
  if (of_products ? sums_ == Sums::as_eager : !detail::has(instruction.op->traits, Traits::linear)) return std::nullopt;
  const Spec& result = graph_.values[instruction.first_result].spec;
  Probe probe(graph_, instruction);
  FlatProgram::Terms terms(result.shape.size());
  std::size_t count = 0;

  if (of_products) {
    // With its elements numbered from 1, the second input shows which of them meets each element of the first.
    const std::vector<int>& left = (*this)[instruction.inputs[0]].addresses;
    const std::vector<int>& right = (*this)[instruction.inputs[1]].addresses;
    std::iota(probe.input(1).begin(), probe.input(1).end(), 1.0);
    for (std::size_t element = 0; element < left.size() && count <= most_terms; ++element) {
      const std::vector<double>& partners = probe.with_one_at(0, element);
      for (std::size_t i = 0; i < terms.size(); ++i) {
        if (partners[i] == 0) continue;
        terms[i].insert(terms[i].end(), {left[element], right[static_cast<std::size_t>(partners[i]) - 1]});
        ++count;
      }
    }
  }
  for (int input = of_products ? 2 : 0; input < instruction.inputs.size(); ++input) {
    const std::vector<int>& addresses = (*this)[instruction.inputs[input]].addresses;
    for (std::size_t element = 0; element < addresses.size() && count <= most_terms; ++element) {
      if (program_.is_constant_zero(result.dtype, addresses[element])) continue;
      const std::vector<double>& factors = probe.with_one_at(input, element);
      for (std::size_t i = 0; i < terms.size(); ++i) {
        if (factors[i] == 0) continue;
        if (factors[i] != 1) return std::nullopt;
        terms[i].push_back(addresses[element]);
        if (of_products) terms[i].push_back(program_.constant(Tensor::full({}, 1, result.dtype)).addresses[0]);
        ++count;
      }
    }
  }

  const std::size_t longest =
      std::ranges::max_element(terms, {}, [](const auto& entries) { return entries.size(); })->size();
  const std::size_t allowed = !is_floating(result.dtype) ? 1 : sums_ == Sums::as_eager ? 2 : longest;
  if (count > most_terms || longest > allowed) return std::nullopt;
  return of_products ? program_.sums_of_products(result.dtype, terms) : program_.sums(result.dtype, terms);
}

void FlatLowering::add_call(const Instruction& instruction) {
  const auto call = std::make_shared<RegisterCall>(instruction);
  for (const ValueId input : instruction.inputs)
    call->add_operand(graph_.values[input].spec, program_.packed((*this)[input]));
  for (ValueId result = instruction.first_result; result < instruction.first_result + instruction.result_count;
       ++result) {
    const Spec& spec = graph_.values[result].spec;
    call->add_operand(spec, (values_[result] = program_.reserve(spec.dtype, spec.shape.size())).addresses[0]);
  }
  program_.call([call](std::byte* registers) { call->run(registers); });
}

}  // namespace lacuna::detail
