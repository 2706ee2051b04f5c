#pragma once

#include "autodiff/src/compile/backward_plan.hpp"
#include "autodiff/src/engine/origin.hpp"

namespace lacuna::detail {

inline bool carries_gradient(const Var& x) { return x.is_tracked() && is_tracking(); }

/// All that a recording may depend on.
struct Signature {
  Invoker invoker;
  Nesting nesting;
  bool tracking;
  std::vector<Spec> specs = {};
  std::vector<bool> tracked = {};  // By argument.
  // Freezing or thawing a cell changes what would be recorded.
  std::vector<std::pair<std::shared_ptr<const Cell>, bool>> frozen = {};

  bool fits(Invoker caller, const NestedValues& arguments) const;
};

/// A function for one signature, ready to be planned.
struct Recorded {
  Signature signature;
  std::shared_ptr<const GraphData> graph = {};  // It is optimized.
  Nesting result_nesting = {};
  /// By result. The graph gives the values that these hold after the results themselves.
  std::vector<OriginHandle> origins = {};
  std::shared_ptr<const BackwardPlan> backward = {};  // Null if no gradient flows through it.

  /// Nests the values that a plan of the graph gave.
  void finish(NestedValues& results) const;
};

/// A function, and its recordings for as long as they are held. Threads may share it.
class Recordings {
 public:
  Recordings(std::shared_ptr<void> function, CompileOptions options)
      : function_(std::move(function)), options_(options) {}

  void* function() const { return function_.get(); }
  const CompileOptions& options() const { return options_; }

  /// Records the function if it must, on one thread at a time.
  std::shared_ptr<const Recorded> recorded_for(Invoker invoker, const NestedValues& arguments);

 private:
  GraphData record(const NestedValues& arguments, Recorded& recorded);

  std::shared_ptr<void> function_;
  CompileOptions options_;
  ForkSafeMutex mutex_;
  SharedConstants constants_;
  std::vector<std::weak_ptr<const Recorded>> known_;
};

}  // namespace lacuna::detail
