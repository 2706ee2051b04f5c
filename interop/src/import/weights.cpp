#include "interop/src/import/weights.hpp"

#include <unordered_map>

#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna::interop::importing {
namespace {

// How a value reaches the model's outputs. Of several ways, the last in this list counts.
enum class Use : std::uint8_t { none, statistic, term, scale_or_bias, weight };

struct Facts {
  bool varies = false;      // It depends on the entries of an input.
  bool is_product = false;  // An op that has weights made it, or it is a multiple of a constant.
  bool is_spread = false;   // It is made from the root of a constant, as gamma / sqrt(variance + epsilon) is.
  bool is_centred = false;  // It is an input's descendant less a constant.
  bool is_scaled = false;   // It goes on to be multiplied by a spread, or divided by a constant.
  Use use = Use::none;
};

class Analysis {
 public:
  explicit Analysis(const Model& model) {
    for (const InputRecord& input : model.inputs) facts_[input.name].varies = true;
    for (const std::string& name : model.outputs) facts_[name].use = Use::term;
  }

  Use use_of(std::string_view name) { return facts_[name].use; }

  void pass_forward(const NodeRecord& node, const Converter& converter) {
    Facts made{.is_product = converter.has(Role::weight)};
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Role role = converter.role(i);
      const Facts& input = facts_[node.inputs[i]];
      made.varies = made.varies || (input.varies && role != Role::sizes);
      made.is_spread = made.is_spread || input.is_spread || role == Role::radicand;
      made.is_product = made.is_product || (role == Role::factor && !input.varies);
      made.is_centred = made.is_centred || (role == Role::subtrahend && !input.varies);
    }
    made.is_spread = made.is_spread && !made.varies;
    made.is_centred = made.is_centred && made.varies;
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      made.use = facts_[name].use;
      facts_[name] = made;
    }
  }

  void pass_back(const NodeRecord& node, const Converter& converter) {
    Facts made;
    for (const std::string& name : node.outputs) {
      if (!name.empty() && facts_[name].use >= made.use) made = facts_[name];
    }
    // Part of a value that varies is no statistic, nor a weight for that reason alone.
    if (made.varies) made.use = std::min(made.use, Use::term);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Role role = converter.role(i);
      const bool is_pair = node.inputs.size() == 2;
      const Facts partner = is_pair ? facts_[node.inputs[1 - i]] : Facts();
      Facts& input = facts_[node.inputs[i]];
      if (is_pair && !partner.varies)
        input.is_scaled |= (role == Role::factor && partner.is_spread) || converter.role(1 - i) == Role::divisor;
      const Use use = use_as(role, input, partner, made);
      // Whatever only serves a statistic is one.
      input.use = std::max(input.use, made.use <= Use::statistic ? std::min(use, made.use) : use);
    }
  }

 private:
  static Use use_as(Role role, const Facts& input, const Facts& partner, const Facts& made) {
    if (role == Role::setting || role == Role::sizes || role == Role::absent) return Use::none;
    if (role == Role::moved) return made.use;
    if (input.varies) return Use::term;
    if (role == Role::weight || role == Role::table) return Use::weight;
    if (partner.varies && (role == Role::factor || (role == Role::addend && partner.is_product)))
      return Use::scale_or_bias;
    const bool is_mean = role == Role::subtrahend && (input.is_spread || made.is_scaled);
    const bool is_deviation = role == Role::radicand || (role == Role::divisor && partner.is_centred);
    return role == Role::statistic || is_mean || is_deviation ? Use::statistic : Use::term;
  }

  std::unordered_map<std::string_view, Facts> facts_;
};

// Attention hides positions by adding minus infinity to their scores, or -10,000 or less in its place.
bool is_additive_mask(const Tensor& value) { return less_equal(min(value), -1e4).item<bool>(); }

bool is_weight(const ConstantRecord& constant, Use use) {
  if (constant.origin == Origin::parameter) return true;
  if (use < Use::term || constant.origin == Origin::buffer) return false;
  if (constant.origin == Origin::variable) return true;
  if (constant.value.rank() == 0 || constant.value.size() == 0) return false;
  if (use == Use::weight) return true;
  if (constant.origin == Origin::literal || is_additive_mask(constant.value)) return false;
  // A lone number that is added to anything else is an epsilon.
  return use == Use::scale_or_bias || constant.value.size() > 1;
}

}  // namespace

std::vector<Keeping> classify_constants(const Model& model, std::span<const Converter* const> converters) {
  Analysis analysis(model);
  for (std::size_t i = 0; i < converters.size(); ++i) {
    if (converters[i] != nullptr) analysis.pass_forward(model.nodes[i], *converters[i]);
  }
  for (std::size_t i = converters.size(); i-- > 0;) {
    if (converters[i] != nullptr) analysis.pass_back(model.nodes[i], *converters[i]);
  }
  std::vector<Keeping> keeping(model.constants.size(), Keeping::constant);
  for (std::size_t i = 0; i < keeping.size(); ++i) {
    const ConstantRecord& constant = model.constants[i];
    if (!is_floating(constant.value.dtype()) || constant.origin == Origin::fixed) continue;
    const Use use = analysis.use_of(constant.name);
    if (is_weight(constant, use)) {
      keeping[i] = Keeping::parameter;
    } else if (use == Use::statistic && constant.origin != Origin::literal && constant.value.rank() > 0) {
      keeping[i] = Keeping::state;
    }
  }
  return keeping;
}

}  // namespace lacuna::interop::importing
