// From Switch, Merge, Enter and Exit to nodes with subgraphs.
#include <unordered_map>
#include <unordered_set>

#include "interop/src/tensorflow/control.hpp"

namespace lacuna::interop::importing {
namespace {

using Names = std::vector<std::string>;

// Where values exist: the whole graph, one side of a branch, or a loop.
struct Frame {
  Frame* parent = nullptr;
  int depth = 0;
  std::string predicate = {};  // A loop has that of its LoopCond.
  bool is_loop = false;
  bool side = false;
  std::vector<int> merges = {};  // A loop has one for each value that it carries.
};

class Nester {
 public:
  Nester(const std::vector<FlowNode>& nodes, Budget& budget) : nodes_(nodes), budget_(budget), places_(nodes.size()) {
    for (int node = 0; node < std::ssize(nodes); ++node) {
      for (const std::string& name : at(node).outputs) makers_[name] = node;
    }
    for (const int node : order()) {
      detail::with_context([&] { return "the node " + quote(at(node).name()); }, [&] { place(node); });
    }
  }

  bool is_inner(const std::string& value) { return frame_of(value) != &whole_; }
  Subgraph whole(Names outputs) { return collected(&whole_, {}, std::move(outputs)); }

 private:
  struct Place {
    Frame* frame = nullptr;
    // The most branches that end on any path to here. Merges of one round cannot depend on each other.
    int round = 0;
    std::string exit = {};  // For a loop's Merge, the name of its last value.
  };
  using BranchKey = std::tuple<const Frame*, int>;  // The true side, and the round.

  const NodeRecord& at(int node) const { return nodes_[node].record; }

  int maker_of(const std::string& value) const {
    const auto found = makers_.find(value);
    if (found == makers_.end()) fail("{} is not a value of the graph", quote(value));
    return found->second;
  }

  // Throws unless the node has that many inputs.
  const Names& inputs_of(int node, std::size_t count) const {
    if (at(node).inputs.size() != count)
      fail("the {} at {} needs {} inputs", at(node).op, quote(at(node).name()), count);
    return at(node).inputs;
  }

  bool is_made_by(const std::string& value, std::string_view op) const { return at(maker_of(value)).op == op; }

  // The nodes that come before this one, but for a loop's way back.
  Names sources_of(int node) const {
    Names sources = nodes_[node].after;
    sources.insert(sources.end(), at(node).inputs.begin(), at(node).inputs.end());
    if (at(node).op == "Merge")
      std::erase_if(sources, [&](const auto& name) { return is_made_by(name, "NextIteration"); });
    return sources;
  }

  std::vector<int> order() const {
    std::vector<int> waiting(nodes_.size());
    std::vector<std::vector<int>> readers(nodes_.size());
    std::vector<int> ready;
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      for (const std::string& source : sources_of(node)) {
        readers[maker_of(source)].push_back(node);
        ++waiting[node];
      }
      if (waiting[node] == 0) ready.push_back(node);
    }
    for (std::size_t done = 0; done < ready.size(); ++done) {
      for (const int reader : readers[ready[done]]) {
        if (--waiting[reader] == 0) ready.push_back(reader);
      }
    }
    if (ready.size() < nodes_.size()) fail("the graph has a cycle that is no loop");
    return ready;
  }

  Frame* inner_frame(Frame* parent, const std::string& name, bool is_loop, bool side) {
    require_subgraph_depth(parent->depth + 1);
    const Frame made{parent, parent->depth + 1, is_loop ? "" : name, is_loop, side};
    return &frames_.try_emplace({parent, name, is_loop, side}, made).first->second;
  }

  // One predicate goes by several names.
  const std::string& original_of(const std::string& value) {
    const std::string* name = &value;
    for (; is_made_by(*name, "Identity"); name = inputs_of(maker_of(*name), 1).data())
      budget_.charge_items(1, "values");
    return *name;
  }

  Frame* frame_of(const std::string& value) {
    const int node = maker_of(value);
    Frame* frame = places_[node].frame;
    if (at(node).op != "Switch" || is_made_by(at(node).inputs[1], "LoopCond")) return frame;
    return inner_frame(frame, original_of(at(node).inputs[1]), false, value != at(node).name());
  }

  void place(int node) {
    const std::string& op = at(node).op;
    Place& place = places_[node];
    place.frame = &whole_;
    for (const std::string& source : sources_of(node)) {
      // To come after a Switch is not to be on one of its sides.
      const bool is_read = std::ranges::count(at(node).inputs, source) > 0;
      Frame* frame = is_made_by(source, "Switch") && !is_read ? places_[maker_of(source)].frame : frame_of(source);
      if (frame->depth > place.frame->depth) place.frame = frame;
      place.round = std::max(place.round, places_[maker_of(source)].round);
    }
    if (op == "Switch") inputs_of(node, 2);
    if (op == "Merge") place_merge(node);
    if (op == "Enter") {
      const auto name = at(node).attributes.find("frame_name");
      if (name == at(node).attributes.end() || name->second.texts.size() != 1) fail("an Enter needs a frame_name");
      place.frame = inner_frame(place.frame, name->second.texts[0], true, false);
    }
    if (op == "LoopCond" || op == "Exit") {
      if (!place.frame->is_loop) fail("it lies in no loop");
      if (op == "Exit") return place_exit(node);
      place.frame->predicate = at(node).name();
    }
  }

  void place_exit(int node) {
    const std::string& last = inputs_of(node, 1)[0];
    if (!is_made_by(last, "Switch")) fail("an Exit must read a Switch");
    places_[maker_of(at(maker_of(last)).inputs[0])].exit = at(node).name();
    places_[node].frame = places_[node].frame->parent;
  }

