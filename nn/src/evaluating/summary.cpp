// The table of a store's cells by scope.
#include <limits>
#include <map>

#include "autodiff/src/graph/table_text.hpp"
#include "core/src/fail.hpp"
#include "nn/src/registry.hpp"

namespace lacuna::nn {
namespace {

std::string with_commas(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, 1, ',');
  return digits;
}

std::int64_t bytes_in(const State& cell) { return cell.shape().size() * size_of(cell.dtype()); }

// A scope or a cell, with the sums of all that lies within it.
struct SummaryRow {
  std::string name;
  std::string type = {};
  std::string note = {};
  std::int64_t parameters = 0;
  std::int64_t frozen = 0;
  std::int64_t bytes = 0;
  std::vector<std::size_t> children = {};
};

SummaryRow row_of_cell(const detail::NamedCell& entry) {
  const State& cell = entry.cell;
  SummaryRow row{entry.name, fmt::format("{}{}", cell.dtype(), cell.shape())};
  if (entry.name != cell.name()) {
    row.note = "tied to " + cell.name();
    return row;
  }
  row.bytes = bytes_in(cell);
  const bool is_frozen = detail::CellAccess::cell(cell)->frozen;
  if (detail::kind_of(cell) != detail::CellKind::parameter) {
    row.note = "buffer";
    return row;
  }
  row.parameters = cell.shape().size();
  row.frozen = is_frozen ? row.parameters : 0;
  return row;
}

// Scopes come in the order of their first cells, and gather those that were made later.
class ScopeTree {
 public:
  void add(SummaryRow cell) {
    std::size_t parent = 0;
    include(parent, cell);
    std::size_t start = 0;
    for (std::size_t dot; (dot = cell.name.find('.', start)) != std::string::npos; start = dot + 1) {
      const auto [scope, is_new] = scopes_.try_emplace(cell.name.substr(0, dot), rows_.size());
      if (is_new) append(parent, {cell.name.substr(start, dot - start)});
      parent = scope->second;
      include(parent, cell);
    }
    cell.name.erase(0, start);
    append(parent, std::move(cell));
  }

  const SummaryRow& total() const { return rows_.front(); }

  void list(const SummaryRow& scope, int level, int depth, detail::TableText& table) const {
    for (const std::size_t child : scope.children) {
      const SummaryRow& row = rows_[child];
      const char* frozen = row.frozen == 0 ? "" : row.frozen == row.parameters ? "frozen" : "partly frozen";
      table.add({std::string(2 * level, ' ') + row.name, row.type, row.note + frozen, with_commas(row.parameters),
                 with_commas(row.bytes)});
      if (level + 1 < depth) list(row, level + 1, depth, table);
    }
  }

 private:
  void include(std::size_t scope, const SummaryRow& cell) {
    rows_[scope].parameters += cell.parameters;
    rows_[scope].frozen += cell.frozen;
    rows_[scope].bytes += cell.bytes;
  }

  void append(std::size_t parent, SummaryRow row) {
    rows_[parent].children.push_back(rows_.size());
    rows_.push_back(std::move(row));
  }

  std::vector<SummaryRow> rows_ = {SummaryRow{}};  // The first is the root.
  std::map<std::string, std::size_t> scopes_;
};

}  // namespace

std::string ParameterStore::summary(SummaryOptions options) const {
  const int depth = options.depth.value_or(std::numeric_limits<int>::max());
  if (depth < 1) detail::fail("summary: depth must be at least 1, not {}", depth);
  const detail::Registry& registry = *root_.registry_;
  ScopeTree tree;
  for (const detail::NamedCell& entry : registry.model_cells()) tree.add(row_of_cell(entry));
  std::int64_t average_bytes = 0;
  for (const detail::NamedCell& entry : registry.cells) {
    if (registry.is_average(entry.name)) average_bytes += bytes_in(entry.cell);
  }

  detail::TableText table({"name", "type", "note", "parameters", "bytes"}, 3);
  const SummaryRow& total = tree.total();
  tree.list(total, 0, depth, table);
  return fmt::format("{}{} parameters: {} trainable and {} frozen. {} bytes{}.\n", table.text(),
                     with_commas(total.parameters), with_commas(total.parameters - total.frozen),
                     with_commas(total.frozen), with_commas(total.bytes),
                     average_bytes > 0 ? fmt::format(", and {} for averages", with_commas(average_bytes)) : "");
}

}  // namespace lacuna::nn
