#include "autodiff/src/ops/neural/labels.hpp"

#include "autodiff/src/ops/neural/fused.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/walk.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "ops/src/neural/softmax.hpp"

namespace lacuna::detail {
namespace {

struct LabelRange {
  Integers classes;
  Fields fields() { return {{"classes", &classes}}; }
};

// It gives the labels back, so it runs whenever they are used and needs no effect.
constexpr Op checked_labels_op{
    .name = "checked_labels",
    .attributes = defaults<LabelRange>,
    .infer =
        [](const Call& call, Specs& specs) {
          require_same_dtype(DType::i64, call[0].dtype());
          if (call.attributes.as<LabelRange>().classes.size() != 1) fail("needs one number of classes");
          specs.push_back({DType::i64, call[0].shape()});
        },
    .kernel =
        [](const Call& call, Outputs out) {
          copy_elements(call[0], *out[0]);
          const std::int64_t classes = one_number_in(call.attributes.as<LabelRange>().classes);
          for (const std::int64_t label : std::span(out[0]->data<std::int64_t>(), out[0]->size())) {
            kernels::require_label(label, classes);
          }
        },
    .signature = "(...)",
};

}  // namespace

OpList label_ops() { return {&checked_labels_op}; }

Masked checked_labels(const Masked& labels, const Integers& classes) {
  return with_values(labels, apply(checked_labels_op, {cast(labels.zero_filled(), DType::i64)}, LabelRange{classes}));
}

}  // namespace lacuna::detail
