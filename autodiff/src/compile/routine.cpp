#include "autodiff/src/compile/routine.hpp"

#include "core/src/parallel.hpp"
#include "core/src/walk.hpp"

namespace lacuna::detail {

Routine::Routine(GraphData body, int donated)
    : Executable(std::make_shared<const GraphData>(std::move(body)), donated), scratch_bytes_(arena_bytes()) {
  const GraphData& planned = graph();
  for (int i = 0; i < std::ssize(planned.results); ++i) {
    const ValueId value = planned.results[i];
    const auto [outside, layout] = export_of(value);
    locations_.resize(outsides_.size());
    const ValueRecord& owner = planned.values[outsides_[outside].owner];
    Way way = Way::copied;
    if (layout == nullptr && owner.source == Source::result && locations_[outside].result < 0) way = Way::direct;
    if (layout == nullptr && owner.source == Source::placeholder && owner.index == i && i < donated)
      way = Way::in_place;
    if (way == Way::direct) locations_[outside].result = i;
    results_.push_back({way, outside, TensorView(nullptr, planned.values[value].spec.dtype, layout_of(value))});
  }
  bases_.resize(outsides_.size());
  for (std::size_t i = 0; i < outsides_.size(); ++i) {
    const ValueRecord& owner = planned.values[outsides_[i].owner];
    if (owner.source != Source::result || locations_[i].result >= 0) continue;
    locations_[i].offset = scratch_bytes_;
    scratch_bytes_ += round_up(bytes_of(owner.spec), storage_alignment);
  }
}

void Routine::run(std::span<std::byte* const> arguments, std::span<std::byte* const> results, std::byte* scratch) {
  bind_arena(scratch);
  for (std::size_t i = 0; i < outsides_.size(); ++i) {
    const ValueRecord& owner = graph().values[outsides_[i].owner];
    const Location& location = locations_[i];
    bases_[i] = owner.source == Source::placeholder ? arguments[owner.index]
                : owner.source == Source::constant  ? graph().constants[owner.index].view().base()
                : location.result >= 0              ? results[location.result]
                                                    : scratch + location.offset;
    outsides_[i].point_at(bases_[i]);
  }
  run_steps(nullptr);
  for (std::size_t i = 0; i < results_.size(); ++i) {
    Result& result = results_[i];
    if (result.way != Way::copied) continue;
    result.source.rebase(bases_[result.outside]);
    copy_elements(result.source, TensorRef(results[i], result.source.dtype(), result.source.shape()));
  }
}

}  // namespace lacuna::detail
