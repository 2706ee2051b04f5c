#pragma once

#include "ops/src/gemm/gemm.hpp"

namespace lacuna::kernels {

/// The depth of one pass over C. It bounds a panel of B, and also the length of each running sum.
inline constexpr std::int64_t deepest_block = 256;

/// The part of `job` that makes `count` rows of C from `first` on.
template <class T>
[[gnu::always_inline]] inline Gemm<T> rows_of(const Gemm<T>& job, std::int64_t first, std::int64_t count) {
  return {count,        job.n,    job.k,         job.a.from(first, 0), job.b, job.c + first * job.c_stride,
          job.c_stride, job.bias, job.accumulate};
}

/// The part of `job` that makes `count` columns of C from `first` on.
template <class T>
[[gnu::always_inline]] inline Gemm<T> columns_of(const Gemm<T>& job, std::int64_t first, std::int64_t count) {
  const T* bias = job.bias != nullptr ? job.bias + first : nullptr;
  return {job.m, count, job.k, job.a, job.b.from(0, first), job.c + first, job.c_stride, bias, job.accumulate};
}

/// The part of `job` that adds `count` terms from `first` on to what the earlier terms left in C.
template <class T>
[[gnu::always_inline]] inline Gemm<T> terms_of(const Gemm<T>& job, std::int64_t first, std::int64_t count) {
  const T* bias = first == 0 ? job.bias : nullptr;
  const bool accumulate = job.accumulate || first > 0;
  return {job.m, job.n, count, job.a.from(0, first), job.b.from(first, 0), job.c, job.c_stride, bias, accumulate};
}

}  // namespace lacuna::kernels
