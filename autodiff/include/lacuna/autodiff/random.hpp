#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/masked.hpp"
#include "lacuna/autodiff/state.hpp"

/// @file
/// Random constants. A draw depends on its generator's seed and on how many draws came before it, never on the number
/// of threads. Compiled functions and Graphs draw afresh on every run.
namespace lacuna {

/// A source of random numbers, which is not fit for cryptography. Copies are the same generator. Give each thread its
/// own, by `derive`.
class Rng {
 public:
  /// At the start of the seed's sequence. `name` is that of its cell. Make it outside a recording.
  explicit Rng(std::uint64_t seed, std::string name = "rng");

  /// An independent generator, named "NAME.label", that depends on this one's seed and on the label alone. Derive it
  /// outside a recording.
  Rng derive(std::string_view label) const;
  /// The same, with the number in decimal as the label.
  Rng derive(std::uint64_t number) const;

  /// The i64[2] cell that holds the seed and the number of draws so far. Restoring it resumes the sequence.
  State state() const { return state_; }

 private:
  State state_;
};

/// Options for `uniform`.
struct UniformOptions {
  /// The lower bound, which may be drawn.
  double low = 0;
  /// The upper bound, which is not.
  double high = 1;
  /// f32 or f64.
  DType dtype = DType::f32;
};

/// Options for `normal`.
struct NormalOptions {
  /// The distribution's mean.
  double mean = 0;
  /// Its standard deviation.
  double stddev = 1;
  /// f32 or f64.
  DType dtype = DType::f32;
};

/// Floating-point values from [low, high), with the same bits on every processor.
Var uniform(Rng& rng, const Integers& shape, UniformOptions options = {});

/// Normally distributed values. Their last bits may differ between instruction sets.
Var normal(Rng& rng, const Integers& shape, NormalOptions options = {});

/// Booleans, each true with the given probability.
Var bernoulli(Rng& rng, const Integers& shape, double probability);
/// One boolean for each of `probabilities`.
Var bernoulli(Rng& rng, const Var& probabilities);
Masked bernoulli(Rng& rng, const Masked& probabilities);

/// i64 values from [low, high). Each bound is one whole number.
Var random_integers(Rng& rng, const Integers& shape, const Operand& low, const Operand& high);

/// The i64 numbers from 0 to count - 1 in random order.
Var permutation(Rng& rng, const Integers& count);

/// For logits [..., classes], an i64 class [...] drawn with the probabilities `softmax(logits)`. A hidden class is
/// never drawn, and the result is hidden where every class is.
Var categorical(Rng& rng, const Var& logits);
Masked categorical(Rng& rng, const Masked& logits);

}  // namespace lacuna
