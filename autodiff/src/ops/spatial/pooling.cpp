#include "autodiff/src/ops/spatial/pooling.hpp"

#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/spatial/own_windows.hpp"
#include "autodiff/src/ops/spatial/validity.hpp"
#include "autodiff/src/ops/spatial/volumes.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "ops/src/spatial/pooling.hpp"

namespace lacuna {
namespace detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// Positions count the cells of a plane, as in ops/src/spatial/pooling.hpp.
Var read_positions(const Var& planes, const Var& positions);
Var add_at_positions(const Var& values, const Var& positions, const Integers& plane);

// The leading extents of an op's two inputs, values and positions, and then `plane`.
Spec spec_by_positions(const Call& call, const Dims& plane) {
  require_floating(call[0].dtype());
  require_same_dtype(call[1].dtype(), DType::i32);
  const auto leading = [](const TensorView& x) {
    return Dims(extents(x.shape(), 0, x.rank() - plane_extents(x).size()));
  };
  Dims result = leading(call[0]);
  if (!shapes_agree(result, leading(call[1]))) fail("the values and the positions have different leading axes");
  result.append(plane);
  return {call[0].dtype(), std::move(result)};
}

constexpr Op read_positions_op{
    .name = "read_positions",
    .inputs = {2},
    .saves = Saves::selectors,
    .infer = [](const Call& call,
                Specs& results) { results.push_back(spec_by_positions(call, plane_extents(call[1]))); },
    .kernel = [](const Call& call, Outputs out) { kernels::read_positions(call[0], call[1], *out[0]); },
    .signature = "(..., h, w)",
    .gradient =
        [](Backward& rule) { rule.give(0, add_at_positions(rule.upstream(), rule.input(1), plane_of(rule.sizes()))); },
};

Var read_positions(const Var& planes, const Var& positions) { return apply(read_positions_op, {planes, positions}); }

Var add_at_positions(const Var& values, const Var& positions, const Integers& plane) {
  return apply(add_at_positions_op, {values, positions}, PlaneSize{plane});
}

void infer_pool(const Call& call, Specs& results) {
  require_floating(call[0].dtype());
  results.push_back({call[0].dtype(), shape_of_windows(call[0], pool_windows(call))});
}

unsigned plane_by_plane(const Call& call) { return call[0].rank() > 2 ? 1 : 0; }

constexpr Op sum_pool_op{
    .name = "sum_pool2d",
    .attributes = defaults<PoolSettings>,
    .infer = infer_pool,
    .kernel = [](const Call& call, Outputs out) { kernels::sum_pool(pool_windows(call), call[0], *out[0]); },
    .row_inputs = plane_by_plane,
    .signature = "(..., h, w)",
    .gradient =
        [](Backward& rule) {
          const auto& pool = rule.attributes().as<PoolSettings>();
          rule.give(0, sum_unpool(rule.upstream(), {pool, plane_of(rule.sizes())}));
        },
};

constexpr Op sum_unpool_op{
    .name = "sum_unpool2d",
    .attributes = defaults<UnpoolSettings>,
    .infer =
        [](const Call& call, Specs& results) {
          require_floating(call[0].dtype());
          results.push_back({call[0].dtype(), shape_of_cells(call[0], unpool_windows(call))});
        },
    .kernel = [](const Call& call, Outputs out) { kernels::sum_unpool(unpool_windows(call), call[0], *out[0]); },
    .row_inputs = plane_by_plane,
    .signature = "(..., h, w)",
    .gradient = [](Backward& rule) { rule.give(0, sum_pool(rule.upstream(), rule.attributes().as<UnpoolSettings>())); },
};

// Gives one plane: the number of terms in each window's average.
constexpr Op window_sizes_op{
    .name = "window_sizes",
    .attributes = defaults<WindowSizeSettings>,
    .traits = Traits::reads_shapes_only,
    .infer =
        [](const Call& call, Specs& results) {
          require_floating(call[0].dtype());
          const kernels::Windows windows = pool_windows(call[0], call.attributes.as<WindowSizeSettings>());
          results.push_back({call[0].dtype(), {windows.rows.count, windows.columns.count}});
        },
    .kernel =
        [](const Call& call, Outputs out) {
          const auto& settings = call.attributes.as<WindowSizeSettings>();
          kernels::window_sizes(pool_windows(call[0], settings), settings.count_padding, *out[0]);
        },
};

Var window_sizes(const Var& x, const PoolSettings& pool, bool count_padding) {
  const auto sizes = [&](const Var& planes, const PoolSettings& part) {
    return apply(window_sizes_op, {planes}, WindowSizeSettings{part, count_padding});
  };
  if (pool.window.size() == 2) return sizes(x, pool);
  const Var deep = sizes(transpose(x, -3, -2), along_depth(pool));
  return deep(Slice{}, new_axis, Slice{0, 1}) * sizes(x, over_planes(pool));
}

Var window_sums(const Var& x, const PoolSettings& pool) { return by_parts(x, pool, sum_pool); }

Var window_maxima(const Var& x, const PoolSettings& pool) { return apply(max_pool_op, {x}, pool); }

Var window_means(const Var& x, const PoolSettings& pool, bool count_padding) {
  const Var sums = window_sums(x, pool);
  return sums / window_sizes(x, pool, count_padding);
}

// The largest valid entry of each window over a plane, which is hidden if there is none.
Masked valid_maxima(const Masked& x, const PoolSettings& pool) {
  const VarList best = apply_all(max_pool_op, {detach(x).fill(-infinity)}, pool);
  const VarList first_valid = apply_all(max_pool_op, {cast(mask_along(x, {-2, -1}), DType::f32)}, pool);
  // A valid -inf ties with the hidden entries, and must still get the gradient.
  const Var positions = where(equal(best[0], -infinity), first_valid[1], best[1]);
  return MaskedAccess::make(read_positions(x.zero_filled(), positions), greater(first_valid[0], 0));
}

template <class X> const X& as_volumes(std::string_view op, const X& x) {
  if (x.rank() < 3) fail("{}: the shape {} has no depth, rows and columns", op, x.shape());
  return x;
}

PoolSettings pool_of(std::string_view op, int axes, const PerAxis& window, const PoolOptions& options) {
  const Dims taps = for_each_axis(op, "window", axes, window);
  PoolSettings pool{geometry_of(op, axes, options.stride.numbers().empty() ? window : options.stride, options.dilation,
                                options.padding, options.ceil_mode),
                    taps};
  const Dims& padding = numbers_in(pool.padding);
  for (int side = 0; side < 2 * axes; ++side) {
    const kernels::SlidingAxis sliding{.taps = taps[side % axes], .dilation = numbers_in(pool.dilation)[side % axes]};
    if (padding[side] >= sliding.span()) {
      fail("{}: a window of {} would lie wholly in the padding {}", op, list_text(taps), list_text(padding));
    }
  }
  return pool;
}

// The windows of a pool over a Masked that has a mask.
class MaskedPool {
 public:
  MaskedPool(std::string_view op, int axes, const Masked& x, const PerAxis& window, const PoolOptions& options)
      : rule_(options.valid_where),
        names_(MaskedAccess::names(x)),
        pool_(pool_of(op, axes, window, options)),
        input_(x) {
    with_context(op, [&] { plane_extents(VarAccess::tensor(raw_values(x))); });
    given_mask_ = mask_ = mask_along(x, last_axes(axes));
    if (rule_ != ValidWhere::fits) return;
    own_.emplace(mask_, WindowShape{pool_});
    if (!own_->need_aligning()) return;
    input_ = own_->aligned(x);
    mask_ = mask_along(input_, last_axes(axes));
    pool_.fit = Fit::floor;
  }

