// Sequences do not affect each other, so each thread takes some of them through all of their steps.
#include "ops/src/neural/recurrence.hpp"

#include "core/src/dispatch.hpp"
#include "core/src/views.hpp"
#include "ops/src/neural/panels.hpp"
#include "ops/src/packed.hpp"
#include "ops/src/reduce/reduce.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/neural/recurrence.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/neural/cells-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// Enough sequences to repay reading the weights, and few enough that a step's rows stay in the nearest caches.
constexpr std::int64_t largest_group = 48;

template <class T, class Cell> class RecurrenceKernel {
 public:
  RecurrenceKernel(const Recurrence& job, Pass pass)
      : job_(job),
        slots_(slots_of(job.cell)),
        batch_(job.projected.shape()[0]),
        time_(job.projected.shape()[1]),
        width_(job.weight.shape()[1]),
        cell_(job.cell, {job.weight.data<T>(), job.weight.strides()[0], job.weight.strides()[1]}, width_, pass) {
    if (job.valid == nullptr) return;
    const Dims strides = detail::broadcast(job.valid->layout(), {batch_, time_}).strides();
    valid_ = {job.valid->data<bool>(), strides[0], strides[1]};
  }

  void forward(const RecurrenceResults<TensorRef>& out) const {
    const Packed projected(job_.projected);
    const Packed bias(job_.bias);
    const std::int64_t product_stride = padded<T>(slots_.gates * width_);
    for_each_group(job_.initial, out.last, [&](Group group, const Slots<T>& carried) {
      const detail::Scratch<T> product(group.count * product_stride);
      for (std::int64_t done = 0; done < time_; ++done) {
        const std::int64_t t = job_.reverse ? time_ - 1 - done : done;
        const ForwardStep<T> step{.moment = moment(group, t),
                                  .projected = by_sequence(projected.data<T>(), slots_.gates, group, t),
                                  .bias = {bias.data<T>(), 0, width_},
                                  .carried = carried,
                                  .product = {product.data(), product_stride, width_},
                                  .output = by_sequence(out.outputs.data<T>(), 1, group, t),
                                  .trace = by_time(out.trace.data<T>(), slots_.traced, group, t)};
        clear_hidden(step.moment, step.output, 1);
        clear_hidden(step.moment, step.trace, slots_.traced);
        cell_.forward(step);
      }
    });
  }

  void backward(const RecurrenceResults<TensorView>& upstream, const RecurrenceGradients& out) const {
    const Packed outputs(upstream.outputs);
    const Packed trace(upstream.trace);
    const detail::Scratch<T> products(time_ * batch_ * slots_.gates * width_);
    for_each_group(upstream.last, out.initial, [&](Group group, const Slots<T>& carried) {
      const detail::Scratch<T> scratch(group.count * padded<T>(width_));
      for (std::int64_t done = 0; done < time_; ++done) {
        const std::int64_t t = job_.reverse ? done : time_ - 1 - done;
        const BackwardStep<T> step{.moment = moment(group, t),
                                   .trace = by_time(trace.data<T>(), slots_.traced, group, t),
                                   .output = by_sequence(outputs.data<T>(), 1, group, t),
                                   .carried = carried,
                                   .scratch = {scratch.data(), padded<T>(width_), 0},
                                   .projected = by_sequence(out.projected.data<T>(), slots_.gates, group, t),
                                   .product = by_time(products.data(), slots_.gates, group, t)};
        clear_hidden(step.moment, step.projected, slots_.gates);
        clear_hidden(step.moment, step.product, slots_.gates);
        cell_.backward(step);
      }
    });
    sum_over_steps(products.data(), trace.data<T>(), out);
  }

 private:
  struct Group {
    std::int64_t first;
    std::int64_t count;
  };

  // Calls `visit(group, carried)`, where `carried` starts as the group's rows of `from` and ends up in `to`.
  template <class Visit> void for_each_group(const TensorView& from, const TensorRef& to, const Visit& visit) const {
    const Packed start(from);
    const std::int64_t stride = padded<T>(width_);
    const std::int64_t cost = time_ * slots_.gates * width_ * (width_ / multiply_adds_per_unit + 4);
    detail::parallel_for(batch_, cost, [&](std::int64_t begin, std::int64_t end) {
      const std::int64_t size = detail::ceil_div(end - begin, detail::ceil_div(end - begin, largest_group));
      const detail::Scratch<T> carried(size * slots_.carried * stride);
      for (std::int64_t first = begin; first < end; first += size) {
        const Group group{first, std::min(size, end - first)};
        const std::int64_t rows = group.count * slots_.carried;
        const std::int64_t offset = first * slots_.carried * width_;
        std::fill_n(carried.data(), rows * stride, T{0});
        pack(Matrix<T>{start.data<T>() + offset, width_}, rows, width_, carried.data(), stride);
        visit(group, Slots<T>{carried.data(), slots_.carried * stride, stride});
        pack(Matrix<T>{carried.data(), stride}, rows, width_, to.data<T>() + offset, width_);
      }
    });
  }

  Moment moment(Group group, std::int64_t t) const {
    return {group.count, width_, valid_.data != nullptr ? valid_.from(group.first, t) : valid_};
  }

  // A group's rows at time t of an array [batch, time, slots * width].
  template <class U> Slots<U> by_sequence(U* array, int slots, Group group, std::int64_t t) const {
    return {array + (group.first * time_ + t) * slots * width_, time_ * slots * width_, width_};
  }

  // The same for an array [time, batch, slots * width].
  template <class U> Slots<U> by_time(U* array, int slots, Group group, std::int64_t t) const {
    return {array + (t * batch_ + group.first) * slots * width_, slots * width_, width_};
  }

  void clear_hidden(const Moment& now, const Slots<T>& rows, int slots) const {
    if (now.valid.data == nullptr) return;
    for (std::int64_t sequence = 0; sequence < now.sequences; ++sequence) {
      if (!now.is_valid(sequence)) std::fill_n(rows.data + sequence * rows.row_stride, slots * width_, T{0});
    }
  }

  // The gradients of the weight and the bias. Gates that share an operand share one product over all steps.
  void sum_over_steps(const T* products, const T* trace, const RecurrenceGradients& out) const {
    const std::int64_t steps = time_ * batch_;
    const Matrix<T> by_gate = Matrix<T>{products, slots_.gates * width_}.transposed();
    for (int first = 0, last = 0; first < slots_.gates; first = last) {
      const int slot = cell_.operand_slot(first);
      while (last < slots_.gates && cell_.operand_slot(last) == slot) ++last;
      gemm(Gemm<T>{.m = (last - first) * width_,
                   .n = width_,
                   .k = steps,
                   .a = by_gate.from(first * width_, 0),
                   .b = {trace + slot * width_, slots_.traced * width_},
                   .c = out.weight.data<T>() + first * width_ * width_,
                   .c_stride = width_});
    }
    constexpr detail::AxisSet across_steps = 1;
    reduce(Fold::sum, TensorView(products, {steps, slots_.gates * width_}), across_steps, out.bias);
  }

  const Recurrence& job_;
  CellSlots slots_;
  std::int64_t batch_;
  std::int64_t time_;
  std::int64_t width_;
  Cell cell_;
  Matrix<bool> valid_{nullptr, 0};
};

