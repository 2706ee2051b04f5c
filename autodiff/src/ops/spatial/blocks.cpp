// Rectangles of images. Unlike a slice, a rectangle that reaches past an edge is an error.
#include "ops/src/spatial/blocks.hpp"

#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/spatial/blocks.hpp"
#include "autodiff/src/ops/spatial/windows.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/print.hpp"
#include "core/src/walk.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna {
namespace detail {
namespace {

Var insert_at(const Var& source, Var target, const Integers& corner);
Var fill_border(Var x, const Var& value, const Attributes& place);

constexpr Op block_op{
    .name = "spatial_block",
    .attributes = defaults<BlockBounds>,
    .view = [](const Call& call) -> std::optional<Layout> {
      const auto& bounds = call.attributes.as<BlockBounds>();
      const Dims& size = numbers_in(bounds.size);
      if (size.size() != 2) fail("the size {} is not a block's", list_text(size));
      return kernels::block_at(call[0].layout(), numbers_in(bounds.corner), size[0], size[1]);
    },
    .gradient =
        [](Backward& rule) {
          const Integers& corner = rule.attributes().as<BlockBounds>().corner;
          rule.give(0, insert_at(rule.upstream(), zeros(rule.sizes(), rule.spec().dtype), corner));
        },
};

Var block(const Var& x, const Integers& corner, const Integers& size) {
  return apply(block_op, {x}, BlockBounds{corner, size});
}

void insertion_gradient(Backward& rule) {
  const Var& g = rule.upstream();
  const Integers& corner = rule.attributes().as<BlockCorner>().corner;
  const Integers size = plane_of(rule.sizes(1));
  if (rule.needs(0)) rule.give(0, insert_at(zeros(size, g.dtype()), g, corner));
  if (rule.needs(1)) rule.give(1, block(g, corner, size));
}

constexpr Op insert_op{
    .name = "insert_spatial",
    .inputs = {2},
    .attributes = defaults<BlockCorner>,
    .traits = Traits::updates_first_input,
    .infer =
        [](const Call& call, Specs& results) {
          kernels::block_under(call[1], call[0], numbers_in(call.attributes.as<BlockCorner>().corner));
          results.push_back({call[0].dtype(), call[0].shape()});
        },
    .kernel =
        [](const Call& call, Outputs out) {
          const Dims& corner = numbers_in(call.attributes.as<BlockCorner>().corner);
          copy_elements(call[1], out[0]->with_layout(kernels::block_under(call[1], *out[0], corner)));
        },
    .gradient = insertion_gradient,
};

Var insert_at(const Var& source, Var target, const Integers& corner) {
  return apply_to(std::move(target), insert_op, {source}, BlockCorner{corner});
}

void infer_border(const Call& call, Specs& results) {
  require_same_dtype(call[0].dtype(), call[1].dtype());
  if (call[1].rank() != 0) fail("the value must be a scalar");
  const auto& [image, border] = call.attributes.as<ImageBorder>();
  kernels::require_border(kernels::image_at(call[0].layout(), numbers_in(image)).shape(), numbers_in(border));
  results.push_back({call[0].dtype(), call[0].shape()});
}

void border_gradient(Backward& rule) {
  const Var& g = rule.upstream();
  if (rule.needs(0)) rule.give(0, fill_border(g, Tensor::zeros({}, g.dtype()), rule.attributes()));
  if (!rule.needs(1)) return;
  const Var border = fill_border(zeros(rule.sizes(), DType::boolean), ones({}, DType::boolean), rule.attributes());
  rule.give(1, where(border, g, 0));
}

constexpr Op border_op{
    .name = "fill_spatial_border",
    .inputs = {2},
    .attributes = defaults<ImageBorder>,
    .traits = Traits::updates_first_input,
    .infer = infer_border,
    .kernel =
        [](const Call& call, Outputs out) {
          const auto& [image, border] = call.attributes.as<ImageBorder>();
          const TensorRef images = out[0]->with_layout(kernels::image_at(out[0]->layout(), numbers_in(image)));
          kernels::fill_border(images, numbers_in(border), call[1]);
        },
    .gradient = border_gradient,
};

Var fill_border(Var x, const Var& value, const Attributes& place) {
  return apply_to(std::move(x), border_op, {value}, place);
}

// Applies `write(source, target)` to the values and to the masks.
template <class Write> Masked write_both(const Masked& source, const Masked& target, const Write& write) {
  Var values = write(raw_values(source), raw_values(target));
  Var mask = has_mask(source) || has_mask(target) ? write(source.valid(), target.valid()) : Var();
  return MaskedAccess::make(std::move(values), std::move(mask), MaskedAccess::names(target));
}

// Entry by entry, because a whole tensor's text leaves out the middle and wraps long rows.
std::string grid_text(const Tensor& values, const Tensor& valid) {
  const std::int64_t columns = values.shape()[1];
  std::vector<std::string> entries;
  std::size_t width = 0;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    entries.push_back(to_string_with_gaps(values(i / columns, i % columns), valid(i / columns, i % columns)));
    width = std::max(width, entries.back().size());
  }
  std::string text;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    text += fmt::format("{:>{}}{}", entries[i], width, (i + 1) % columns == 0 ? '\n' : ' ');
  }
  return text;
}

}  // namespace