  void place_merge(int node) {
    const Names& inputs = at(node).inputs;
    Place& place = places_[node];
    if (inputs.size() == 2 && is_made_by(inputs[0], "Enter") && is_made_by(inputs[1], "NextIteration")) {
      return place.frame->merges.push_back(node);
    }
    const auto is_side = [&](const std::string& value) {
      return !is_made_by(value, "NextIteration") && frame_of(value) != &whole_ && !frame_of(value)->is_loop;
    };
    const bool joins = inputs.size() == 2 && is_side(inputs[0]) && is_side(inputs[1]) &&
                       frame_of(inputs[1]) == other_side(frame_of(inputs[0]));
    if (!joins)
      throw UnsupportedError("a Merge that joins neither two sides of a branch nor the steps of a loop is unsupported");
    place.frame = frame_of(inputs[0])->parent;
    ++place.round;
    branches_[branch_of(node)].push_back(node);
  }

  Frame* other_side(const Frame* frame) { return inner_frame(frame->parent, frame->predicate, false, !frame->side); }

  const std::string& merged_from(int merge, bool side) {
    const Names& inputs = at(merge).inputs;
    return inputs[frame_of(inputs[0])->side == side ? 0 : 1];
  }

  BranchKey branch_of(int merge) { return {frame_of(merged_from(merge, true)), places_[merge].round}; }

  NodeRecord branch_at(int merge) {
    const std::vector<int>& merges = branches_.at(branch_of(merge));
    NodeRecord branch{"If", {std::get<0>(branch_of(merge))->predicate}, {}};
    for (const int each : merges) branch.outputs.emplace_back(at(each).name());
    for (const bool side : {false, true}) {
      Names outputs;
      for (const int each : merges) outputs.push_back(merged_from(each, side));
      const Frame* frame = frame_of(outputs[0]);
      branch.attributes[side ? "then_branch" : "else_branch"].graphs = {collected(frame, {}, std::move(outputs))};
    }
    return branch;
  }

  NodeRecord loop_in(const Frame* frame) {
    if (frame->predicate.empty()) fail("a loop has no LoopCond");
    NodeRecord loop{"While", {}, {}};
    Names carried;
    Names next;
    for (const int merge : frame->merges) {
      loop.inputs.push_back(inputs_of(maker_of(at(merge).inputs[0]), 1)[0]);
      loop.outputs.push_back(places_[merge].exit);
      carried.emplace_back(at(merge).name());
      next.push_back(at(merge).inputs[1]);
    }
    loop.attributes["cond"].graphs = {collected(frame, carried, {frame->predicate})};
    loop.attributes["body"].graphs = {collected(frame, carried, std::move(next))};
    return loop;
  }

  // The node that gives a value, once its branches and loops are nested.
  NodeRecord nested_maker_of(const std::string& value) {
    const int node = maker_of(value);
    const std::string& op = at(node).op;
    budget_.charge_items(1 + std::ssize(at(node).inputs) / 8, "nodes and parts of nodes");
    if (op == "Merge" && is_made_by(at(node).inputs[0], "Enter") && is_made_by(at(node).inputs[1], "NextIteration"))
      fail("{} is read outside its loop", quote(value));
    if (op == "Merge") return branch_at(node);
    if (op == "Exit") return loop_in(frame_of(at(node).inputs[0]));
    if (op == "Switch") return {"Identity", {at(node).inputs[0]}, {value}};
    if (op == "Enter" || op == "LoopCond" || op == "NextIteration") return {"Identity", inputs_of(node, 1), {value}};
    return at(node);
  }

  // Walks back from the outputs as far as the frame goes.
  Subgraph collected(const Frame* frame, Names inputs, Names outputs) {
    Subgraph graph{std::move(inputs), {}, std::move(outputs)};
    std::unordered_set<std::string> seen(graph.inputs.begin(), graph.inputs.end());
    struct Pending {
      NodeRecord node;
      Names unvisited;
    };
    std::vector<Pending> path{{{}, {graph.outputs.rbegin(), graph.outputs.rend()}}};
    while (path.size() > 1 || !path[0].unvisited.empty()) {
      if (path.back().unvisited.empty()) {
        graph.nodes.push_back(std::move(path.back().node));
        path.pop_back();
        continue;
      }
      const std::string value = std::move(path.back().unvisited.back());
      path.back().unvisited.pop_back();
      // A function's constants are not among these nodes.
      if (!makers_.contains(value) || !nodes_[maker_of(value)].is_computed) continue;
      if (frame_of(value) != frame || !seen.insert(value).second) continue;
      NodeRecord node = nested_maker_of(value);
      seen.insert(node.outputs.begin(), node.outputs.end());
      const std::vector<std::string_view> reads = node.reads();
      Names unvisited(reads.rbegin(), reads.rend());
      path.push_back({std::move(node), std::move(unvisited)});
    }
    return graph;
  }

  const std::vector<FlowNode>& nodes_;
  Budget& budget_;
  std::unordered_map<std::string_view, int> makers_;
  std::vector<Place> places_;
  Frame whole_;
  std::map<std::tuple<const Frame*, std::string, bool, bool>, Frame> frames_;
  std::map<BranchKey, std::vector<int>> branches_;  // Their Merges.
};

}  // namespace

Subgraph nested_graph(const std::vector<FlowNode>& nodes, std::vector<std::string> outputs, bool drops_inner_outputs,
                      Budget& budget) {
  Nester nester(nodes, budget);
  if (drops_inner_outputs) std::erase_if(outputs, [&](const std::string& name) { return nester.is_inner(name); });
  return nester.whole(std::move(outputs));
}

}  // namespace lacuna::interop::importing
