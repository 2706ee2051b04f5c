// A file is trusted for nothing. Every op goes through its shape rule again, as it did when it was recorded.
#include <algorithm>
#include <bit>

#include "autodiff/src/graph/access.hpp"
#include "autodiff/src/graph/attribute_json.hpp"
#include "autodiff/src/graph/file_format.hpp"
#include "autodiff/src/graph/naming.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/json.hpp"
#include "core/src/shape_rules.hpp"
#include "core/src/tensor_access.hpp"
#include "core/src/views.hpp"

namespace lacuna {
namespace detail {
namespace {

// What the graph and its bodies are read from.
struct Contents {
  enum class Use : std::uint8_t { none, open, done };

  int version;
  NamedTensors tensors;
  std::span<const Json> bodies = {};
  std::vector<Use> body_uses = {};
};

// Of the graph, or of one body, which sees no name but its own.
class Reader {
 public:
  explicit Reader(Contents& contents, int depth = 0) : contents_(contents), depth_(depth) {}

  GraphData read_graph() {
    const Tensor bytes = take_tensor(structure_tensor);
    if (bytes.dtype() != DType::u8) fail("its structure is {}, not u8", bytes.dtype());
    const Json structure = parse_shallow_json(
        "its structure",
        {reinterpret_cast<const char*>(bytes.data<std::uint8_t>()), static_cast<std::size_t>(bytes.size())});
    if (contents_.version > 1) contents_.bodies = structure.at("bodies").list();
    contents_.body_uses.resize(contents_.bodies.size());
    read_steps(structure.at("steps").list());
    for (const auto& [cell, value] : structure.at("assignments").members()) {
      const int position = cell_named(cell);
      graph_.cells[position].assigned = assignable(position, value.text());
    }
    for (const auto& [alias, name] : structure.at("aliases").members()) add_name(graph_, alias, earlier(name.text()));
    for (const Json& name : structure.at("outputs").list()) earlier(graph_.outputs.emplace_back(name.text()));
    if (!contents_.tensors.empty()) fail("the tensor \"{}\" belongs to no step", contents_.tensors.begin()->first);
    const auto unused = std::ranges::find(contents_.body_uses, Contents::Use::none);
    if (unused != contents_.body_uses.end()) fail("body {} belongs to no step", unused - contents_.body_uses.begin());
    return std::move(graph_);
  }

 private:
  Body body_at(std::int64_t position) {
    if (position < 0 || position >= std::ssize(contents_.bodies)) fail("there is no body {}", position);
    Contents::Use& use = contents_.body_uses[position];
    if (use == Contents::Use::open) fail("body {} contains itself", position);
    // Sharing would let a short file stand for a graph of any size.
    if (use == Contents::Use::done) fail("body {} belongs to another step too", position);
    if (depth_ == deepest_nesting) fail("its bodies are nested more than {} deep", deepest_nesting);
    use = Contents::Use::open;
    Body body = with_context([&] { return fmt::format("body {}", position); },
                             [&] { return Reader(contents_, depth_ + 1).read_body(contents_.bodies[position]); });
    use = Contents::Use::done;
    return body;
  }

  Body read_body(const Json& body) {
    read_steps(body.at("steps").list());
    for (const Json& name : body.at("results").list()) graph_.results.push_back(earlier(name.text()));
    graph_.names = {};
    graph_.by_name = {};
    return std::make_shared<const GraphData>(std::move(graph_));
  }

  void read_steps(const Json::List& steps) {
    graph_.by_name.reserve(steps.size());
    for (std::size_t position = 0; position < steps.size(); ++position) {
      with_context([&] { return fmt::format("step {}", position); },
                   [&] { with_json_errors("it", [&] { read_step(steps[position]); }); });
    }
  }

  void read_step(const Json& step) {
    if (step.contains("op")) return read_op(step);
    if (step.contains("constant"))
      return add_name(graph_, step.at("constant").text(), graph_.add_constant(constant_of(step)));
    if (step.contains("cell")) return read_cell(step);
    if (step.contains("read")) {
      const int cell = cell_named(step.at("of").text());
      return add_name(graph_, step.at("read").text(), graph_.add_read(cell, assignable(cell, step.at("after").text())));
    }
    if (!step.contains("placeholder")) fail("it is no op, constant, cell, read or placeholder");
    add_name(graph_, step.at("placeholder").text(),
             graph_.add_placeholder({enum_of(step.at("dtype"), DType::boolean), numbers_of(step.at("shape"))}));
  }

  void read_cell(const Json& step) {
    const std::string& name = step.at("cell").text();
    auto cell = std::make_shared<Cell>(name, take_tensor(name), enum_of(step.at("kind"), CellKind::generator));
    cell->frozen = step.at("frozen").boolean();
    const int position = graph_.add_cell(std::move(cell));
    add_name(graph_, name, graph_.cells[position].initial);
  }

  Tensor stored_constant(const Json& step) {
    Tensor stored = take_tensor(step.at("constant").text());
    if (!step.contains("shape")) return stored;
    const Shape shape = numbers_of(step.at("shape"));
    if (!shape.is_fixed()) fail("a constant cannot have the shape {}", shape);
    return TensorAccess::view_of(stored, broadcast(stored.view().layout(), shape));
  }

