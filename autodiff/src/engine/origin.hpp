#pragma once

#include <functional>
#include <vector>

#include "autodiff/src/engine/apply.hpp"

// A mean cannot be added up over batches without its weight, and `a + 2 * b` of two losses is a bare Var. So a Var that
// comes from losses remembers how. That is apart from the tape, since it must hold under NoGrad and out of `compile`.
namespace lacuna::detail {

/// The most losses and ops that an origin remembers, which bounds a running total's memory.
inline constexpr int largest_origin = 4096;

struct Origin : Counted {
  enum class Kind : std::uint8_t {
    loss,    ///< `parts` are its value, its weight and its count of unscored targets, which may have no value.
    linear,  ///< `parts` are the op's inputs. One that is a loss or linear in losses keeps only its origin.
    /// No linear function of losses, because of the op or, if there is none, for being too long. `parts` have only
    /// origins, which are not tracked.
    other,
  };

  Kind kind;
  const Op* op = nullptr;
  Attributes attributes = {};
  VarList parts = {};
  std::uint8_t reduction = 0;  ///< Of a loss.
  bool has_tracked_weight = false;
  bool is_tracked = false;  ///< Whether any part is, at any depth.
  int size = 1;
  Origin* next_to_free = nullptr;
};

/// `value` as a loss, whatever it was computed from.
Var marked_as_loss(Var value, const Var& weight, const Var& unscored, std::uint8_t reduction);

/// x as a result of `op` that losses went into, in a way that cannot be followed.
Var not_linear_in_losses(Var x, const Op& op);

inline Var without_origin(Var x) {
  VarAccess::origin(x) = {};
  return x;
}

/// Gives the results of an op, of whose inputs some have an origin, theirs.
void pass_on_origins(const Op& op, const Inputs& inputs, const Attributes& attributes, VarList& results);

/// A copy with what `replace` gives for each value that the origin holds, always in the same order.
OriginHandle map_origin(const OriginHandle& origin, const std::function<Var(const Var&)>& replace);

/// The same origin with no hold on the tape.
OriginHandle untracked(const OriginHandle& origin);

/// The losses that went into x in any way, as far as it remembers. They point into its origin.
std::vector<const Origin*> losses_within(const Var& x);

/// A scalar as the sum of losses, each times its coefficient, and a rest.
struct LinearForm {
  struct Summand {
    Var coefficient;
    const Origin* loss;
  };

  std::vector<Summand> summands;
  Var rest;  ///< It has no value if there is none.
  /// The origin of something in the rest that is not linear in losses, if there is any.
  const Origin* obstacle = nullptr;
};

/// It points into the origin of x.
LinearForm linear_form(const Var& x);

}  // namespace lacuna::detail
