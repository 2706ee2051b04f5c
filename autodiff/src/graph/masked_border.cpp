// A Masked input or output of a Graph is two values, NAME and NAME.valid. Names alone say so, and so every file format
// keeps the pair.
#include <cmath>
#include <set>

#include "autodiff/src/graph/naming.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/graph.hpp"

namespace lacuna {
namespace {

std::string mask_name(const std::string& name) { return name + ".valid"; }

struct Port {
  std::string name;
  bool has_mask;
};

// The listed values, less those that are the mask of another.
std::vector<Port> ports_in(const std::vector<ValueInfo>& listed) {
  std::set<std::string> booleans;
  for (const ValueInfo& value : listed) {
    if (value.dtype == DType::boolean) booleans.insert(value.name);
  }
  std::set<std::string> masks;
  for (const ValueInfo& value : listed) {
    if (booleans.contains(mask_name(value.name))) masks.insert(mask_name(value.name));
  }
  std::vector<Port> ports;
  for (const ValueInfo& value : listed) {
    if (!masks.contains(value.name)) ports.push_back({value.name, masks.contains(mask_name(value.name))});
  }
  return ports;
}

}  // namespace

Masked Recorder::masked_placeholder(const std::string& name, DType dtype, const Shape& shape) {
  const Var values = placeholder(name, dtype, shape);
  return {values, placeholder(mask_name(name), DType::boolean, shape)};
}

Masked Recorder::output(const std::string& name, const Masked& x) {
  // A caller who overlooks the mask must not take a gap for a number.
  output(name, is_floating(x.dtype()) ? x.fill(NAN) : x.zero_filled());
  output(mask_name(name), x.valid());
  return x;
}

std::vector<Masked> Graph::call_with_masks(const std::vector<Masked>& inputs) const {
  const std::vector<Port> entrances = ports_in(placeholders());
  if (inputs.size() != entrances.size())
    detail::fail("Graph: it has {} inputs, masks aside, and was called with {}", entrances.size(), inputs.size());
  NamedVars feeds;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = entrances[i].name;
    // Zeros, since a graph from elsewhere may multiply by the mask.
    feeds[name] = inputs[i].zero_filled();
    if (entrances[i].has_mask) {
      feeds[mask_name(name)] = inputs[i].valid();
    } else if (detail::has_mask(inputs[i])) {
      detail::fail("Graph: the placeholder {:?} takes no mask; fill the gaps, or record it by masked_placeholder",
                   name);
    }
  }
  const NamedVars values = (*this)(feeds, data_->outputs);
  std::vector<Masked> results;
  for (const Port& exit : ports_in(outputs())) {
    const Var& result = values.at(exit.name);
    results.push_back(exit.has_mask ? Masked(result, values.at(mask_name(exit.name))) : Masked(result));
  }
  return results;
}

Masked Graph::only_masked_output(const std::vector<Masked>& inputs) const {
  if (const std::size_t count = ports_in(outputs()).size(); count != 1)
    detail::fail("Graph: it has {} outputs, masks aside, not 1; call it with a vector of Maskeds", count);
  return call_with_masks(inputs)[0];
}

}  // namespace lacuna