  Tensor constant_of(const Json& step) {
    if (!step.contains("bits")) return stored_constant(step);
    const DType dtype = enum_of(step.at("dtype"), DType::boolean);
    const auto bits = step.at("bits").unsigned_integer();
    if (static_cast<int>(std::bit_width(bits)) > (dtype == DType::boolean ? 1 : 8 * size_of(dtype)))
      fail("{} are not the bits of one {}", bits, dtype);
    return Tensor::copy_of(TensorView(&bits, dtype, Shape{}));
  }

  [[noreturn]] static void refuse_unknown(std::string_view kind, std::string_view name) {
    throw UnsupportedError(fmt::format("unknown {} \"{}\"; a newer Lacuna may have written it", kind, name));
  }

  void read_op(const Json& step) {
    const Op* op = find_op(step.at("op").text());
    if (op == nullptr) refuse_unknown("op", step.at("op").text());
    const bool no_grad = step.contains("no_grad") && step.at("no_grad").boolean();
    Instruction instruction{.op = op, .inputs = {}, .attributes = {}, .tracking = !no_grad};
    for (const Json& input : step.at("inputs").list()) instruction.inputs.push_back(earlier(input.text()));
    const Instruction& added = with_context(op->name, [&]() -> const Instruction& {
      read_attributes(step, instruction);
      return graph_.add_instruction(std::move(instruction));
    });
    const Json::List& results = step.at("results").list();
    if (std::ssize(results) != added.result_count)
      fail("{} has {} results, not {}", op->name, added.result_count, results.size());
    for (int i = 0; i < added.result_count; ++i) add_name(graph_, results[i].text(), added.first_result + i);
  }

  void read_attributes(const Json& step, Instruction& instruction) {
    const Json none = Json::object();
    const Json& given = step.contains("attributes") ? step.at("attributes") : none;
    const Json& dynamic = step.contains("late") ? step.at("late") : none;
    const Op& op = *instruction.op;
    const Attributes defaults = op.attributes != nullptr ? op.attributes() : Attributes();
    instruction.attributes = defaults.changed([&](const Fields& fields) {
      for (const Json* names : {&given, &dynamic}) {
        for (const auto& entry : names->members()) {
          if (std::ranges::count(fields, entry.first, &Field::name) == 0) refuse_unknown("attribute", entry.first);
        }
      }
      for (int slot = 0; slot < fields.size(); ++slot) {
        const Field& field = fields[slot];
        if (!given.contains(field.name) && !dynamic.contains(field.name)) continue;
        const Json& value = given.at(field.name);
        set_member(field, contents_.version == 1 ? migrated_from_format_1(field, value) : value,
                   [&](std::int64_t position) { return body_at(position); });
        if (const ValueId source = dynamic_source(field, dynamic); source != no_value)
          instruction.dynamic.push_back({slot, source});
      }
    });
  }

  // The value that gives a member's numbers at run time, if any does.
  ValueId dynamic_source(const Field& field, const Json& dynamic) const {
    Integers* const* list = std::get_if<Integers*>(&field.member);
    if (!dynamic.contains(field.name)) {
      if (list != nullptr && has_unknown(numbers_in(**list)))
        fail("nothing gives the open numbers of \"{}\"", field.name);
      return no_value;
    }
    if (list == nullptr) fail("\"{}\" cannot come at run time", field.name);
    const ValueId value = earlier(dynamic.at(field.name).text());
    const Spec& spec = graph_.values[value].spec;
    if (spec.dtype != DType::i64 || spec.shape != Shape{(*list)->size()}) {
      fail("\"{}\" needs i64[{}], not {}", field.name, (*list)->size(), to_string(spec));
    }
    return value;
  }

  ValueId earlier(const std::string& name) const {
    const auto found = graph_.by_name.find(name);
    if (found == graph_.by_name.end()) fail("no earlier step{} makes \"{}\"", depth_ > 0 ? " of this body" : "", name);
    return found->second;
  }

  int cell_named(const std::string& name) const {
    const ValueRecord& record = graph_.values[earlier(name)];
    if (record.source != Source::cell) fail("\"{}\" is not a cell", name);
    return record.index;
  }

  ValueId assignable(int cell, const std::string& name) const {
    const Spec& spec = graph_.values[earlier(name)].spec;
    graph_.cells[cell].cell->require_fit(TensorAccess::symbolic(spec.dtype, spec.shape, 1));
    return earlier(name);
  }

  Tensor take_tensor(const std::string& name) {
    if (depth_ > 0) fail("a body cannot hold \"{}\": cells and tensors come to it as placeholders", name);
    auto entry = contents_.tensors.extract(name);
    if (entry.empty()) fail("the tensor \"{}\" is missing", name);
    return std::move(entry.mapped());
  }

  Contents& contents_;
  int depth_;
  GraphData graph_;
};

}  // namespace
}  // namespace detail

Graph Graph::load(const std::filesystem::path& path) {
  Safetensors file = load_safetensors(path);
  return detail::with_context(
      [&] { return "loading " + path.string(); },
      [&] {
        detail::Contents contents{detail::graph_file.require(file.metadata), std::move(file.tensors)};
        return detail::with_json_errors(
            "its structure", [&] { return detail::GraphAccess::make(detail::Reader(contents).read_graph()); });
      });
}

}  // namespace lacuna
