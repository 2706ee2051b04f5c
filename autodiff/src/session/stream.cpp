#include <algorithm>
#include <charconv>

#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/session/service.hpp"
#include "core/src/file_kind.hpp"
#include "lacuna/autodiff/random.hpp"
#include "lacuna/autodiff/session.hpp"

namespace lacuna::detail {
namespace {

// docs/reference/file-formats.md describes the file.
constexpr FileKind session_file{"session", 1};
constexpr auto seed_key = "lacuna.seed";

std::atomic<std::uint64_t> next_seed{0};

std::uint64_t seed_from(const SessionOptions& options) { return options.seed ? *options.seed : next_seed++; }

std::uint64_t seed_from(const Metadata& metadata) {
  const auto entry = metadata.find(seed_key);
  const std::string_view text = entry == metadata.end() ? std::string_view() : entry->second;
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error != std::errc() || end != text.data() + text.size()) fail("its \"{}\" is not a whole number", seed_key);
  return seed;
}

}  // namespace

// How far a session has got, which is all that a copy takes.
struct StreamProgress {
  std::uint64_t seed;
  /// By slot. One with no value has not been assigned, and is read from its cell.
  SmallVector<Tensor, 16> values = {};
  /// A state that was loaded before any recording said what the cells are.
  NamedTensors unmatched = {};

  Tensor& at(int slot) {
    if (slot >= values.size()) values.resize(slot + 1);
    return values[slot];
  }

  Tensor first_draws(const Tensor& generator) const {
    return Rng(*generator.data<std::int64_t>()).derive(seed).state().value();
  }

  NamedTensors by_name(std::span<const Service::StateCell> cells) {
    if (std::ranges::none_of(cells, [&](const auto& state) { return at(state.slot).has_value(); })) return unmatched;
    NamedTensors named;
    for (const auto& [slot, name, cell] : cells) {
      named[name] = at(slot).has_value()                ? at(slot)
                    : cell->kind == CellKind::generator ? first_draws(cell->load())
                                                        : cell->load();
    }
    return named;
  }

  void match(std::span<const Service::StateCell> cells) {
    if (unmatched.empty()) return;
    std::string faults;
    for (const auto& [slot, name, cell] : cells) {
      const auto found = unmatched.find(name);
      if (found == unmatched.end()) {
        faults += fmt::format("\n  missing: {:?}", name);
      } else if (found->second.dtype() != cell->spec.dtype || found->second.shape() != cell->spec.shape) {
        faults += fmt::format("\n  {:?} is {}, not {}", name, type_text(found->second), to_string(cell->spec));
      }
    }
    for (const auto& entry : unmatched) {
      if (std::ranges::count(cells, entry.first, &Service::StateCell::name) == 0)
        faults += fmt::format("\n  extra: {:?}", entry.first);
    }
    if (!faults.empty())
      fail("Session: the loaded state is not that of the cells that the function assigns:{}", faults);
    for (const auto& [slot, name, cell] : cells) at(slot) = Cell::storable(unmatched.at(name));
    unmatched.clear();
  }
};

class alignas(storage_alignment) Stream::Parts {
 public:
  Parts(std::shared_ptr<Service> shared, StreamProgress start)
      : service(std::move(shared)), progress(std::move(start)) {}
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() {
    if (workspace_ != nullptr) service->take_back(*workspace_);
  }

  NestedValues call(Invoker invoker, const NestedValues& arguments, Profile* profile) {
    if (workspace_ == nullptr) workspace_ = &service->lend();
    const std::scoped_lock lock(workspace_->in_use);
    PlanSet& plans = workspace_->plans;
    PlanSet::Entry& entry = plans.entry_for(service->recordings(), invoker, arguments);
    const GraphData& graph = *entry.recorded->graph;
    if (!entry.slots) {
      entry.slots = service->enrol(graph, entry.plan.cells_by_columns());
      workspace_->snapshot = nullptr;
    }
    if (!workspace_->snapshot || !workspace_->snapshot->is_current()) service->refresh(*workspace_);
    if (!progress.unmatched.empty()) progress.match(state_cells());

    const Bindings cells = bind(graph, *entry.slots);
    NestedValues results;
    if (profile != nullptr) {
      *profile = entry.plan.measure(arguments.vars, plans.arena(), cells);
    } else {
      entry.plan.run_on(cells, arguments.vars, plans.arena(), results.vars);
      entry.recorded->finish(results);
    }
    return results;
  }

