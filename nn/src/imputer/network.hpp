#pragma once

#include "lacuna/nn/layers/dropout.hpp"
#include "lacuna/nn/layers/linear.hpp"
#include "lacuna/nn/layers/normalization.hpp"
#include "nn/src/imputer/columns.hpp"
#include "nn/src/imputer/surroundings.hpp"

namespace lacuna::detail::imputer {

/// Turns rows into what a network reads.
class Features {
 public:
  Features(const nn::Scope& scope, std::int64_t channels, bool is_series, std::int64_t periods);

  /// The usual interval between the rows of a series, as an f64 scalar.
  static Var usual_step(const Sheet& sheet);
  /// From a sample of rows.
  void adapt(const Masked& channels, const Sheet& sheet, const Var& step, const std::vector<double>& periods);

  bool is_series() const { return is_series_; }
  std::int64_t width() const;

  struct Rows {
    Var features;     ///< [rows, width]
    Var first_guess;  ///< [rows, channels]: straight lines, or else zeros.
    Var unit;         ///< [channels]: the size of a usual correction to that guess.
    Var series;
  };
  Rows operator()(const Masked& channels, const Sheet& sheet) const;

 private:
  bool is_series_;
  State step_;
  State periods_;
  State roughness_;  // Each channel's mean distance from the line through its neighbours.
};

struct NetworkSize {
  std::int64_t width;
  std::int64_t blocks;
};

/// Gated residual blocks that correct the first guess. In a series, block i also reads the rows 2^i to either side.
class Network {
 public:
  Network(const nn::Scope& scope, const Features& features, std::int64_t channels, NetworkSize size);

  Guess operator()(const Features::Rows& rows, nn::Mode mode) const;

  /// On the valid entries of `truth`, of which the first `numbers` channels are numbers.
  static Var loss(const Guess& guess, const Masked& truth, std::int64_t numbers);

  std::vector<Parameter> parameters() const { return scope_.parameters(); }

 private:
  struct Block {
    nn::LayerNorm norm;
    nn::Linear mix;
    nn::Dropout dropout;
    nn::Linear back;
  };

  nn::Scope scope_;
  bool is_series_;
  nn::Linear input_;
  std::vector<Block> blocks_;
  nn::Linear output_;
};

}  // namespace lacuna::detail::imputer
