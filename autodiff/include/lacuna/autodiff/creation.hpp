#pragma once

#include "lacuna/autodiff/shapes.hpp"

/// @file
/// Constants whose sizes may be Vars.
namespace lacuna {

/// `value` repeated to `shape`.
Var full(const Integers& shape, Scalar value, DType dtype = DType::f32);
/// Zeros in `shape`.
inline Var zeros(const Integers& shape, DType dtype = DType::f32) { return full(shape, 0, dtype); }
/// Ones in `shape`.
inline Var ones(const Integers& shape, DType dtype = DType::f32) { return full(shape, 1, dtype); }

/// `value` in the shape and dtype of x.
Var full_like(const Var& x, Scalar value);
Var full_like(const Masked& x, Scalar value);
/// Zeros in the shape and dtype of x, with no mask.
template <Value X> Var zeros_like(const X& x) { return full_like(x, 0); }
/// Ones in the shape and dtype of x, with no mask.
template <Value X> Var ones_like(const X& x) { return full_like(x, 1); }

/// start, start + step, ... up to but not including stop. The dtype is that of the Vars among the three; for numbers
/// alone it is i64, or f32 if one is floating.
Var arange(const Operand& start, const Operand& stop, const Operand& step = 1);
inline Var arange(const Operand& stop) { return arange(0, stop); }

/// The same in `dtype`, whatever that of any Var among the three. Each number is found in 64 bits and rounded once.
Var arange(const Operand& start, const Operand& stop, const Operand& step, DType dtype);
inline Var arange(const Operand& start, const Operand& stop, DType dtype) { return arange(start, stop, 1, dtype); }
inline Var arange(const Operand& stop, DType dtype) { return arange(0, stop, 1, dtype); }

/// `count` evenly spaced numbers, of which the first is exactly the scalar `start` and the last exactly `stop`. The
/// dtype is floating: by default that of the floating Vars among the ends, or else f32.
Var linspace(const Operand& start, const Operand& stop, const Integers& count);
Var linspace(const Operand& start, const Operand& stop, const Integers& count, DType dtype);

/// A matrix with ones on its main diagonal and zeros elsewhere.
Var eye(const Integers& rows, const Integers& columns, DType dtype = DType::f32);
inline Var eye(const Integers& order, DType dtype = DType::f32) { return eye(order, order, dtype); }

}  // namespace lacuna
