#include "ops/src/updates/adam.hpp"

#include <algorithm>
#include <cmath>

#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/updates/adam.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

template <class V> HWY_INLINE V without_subnormals(V x) {
  return hn::IfThenZeroElse(hn::Abs(x) < splat<V>(std::numeric_limits<Lane<V>>::min()), x);
}

template <class T> void update_as(const AdamJob& job, std::int64_t begin, std::int64_t end) {
  using V = Vec<T>;
  const auto* weights = reinterpret_cast<const T*>(job.weights);
  const auto* gradient = reinterpret_cast<const T*>(job.gradient);
  const auto* first_moment = reinterpret_cast<const T*>(job.first_moment);
  const auto* second_moment = reinterpret_cast<const T*>(job.second_moment);
  auto* new_weights = reinterpret_cast<T*>(job.new_weights);
  auto* new_first_moment = reinterpret_cast<T*>(job.new_first_moment);
  auto* new_second_moment = reinterpret_cast<T*>(job.new_second_moment);

  // Both bias corrections move into constants, which leaves one root and one division for each element.
  const double root_correction = std::sqrt(1 - std::pow(job.beta2, job.step));
  const V step_size = splat<V>(job.rate * root_correction / (1 - std::pow(job.beta1, job.step)));
  const V epsilon = splat<V>(job.epsilon * root_correction);
  const V beta1 = splat<V>(job.beta1);
  const V beta2 = splat<V>(job.beta2);
  const V share1 = splat<V>(1 - job.beta1);
  const V share2 = splat<V>(1 - job.beta2);
  const V decay = splat<V>(job.coupled_decay);
  const V limit = splat<V>(largest_gradient(job.dtype));
  const V kept = splat<V>(1 - job.rate * job.decoupled_decay);

  const auto update = [&](std::int64_t at, std::int64_t left) HWY_ATTR __attribute__((always_inline)) {
    const V w = load(weights + at, left);
    const V given = hn::MulAdd(decay, w, load(gradient + at, left));
    // The difference is NaN for a gradient that is not finite, which must not pass for a large one.
    const V g = hn::Min(hn::Max(given, hn::Neg(limit)), limit) + hn::Sub(given, given);
    const V m = without_subnormals(hn::MulAdd(beta1, load(first_moment + at, left), share1 * g));
    const V v = without_subnormals(hn::MulAdd(beta2, load(second_moment + at, left), share2 * g * g));
    store(m, new_first_moment + at, left);
    store(v, new_second_moment + at, left);
    store(without_subnormals(hn::NegMulAdd(step_size, m / (hn::Sqrt(v) + epsilon), kept * w)), new_weights + at, left);
  };
  for (; begin + lanes<T> <= end; begin += lanes<T>) update(begin, lanes<T>);
  if (begin < end) update(begin, end - begin);
}

void update_range(const AdamJob& job, std::int64_t begin, std::int64_t end) {
  detail::dispatch<is_floating>(job.dtype, [&]<class T>() { update_as<T>(job, begin, end); });
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {

HWY_EXPORT(update_range);

void run(const AdamJob& job) {
  constexpr std::int64_t block = 16;  // Threads split the work at cache lines.
  constexpr std::int64_t cost_of_element = 4;
  detail::parallel_for(detail::ceil_div(job.count, block), block * cost_of_element,
                       [&](std::int64_t begin, std::int64_t end) {
                         HWY_DYNAMIC_DISPATCH(update_range)(job, begin * block, std::min(end * block, job.count));
                       });
}

}  // namespace lacuna::kernels
#endif
