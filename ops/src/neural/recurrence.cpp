// Sequences do not affect each other, so each thread takes some of them through many steps at a time.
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
// The backward pass adds to the weight's gradient after this many rows of steps, while they are still in the cache.
constexpr std::int64_t rows_per_span = 256;

template <class T, class Cell> class RecurrenceKernel {
 public:
  RecurrenceKernel(const Recurrence& job, Pass pass)
      : job_(job),
        slots_(slots_of(job.cell)),
        batch_(job.projected.shape()[0]),
        time_(job.projected.shape()[1]),
        width_(job.weight.shape()[1]),
        cell_(job.cell, {job.weight.data<T>(), job.weight.strides()[0], job.weight.strides()[1]}, width_, pass),
        carried_(batch_ * slots_.carried * padded<T>(width_)) {
    if (job.valid == nullptr) return;
    const Dims strides = detail::broadcast(job.valid->layout(), {batch_, time_}).strides();
    valid_ = {job.valid->data<bool>(), strides[0], strides[1]};
  }

  void forward(const RecurrenceResults<TensorRef>& out) const {
    const Packed projected(job_.projected);
    const Packed bias(job_.bias);
    const std::int64_t product_stride = padded<T>(slots_.gates * width_);
    start_carrying(job_.initial);
    for_each_group(time_, [&](Group group) {
      const detail::Scratch<T> product(group.count * product_stride);
      for (std::int64_t done = 0; done < time_; ++done) {
        const std::int64_t t = time_of(done);
        const ForwardStep<T> step{.moment = moment(group, t),
                                  .projected = by_sequence(projected.data<T>(), slots_.gates, group, t),
                                  .bias = {bias.data<T>(), 0, width_},
                                  .carried = carried(group),
                                  .product = {product.data(), product_stride, width_},
                                  .output = by_sequence(out.outputs.data<T>(), 1, group, t),
                                  .trace = by_step(out.trace.data<T>(), slots_.traced, group, done)};
        clear_hidden(step.moment, step.output, 1);
        clear_hidden(step.moment, step.trace, slots_.traced);
        cell_.forward(step);
      }
    });
    finish_carrying(out.last);
  }

  void backward(const RecurrenceResults<TensorView>& upstream, const RecurrenceGradients& out) const {
    const Packed outputs(upstream.outputs);
    const Packed trace(upstream.trace);
    const std::int64_t gates = slots_.gates * width_;
    const std::int64_t span = std::max<std::int64_t>(rows_per_span / std::max<std::int64_t>(batch_, 1), 1);
    const std::int64_t spans = batch_ > 0 ? detail::ceil_div(time_, span) : 0;
    const detail::Scratch<T> products(std::min(span, time_) * batch_ * gates);
    const detail::Scratch<T> bias_sums(spans * gates);
    std::fill_n(out.weight.data<T>(), out.weight.size(), T{0});
    start_carrying(upstream.last);
    for (std::int64_t index = spans - 1; index >= 0; --index) {
      const std::int64_t first = index * span;
      const std::int64_t steps = std::min(span, time_ - first);
      for_each_group(steps, [&](Group group) {
        const detail::Scratch<T> scratch(group.count * padded<T>(width_));
        for (std::int64_t done = first + steps - 1; done >= first; --done) {
          const std::int64_t t = time_of(done);
          const BackwardStep<T> step{.moment = moment(group, t),
                                     .trace = by_step(trace.data<T>(), slots_.traced, group, done),
                                     .output = by_sequence(outputs.data<T>(), 1, group, t),
                                     .carried = carried(group),
                                     .scratch = {scratch.data(), padded<T>(width_), 0},
                                     .projected = by_sequence(out.projected.data<T>(), slots_.gates, group, t),
                                     .product = by_step(products.data(), slots_.gates, group, done - first)};
          clear_hidden(step.moment, step.projected, slots_.gates);
          clear_hidden(step.moment, step.product, slots_.gates);
          cell_.backward(step);
        }
      });
      add_to_weight(products.data(), trace.data<T>() + first * batch_ * slots_.traced * width_, steps * batch_,
                    out.weight.data<T>());
      sum_rows(products.data(), steps * batch_, TensorRef(&bias_sums[index * gates], gates));
    }
    sum_rows(bias_sums.data(), spans, out.bias);
    finish_carrying(out.initial);
  }

 private:
  struct Group {
    std::int64_t first;
    std::int64_t count;
  };

  // Calls `visit(group)` for groups that cover the batch, and that it takes through `steps` steps.
  template <class Visit> void for_each_group(std::int64_t steps, const Visit& visit) const {
    const std::int64_t cost = steps * slots_.gates * width_ * (width_ / multiply_adds_per_unit + 4);
    detail::parallel_for(batch_, cost, [&](std::int64_t begin, std::int64_t end) {
      const std::int64_t size = detail::ceil_div(end - begin, detail::ceil_div(end - begin, largest_group));
      for (std::int64_t first = begin; first < end; first += size) visit(Group{first, std::min(size, end - first)});
    });
  }

  void start_carrying(const TensorView& from) const {
    const std::int64_t rows = batch_ * slots_.carried;
    std::fill_n(carried_.data(), rows * padded<T>(width_), T{0});
    pack(Matrix<T>{Packed(from).data<T>(), width_}, rows, width_, carried_.data(), padded<T>(width_));
  }

  void finish_carrying(const TensorRef& to) const {
    pack(Matrix<T>{carried_.data(), padded<T>(width_)}, batch_ * slots_.carried, width_, to.data<T>(), width_);
  }

  Slots<T> carried(Group group) const {
    const std::int64_t row_stride = slots_.carried * padded<T>(width_);
    return {carried_.data() + group.first * row_stride, row_stride, padded<T>(width_)};
  }

  // The time of the step that the forward pass takes after `done` others.
  std::int64_t time_of(std::int64_t done) const { return job_.reverse ? time_ - 1 - done : done; }

  Moment moment(Group group, std::int64_t t) const {
    return {group.count, width_, valid_.data != nullptr ? valid_.from(group.first, t) : valid_};
  }

  // A group's rows at time t of an array [batch, time, slots * width].
  template <class U> Slots<U> by_sequence(U* array, int slots, Group group, std::int64_t t) const {
    return {array + (group.first * time_ + t) * slots * width_, time_ * slots * width_, width_};
  }

  // The same for an array [steps, batch, slots * width].
  template <class U> Slots<U> by_step(U* array, int slots, Group group, std::int64_t step) const {
    return {array + (step * batch_ + group.first) * slots * width_, slots * width_, width_};
  }

  void clear_hidden(const Moment& now, const Slots<T>& rows, int slots) const {
    if (now.valid.data == nullptr) return;
    for (std::int64_t sequence = 0; sequence < now.sequences; ++sequence) {
      if (!now.is_valid(sequence)) std::fill_n(rows.data + sequence * rows.row_stride, slots * width_, T{0});
    }
  }

  // Gates whose weights had the same operand share one product.
  void add_to_weight(const T* products, const T* trace, std::int64_t rows, T* weight) const {
    const Matrix<T> by_gate = Matrix<T>{products, slots_.gates * width_}.transposed();
    for (int first = 0, last = 0; first < slots_.gates; first = last) {
      const int slot = cell_.operand_slot(first);
      while (last < slots_.gates && cell_.operand_slot(last) == slot) ++last;
      gemm(Gemm<T>{.m = (last - first) * width_,
                   .n = width_,
                   .k = rows,
                   .a = by_gate.from(first * width_, 0),
                   .b = {trace + slot * width_, slots_.traced * width_},
                   .c = weight + first * width_ * width_,
                   .c_stride = width_,
                   .accumulate = true});
    }
  }

  static void sum_rows(const T* rows, std::int64_t count, const TensorRef& out) {
    constexpr detail::AxisSet first_axis = 1;
    reduce(Fold::sum, TensorView(rows, {count, out.size()}), first_axis, out);
  }

  const Recurrence& job_;
  CellSlots slots_;
  std::int64_t batch_;
  std::int64_t time_;
  std::int64_t width_;
  Cell cell_;
  detail::Scratch<T> carried_;  // [batch, carried, padded width]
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
  const bool is_brief = job.projected.shape()[0] * job.projected.shape()[1] <= few_rows;
  with_kernel(job, is_brief ? Pass::brief : Pass::forward, [&](const auto& kernel) { kernel.forward(out); });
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