  Masked largest() const {
    const Masked maxima = by_parts(input_, pool_, valid_maxima);
    return result(raw_values(maxima), small_mask(maxima), -infinity);
  }

  Masked average(bool count_padding) const {
    const Var sums = window_sums(input_.zero_filled(), pool_);
    const Var present = cast(mask_, sums.dtype());
    const Var counts = window_sums(present, pool_);
    const auto sizes = [&](bool with_padding) {
      return own_ ? cast(own_->sizes(sums, with_padding), sums.dtype()) : window_sizes(present, pool_, with_padding);
    };
    const Var terms = count_padding ? counts + (sizes(true) - sizes(false)) : counts;
    return result(sums / maximum(terms, 1), greater(counts, 0), count_padding ? 0 : not_a_number);
  }

 private:
  // A dilated window may skip even its centre's stand-in, so it takes `has_terms`. It may also step over the whole of a
  // short image, which alone then has the output `of_nothing`.
  Masked result(const Var& values, const Var& has_terms, double of_nothing) const {
    if (!own_) {
      return MaskedAccess::make(values, logical_and(valid_outputs(mask_, mask_, {pool_}, rule_), has_terms), names_);
    }
    const Var valid = own_->valid_outputs(given_mask_, values);
    if (numbers_in(pool_.dilation) == Dims(pool_.window.size(), 1))
      return MaskedAccess::make(values, logical_and(valid, has_terms), names_);
    const Var misses = logical_and(valid, equal(own_->sizes(values, false), 0));
    return MaskedAccess::make(where(misses, of_nothing, values), logical_or(logical_and(valid, has_terms), misses),
                              names_);
  }

  ValidWhere rule_;
  AxisNames names_;
  Var given_mask_;
  std::optional<OwnWindows> own_;
  // What the kernels run on.
  PoolSettings pool_;
  Masked input_;
  Var mask_;
};

template <class X>
X pool_signal(X (*pool)(const X&, const PerAxis&, const PoolOptions&), std::string_view op, const X& x,
              const PerAxis& window, const PoolOptions& options) {
  return as_one_row(op, x,
                    [&](const X& row) { return pool(row, for_one_row(op, window), options_for_one_row(op, options)); });
}

}  // namespace

