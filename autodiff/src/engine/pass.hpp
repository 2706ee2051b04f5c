#pragma once

#include <map>
#include <vector>

#include "autodiff/src/engine/node.hpp"
#include "lacuna/autodiff/backward.hpp"

namespace lacuna::detail {

/// One walk backwards over the tape. It holds every gradient in flight, and never recurses.
class Pass {
 public:
  /// Finds the nodes between `outputs` and `targets`, or between `outputs` and every leaf if there are no targets.
  Pass(std::span<const Var> outputs, std::span<const Var> targets);

  /// Starts from `cotangents`, one for each output, and runs the gradient rules.
  void run(std::span<const Var> outputs, std::span<const Var> cotangents, BackwardOptions options);

  /// A target's gradient, with no value if none reached it.
  Var gradient(const Var& target);
  Gradients leaf_gradients();

 private:
  struct Entry {
    Node* node;
    int first_total;     // In `totals_`, which has one for each of the node's outputs.
    int first_edge = 0;  // In `edges_`, which has one for each of its inputs.
    bool is_target = false;
    bool runs = false;
    int terms = 0;          // That its totals have taken in their latest run.
    std::int64_t work = 0;  // About how many elements have gone into them since they were last set aside.
  };
  static constexpr int none = -1;

  int& bucket_of(const Node* node);
  int discover(Node* node);
  bool is_wanted(int entry) const { return entry != none && (entries_[entry].is_target || entries_[entry].runs); }
  Var& total(int entry, const Var& value) { return totals_[entries_[entry].first_total + VarAccess::output(value)]; }
  void differentiate(const Entry& entry);
  bool takes_rows(int entry) const;
  void count_term(Entry& entry, const Shape& shape, const Shape& upstream);
  void set_aside(const Entry& entry);
  void bring_back(const Entry& entry);

  SmallVector<Entry, 32> entries_;
  SmallVector<int, 64> edges_;
  SmallVector<Var, 32> totals_;
  std::vector<Var> set_aside_;    // Empty, or for each f32 total its earlier terms, in f64.
  SmallVector<int, 64> buckets_;  // A hash table from node to entry.
  SmallVector<std::pair<std::uint64_t, int>, 32> by_order_;
  bool is_for_leaves_;
  std::map<int, std::vector<SparseGradient>> lookups_;  // By the entry of a leaf, the terms that are not in its total.
};

}  // namespace lacuna::detail