OpList block_ops() { return {&block_op, &insert_op, &border_op}; }

Masked masked_insert_spatial(const Masked& source, const Masked& target, std::int64_t row, std::int64_t column,
                             const SpatialOptions& options) {
  return write_both(source, target, [&](const Var& part, const Var& whole) {
    return insert_spatial(part, whole, row, column, options);
  });
}

Masked masked_copy_block(const Masked& source, const Dims& from, const Masked& target, const Dims& to,
                         std::int64_t rows, std::int64_t columns) {
  return write_both(source, target, [&](const Var& read, const Var& written) {
    return copy_block(read, from, written, to, rows, columns);
  });
}

}  // namespace detail

Var insert_spatial(const Var& source, const Var& target, std::int64_t row, std::int64_t column,
                   const SpatialOptions& options) {
  return detail::insert_at(source, target, kernels::corner_at(options.image, row, column));
}

Var fill_spatial_border(const Var& x, std::int64_t top, std::int64_t left, std::int64_t bottom, std::int64_t right,
                        const Operand& value, const SpatialOptions& options) {
  const Var scalar = detail::with_context("fill_spatial_border", [&] { return value.as(x.dtype()); });
  return detail::fill_border(x, scalar, detail::ImageBorder{options.image, Dims{top, left, bottom, right}});
}

Masked fill_spatial_border(const Masked& x, std::int64_t top, std::int64_t left, std::int64_t bottom,
                           std::int64_t right, const Operand& value, const SpatialOptions& options) {
  const auto fill = [&](const Var& whole, const Operand& border) {
    return fill_spatial_border(whole, top, left, bottom, right, border, options);
  };
  Var values = fill(detail::raw_values(x), value);
  return detail::MaskedAccess::make(std::move(values), detail::has_mask(x) ? fill(x.valid(), true) : Var(),
                                    detail::MaskedAccess::names(x));
}

Var copy_block(const Var& source, const Dims& from, const Var& target, const Dims& to, std::int64_t rows,
               std::int64_t columns) {
  detail::with_context("copy_block", [&] {
    kernels::require_one_channel(source.shape(), from);
    kernels::require_one_channel(target.shape(), to);
  });
  return detail::insert_at(detail::block(source, from, {rows, columns}), target, to);
}

std::string channel_to_string(const Var& x, const Dims& channel) { return channel_to_string(Masked(x), channel); }

std::string channel_to_string(const Masked& x, const Dims& channel) {
  const auto plane = [&](const Tensor& whole) {
    if (channel.size() != x.rank() - 2) {
      detail::fail("the coordinates {} do not pick one channel of {}", detail::list_text(channel), x.shape());
    }
    return Tensor::copy_of(whole.view().with_layout(kernels::image_at(whole.view().layout(), channel)));
  };
  return detail::with_context("channel_to_string", [&] {
    return detail::grid_text(plane(detail::elements_of(detail::raw_values(x))), plane(x.valid().value()));
  });
}

}  // namespace lacuna