const Op add_at_positions_op{
    .name = "add_at_positions",
    .inputs = {2},
    .attributes = defaults<PlaneSize>,
    .saves = Saves::selectors,
    .infer =
        [](const Call& call, Specs& results) {
          if (!shapes_agree(call[0].shape(), call[1].shape())) fail("needs one position for each value");
          const Dims& size = numbers_in(call.attributes.as<PlaneSize>().size);
          if (size.size() != 2) fail("the size {} is not a plane's", list_text(size));
          results.push_back(spec_by_positions(call, size));
        },
    .kernel = [](const Call& call, Outputs out) { kernels::add_at_positions(call[0], call[1], *out[0]); },
    .row_inputs = [](const Call& call) { return call[0].rank() > 2 ? 0b11U : 0U; },
    .signature = "(..., h, w)",
    .gradient = [](Backward& rule) { rule.give(0, read_positions(rule.upstream(), rule.input(1))); },
};

// Gives the largest values and their positions.
const Op max_pool_op{
    .name = "max_pool2d",
    .attributes = defaults<PoolSettings>,
    .saves = Saves::outputs,
    .infer =
        [](const Call& call, Specs& results) {
          infer_pool(call, results);
          const std::int64_t cells = extent_product(call[0].shape(), call[0].rank() - 2, call[0].rank());
          if (cells > kernels::longest_axis) {
            fail("a plane of {} cells is over the limit of {}", cells, kernels::longest_axis);
          }
          results.push_back({DType::i32, results[0].shape});
        },
    .kernel = [](const Call& call, Outputs out) { kernels::max_pool(pool_windows(call), call[0], *out[0], *out[1]); },
    .row_inputs = plane_by_plane,
    .signature = "(..., h, w)",
    .gradient =
        [](Backward& rule) { rule.give(0, add_at_positions(rule.upstream(), rule.output(1), plane_of(rule.sizes()))); },
};

OpList pooling_ops() {
  return {&read_positions_op, &add_at_positions_op, &max_pool_op, &sum_pool_op, &sum_unpool_op, &window_sizes_op};
}

Var sum_pool(const Var& x, const PoolSettings& pool) { return apply(sum_pool_op, {x}, pool); }
Var sum_unpool(const Var& values, const UnpoolSettings& unpool) { return apply(sum_unpool_op, {values}, unpool); }

}  // namespace detail

Var max_pool2d(const Var& x, const PerAxis& window, const PoolOptions& options) {
  return detail::window_maxima(x, detail::pool_of("max_pool2d", 2, window, options));
}

Masked max_pool2d(const Masked& x, const PerAxis& window, const PoolOptions& options) {
  if (!detail::has_mask(x)) return detail::with_values(x, max_pool2d(detail::raw_values(x), window, options));
  return detail::MaskedPool("max_pool2d", 2, x, window, options).largest();
}

Var avg_pool2d(const Var& x, const PerAxis& window, const PoolOptions& options) {
  return detail::window_means(x, detail::pool_of("avg_pool2d", 2, window, options), options.count_padding);
}

Masked avg_pool2d(const Masked& x, const PerAxis& window, const PoolOptions& options) {
  if (!detail::has_mask(x)) return detail::with_values(x, avg_pool2d(detail::raw_values(x), window, options));
  return detail::MaskedPool("avg_pool2d", 2, x, window, options).average(options.count_padding);
}

Var max_pool3d(const Var& x, const PerAxis& window, const PoolOptions& options) {
  constexpr std::string_view op = "max_pool3d";
  return detail::by_parts(detail::as_volumes(op, x), detail::pool_of(op, 3, window, options), detail::window_maxima);
}

Masked max_pool3d(const Masked& x, const PerAxis& window, const PoolOptions& options) {
  if (!detail::has_mask(x)) return detail::with_values(x, max_pool3d(detail::raw_values(x), window, options));
  return detail::MaskedPool("max_pool3d", 3, detail::as_volumes("max_pool3d", x), window, options).largest();
}

Var avg_pool3d(const Var& x, const PerAxis& window, const PoolOptions& options) {
  constexpr std::string_view op = "avg_pool3d";
  return detail::window_means(detail::as_volumes(op, x), detail::pool_of(op, 3, window, options),
                              options.count_padding);
}

Masked avg_pool3d(const Masked& x, const PerAxis& window, const PoolOptions& options) {
  if (!detail::has_mask(x)) return detail::with_values(x, avg_pool3d(detail::raw_values(x), window, options));
  return detail::MaskedPool("avg_pool3d", 3, detail::as_volumes("avg_pool3d", x), window, options)
      .average(options.count_padding);
}

Var max_pool1d(const Var& x, const PerAxis& window, const PoolOptions& options) {
  return detail::pool_signal<Var>(max_pool2d, "max_pool1d", x, window, options);
}

Masked max_pool1d(const Masked& x, const PerAxis& window, const PoolOptions& options) {
  return detail::pool_signal<Masked>(max_pool2d, "max_pool1d", x, window, options);
}

Var avg_pool1d(const Var& x, const PerAxis& window, const PoolOptions& options) {
  return detail::pool_signal<Var>(avg_pool2d, "avg_pool1d", x, window, options);
}

Masked avg_pool1d(const Masked& x, const PerAxis& window, const PoolOptions& options) {
  return detail::pool_signal<Masked>(avg_pool2d, "avg_pool1d", x, window, options);
}

}  // namespace lacuna
