#include "autodiff/src/ops/indexing/indexed_region.hpp"

#include "autodiff/src/engine/batched_call.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/mask_input.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/table.hpp"
#include "autodiff/src/ops/updates/table_rows.hpp"
#include "autodiff/src/ops/views.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "ops/src/elementwise/map.hpp"
#include "ops/src/gather/rows.hpp"
#include "ops/src/packed.hpp"

// A gather takes (x, indices[, mask]) and a scatter takes (x, indices, updates[, mask]).
namespace lacuna::detail {
namespace {

constexpr int gather_mask = 2;
constexpr int scatter_mask = 3;

const Indexing& indexing_of(const Call& call) { return call.attributes.as<Indexing>(); }

std::optional<Function> function_of(Combine combine) {
  constexpr std::optional<Function> functions[] = {std::nullopt, Function::add, Function::mul, Function::minimum,
                                                   Function::maximum};
  return functions[static_cast<int>(combine)];
}

// The shape of what a gather gives and a scatter takes.
Shape listed_shape(IndexForm form, const Call& call, int mask_input) {
  const Shape& x = call[0].shape();
  const Shape& indices = call[1].shape();
  if (!is_integer(call[1].dtype())) fail("indices must be integers, not {}; use cast", call[1].dtype());
  require_mask(mask_at(call, mask_input), indices);
  const Indexing& indexing = indexing_of(call);
  if (form == IndexForm::slices) return kernels::slices_shape(x, indices, indexing.axis, indexing.batch_dims);
  if (form == IndexForm::elements) return kernels::elements_shape(x, indices, indexing.axis);
  return kernels::points_shape(x, indices, indexing.batch_dims);
}

kernels::RowMap map_rows(IndexForm form, const Call& call, int mask_input) {
  const Shape& x = call[0].shape();
  const kernels::Indices indices{call[1], mask_at(call, mask_input)};
  const Addressing addressing = indexing_of(call).addressing();
  if (form == IndexForm::slices) return kernels::map_slices(x, indices, addressing.axis, addressing.batch_dims);
  if (form == IndexForm::elements) return kernels::map_elements(x, indices, addressing.axis);
  return kernels::map_points(x, indices, addressing.batch_dims);
}

IndexedRegion region_of(const Backward& rule, int mask_input) {
  return {rule.attributes().as<Indexing>().addressing(), rule.input(1),
          mask_input < rule.input_count() ? rule.input(mask_input) : Var()};
}

void run_gather(IndexForm form, const Call& call, const TensorRef& out) {
  const kernels::RowMap map = map_rows(form, call, gather_mask);
  kernels::gather_rows(map, call[0], out.bytes());
}

void infer_scatter(IndexForm form, const Call& call, Specs& specs) {
  const DType dtype = call[0].dtype();
  const Shape listed = listed_shape(form, call, scatter_mask);
  require_same_dtype(dtype, call[2].dtype());
  with_context("the updates do not fit the indices", [&] { require_broadcast(call[2].shape(), listed); });
  require_choice("combine", indexing_of(call).combine, Combine::max);
  if (const auto function = function_of(indexing_of(call).combine)) {
    kernels::require_kernel(*function, dtype, dtype);
  }
  specs.push_back({dtype, call[0].shape()});
}

void run_scatter(IndexForm form, const Call& call, const TensorRef& out) {
  // Every index is checked before anything is written.
  const kernels::RowMap map = map_rows(form, call, scatter_mask);
  const kernels::Packed updates = kernels::packed_as(call[2], listed_shape(form, call, scatter_mask));
  kernels::scatter_rows(map, out.dtype(), updates.bytes(), out.bytes(), function_of(indexing_of(call).combine));
}

bool picks_within_rows(IndexForm form, const Call& call) {
  return form == IndexForm::slices && indexing_of(call).batch_dims == 0 &&
         resolve_axis(indexing_of(call).axis, call[0].rank()) > 0;
}

unsigned gather_row_inputs(IndexForm form, const Call& call) {
  if (picks_within_rows(form, call)) return 0b01;
  const bool picks_rows = form == IndexForm::slices && indexing_of(call).batch_dims == 0;
  return picks_rows && call[1].rank() > 0 && mask_at(call, gather_mask) == nullptr ? 0b10 : 0;
}

unsigned scatter_row_inputs(IndexForm form, const Call& call) {
  if (!picks_within_rows(form, call)) return 0;
  return spans_rows(call[2].shape(), listed_shape(form, call, scatter_mask)) ? 0b101 : 0b001;
}

// The rank of what a gather gives and a scatter takes, for one row.
int listed_rank(const BatchedCall& call, const Addressing& at) {
  if (at.form == IndexForm::elements) return call.rank(0);
  const int addressed = at.form == IndexForm::slices ? 1 : static_cast<int>(call.inputs[1].shape().dims().back()) + 1;
  return call.rank(0) + call.rank(1) - at.batch_dims - addressed;
}

VarList batched_region(BatchedCall& call) {
  Indexing indexing = call.attributes.as<Indexing>();
  const Addressing at = indexing.addressing();
  const int mask = indexing.is_scatter ? scatter_mask : gather_mask;
  const bool mask_varies = call.inputs.size() > mask && call.varies[mask];
  const bool region_vary = call.varies[1] || mask_varies;
  const int axis = at.form == IndexForm::points ? 0 : resolve_axis(at.axis, call.rank(0));
  const bool is_plain = at.form != IndexForm::elements && at.batch_dims == 0;
  // Where only the table or only the indices vary, the other need not be repeated.
  const bool shares_table = is_plain && !indexing.is_scatter && !call.varies[0];
  const bool shares_region = is_plain && at.form == IndexForm::slices && !region_vary;

  VarList inputs = call.inputs;
  if (!shares_table)
    inputs[0] = at.form == IndexForm::elements && !indexing.is_scatter ? call.lined_up(0, 0) : call.for_each_row(0);
  if (!shares_region) inputs[1] = call.for_each_row(1);
  if (indexing.is_scatter && call.varies[2]) inputs[2] = call.lined_up(2, listed_rank(call, at));
  if (mask_varies) inputs[mask] = call.lined_up(mask, call.rank(1));
  call.inputs = std::move(inputs);
  if (shares_table) return {with_axis_moved(call.apply_with(indexing)[0], axis, 0)};
  indexing.axis = axis + 1;
  if (!shares_region && at.form != IndexForm::elements) ++indexing.batch_dims;
  return call.apply_with(indexing);
}

void gather_gradient(Backward& rule) {
  const IndexedRegion region = region_of(rule, gather_mask);
  const Shape& table = rule.spec(0).shape;
  const Addressing& at = region.addressing;
  const bool looks_up_rows = at.form == IndexForm::slices && at.batch_dims == 0 &&
                             resolve_axis(at.axis, table.rank()) == 0 && region.indices.shape().is_fixed();
  if (!looks_up_rows || !rule.takes_rows(region.indices.size()))
    return rule.give(0, region.write(rule.take_total(0), rule.upstream(), Combine::add));

  Dims listed = table.dims();
  listed[0] = region.indices.size();
  SparseGradient lookup{listed_rows(region.indices, table[0]), reshape(rule.upstream(), listed)};
  if (region.valid.has_value()) {
    // A hidden index adds zeros to the first row.
    const Var valid = reshape(broadcast_to(region.valid, region.indices.shape()), {-1});
    std::fill(listed.begin() + 1, listed.end(), 1);
    lookup = {where(valid, lookup.rows, 0), where(reshape(valid, listed), lookup.values, 0)};
  }
  rule.give_rows(std::move(lookup));
}

template <IndexForm Form, bool IsScatter> Attributes indexing_defaults() { return Indexing{Form, IsScatter}; }

template <IndexForm Form> constexpr Op gather_op(std::string_view name) {
  return {
      .name = name,
      .inputs = {2, 3},
      .attributes = indexing_defaults<Form, false>,
      .saves = Saves::selectors,
      .infer =
          [](const Call& call, Specs& specs) {
            specs.push_back({call[0].dtype(), listed_shape(Form, call, gather_mask)});
          },
      .kernel = [](const Call& call, Outputs out) { run_gather(Form, call, *out[0]); },
      .row_inputs = [](const Call& call) { return gather_row_inputs(Form, call); },
      .batched = batched_region,
      .gradient = gather_gradient,
  };
}

template <IndexForm Form> constexpr Op scatter_op(std::string_view name, Saves saves) {
  return {
      .name = name,
      .inputs = {3, 4},
      .attributes = indexing_defaults<Form, true>,
      .traits = Traits::updates_first_input,
      .saves = saves,
      .infer = [](const Call& call, Specs& specs) { infer_scatter(Form, call, specs); },
      .kernel = [](const Call& call, Outputs out) { run_scatter(Form, call, *out[0]); },
      .row_inputs = [](const Call& call) { return scatter_row_inputs(Form, call); },
      .batched = batched_region,
      .gradient =
          [](Backward& rule) {
            scatter_gradient(rule, region_of(rule, scatter_mask), rule.attributes().as<Indexing>().combine);
          },
  };
}

constexpr Op take_op = gather_op<IndexForm::slices>("take");
constexpr Op take_along_axis_op = gather_op<IndexForm::elements>("take_along_axis");
constexpr Op gather_nd_op = gather_op<IndexForm::points>("gather_nd");

constexpr Op scatter_elements_op = scatter_op<IndexForm::elements>("scatter", Saves::selectors);
constexpr Op scatter_nd_op = scatter_op<IndexForm::points>("scatter_nd", Saves::selectors);

// Products and extremes are ops of their own, because only their gradients need the values to be kept.
constexpr Op scatter_reduce_op = scatter_op<IndexForm::elements>("scatter_reduce", Saves::inputs | Saves::outputs);
constexpr Op scatter_nd_reduce_op = scatter_op<IndexForm::points>("scatter_nd_reduce", Saves::inputs | Saves::outputs);

}  // namespace

constexpr Op scatter_add_op = scatter_op<IndexForm::slices>("scatter_add", Saves::selectors);

Var IndexedRegion::read(const Var& x) const {
  constexpr const Op* by_form[] = {&take_op, &take_along_axis_op, &gather_nd_op};
  return apply(*by_form[static_cast<int>(addressing.form)], with_mask({x, indices}, valid),
               Indexing{addressing.form, false, addressing.axis, addressing.batch_dims});
}

Var IndexedRegion::write(Var x, const Var& updates, Combine combine) const {
  const bool is_linear = combine == Combine::replace || combine == Combine::add;
  const Op* op = &scatter_add_op;
  if (addressing.form == IndexForm::elements) op = is_linear ? &scatter_elements_op : &scatter_reduce_op;
  if (addressing.form == IndexForm::points) op = is_linear ? &scatter_nd_op : &scatter_nd_reduce_op;
  Indexing indexing{addressing.form, true, addressing.axis, addressing.batch_dims};
  if (addressing.form != IndexForm::slices) indexing.combine = combine;
  return apply_to(std::move(x), *op, with_mask({indices, updates}, valid), indexing);
}

OpList gather_ops() {
  return {&take_op,       &take_along_axis_op, &gather_nd_op,        &scatter_add_op, &scatter_elements_op,
          &scatter_nd_op, &scatter_reduce_op,  &scatter_nd_reduce_op};
}

Var gather_at(const Var& x, const Var& indices, Addressing addressing) {
  return IndexedRegion{addressing, indices}.read(x);
}

Var scatter_at(const Var& x, const Var& indices, const Var& updates, Addressing addressing, Combine combine) {
  return IndexedRegion{addressing, indices}.write(x, updates, combine);
}

}  // namespace lacuna::detail