template <class Run> void with_kernel(const Recurrence& job, Pass pass, const Run& run) {
  if (job.weight.size() == 0) return;  // Then no result has an element.
  detail::dispatch_floating(job.weight.dtype(), [&]<class T>() {
    if (job.cell == RecurrentCell::lstm) return run(RecurrenceKernel<T, LstmCell<T>>(job, pass));
    run(RecurrenceKernel<T, GruCell<T>>(job, pass));
  });
}

void run_recurrence(const Recurrence& job, const RecurrenceResults<TensorRef>& out) {
  with_kernel(job, Pass::forward, [&](const auto& kernel) { kernel.forward(out); });
}

void run_recurrence_backward(const Recurrence& job, const RecurrenceResults<TensorView>& upstream,
                             const RecurrenceGradients& out) {
  with_kernel(job, Pass::backward, [&](const auto& kernel) { kernel.backward(upstream, out); });
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {

HWY_EXPORT(run_recurrence);
HWY_EXPORT(run_recurrence_backward);

void recurrence(const Recurrence& job, const RecurrenceResults<TensorRef>& out) {
  HWY_DYNAMIC_DISPATCH(run_recurrence)(job, out);
}

void recurrence_backward(const Recurrence& job, const RecurrenceResults<TensorView>& upstream,
                         const RecurrenceGradients& out) {
  HWY_DYNAMIC_DISPATCH(run_recurrence_backward)(job, upstream, out);
}

}  // namespace lacuna::kernels
#endif