  std::vector<Service::StateCell> state_cells() const {
    return service->state_cells().value_or(std::vector<Service::StateCell>());
  }

  const std::shared_ptr<Service> service;
  ForkSafeMutex mutex;  // Only threads that share this one session meet here.
  StreamProgress progress;

 private:
  using Bindings = SmallVector<Plan::Binding, 32>;

  Bindings bind(const GraphData& graph, std::span<const int> slots) {
    const auto& shared = workspace_->snapshot->values;
    if (progress.values.size() < shared.size()) progress.values.resize(shared.size());
    Bindings cells;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      Tensor& own = progress.values[slots[i]];
      const bool draws = graph.cells[i].assigned != no_value && graph.cells[i].cell->kind == CellKind::generator;
      if (draws && !own.has_value()) own = progress.first_draws(shared[slots[i]]);
      cells.push_back(own.has_value()
                          ? Plan::Binding{&own, &own}
                          : Plan::Binding{&shared[slots[i]], &own, &workspace_->snapshot->by_columns[slots[i]]});
    }
    return cells;
  }

  Workspace* workspace_ = nullptr;
};

Stream::Stream(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Stream::Stream(std::shared_ptr<void> function, SessionOptions options)
    : parts_(std::make_unique<Parts>(std::make_shared<Service>(std::move(function)),
                                     StreamProgress{seed_from(options)})) {}

Stream::Stream(const Stream& other) {
  const std::scoped_lock lock(other.parts().mutex);
  parts_ = std::make_unique<Parts>(other.parts_->service, other.parts_->progress);
}

Stream::Stream(Stream&& other) noexcept = default;
Stream::~Stream() = default;

Stream& Stream::operator=(Stream other) noexcept {
  parts_.swap(other.parts_);
  return *this;
}

Stream::Parts& Stream::parts() const {
  if (!parts_) fail("Session: this session was moved from");
  return *parts_;
}

NestedValues Stream::call(Invoker invoker, NestedValues arguments, Profile* profile) {
  if (thread_context.recording != nullptr)
    fail("Session: its state cannot be part of a recording; call its function there, and not the session");
  for (const Var& argument : arguments.vars) {
    if (carries_gradient(argument))
      fail("Session: the argument {} is tracked, but no gradient flows through it; pass detach(x)", describe(argument));
  }
  const std::scoped_lock lock(parts().mutex);
  return parts_->call(invoker, arguments, profile);
}

Stream Stream::fresh(SessionOptions options) const {
  return Stream(std::make_unique<Parts>(parts().service, StreamProgress{seed_from(options)}));
}

void Stream::reset() {
  const std::scoped_lock lock(parts().mutex);
  parts_->progress = {parts_->progress.seed};
}

NamedTensors Stream::state() const {
  const std::scoped_lock lock(parts().mutex);
  return parts_->progress.by_name(parts_->state_cells());
}

void Stream::save(const std::filesystem::path& path) const {
  const Stream moment(*this);
  Metadata metadata = session_file.metadata();
  metadata[seed_key] = std::to_string(moment.parts_->progress.seed);
  save_safetensors(path, moment.state(), metadata);
}

void Stream::load(const std::filesystem::path& path) {
  Safetensors file = load_safetensors(path);
  const std::scoped_lock lock(parts().mutex);
  with_context([&] { return "loading " + path.string(); },
               [&] {
                 session_file.require(file.metadata);
                 StreamProgress loaded{.seed = seed_from(file.metadata), .unmatched = std::move(file.tensors)};
                 if (const auto cells = parts_->service->state_cells()) loaded.match(*cells);
                 parts_->progress = std::move(loaded);
               });
}

}  // namespace lacuna::detail
