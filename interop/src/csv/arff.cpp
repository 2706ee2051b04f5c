#include "interop/src/csv/arff.hpp"

#include "interop/src/csv/cells.hpp"
#include "interop/src/csv/tokens.hpp"

namespace lacuna::interop::csv {
namespace {

// The next line that is neither empty nor a comment. It is empty at the end of the file.
std::string_view next_statement(Records& lines) {
  while (lines.next()) {
    const std::string_view line = trimmed(without_line_end(lines.raw()));
    if (!line.empty() && line[0] != '%') return line;
  }
  return {};
}

bool drop_keyword(std::string_view& line, std::string_view keyword) {
  const std::string_view word = line.substr(0, line.find_first_of(" \t["));
  if (!equals_in_any_case(word, keyword)) return false;
  line = trimmed(line.substr(word.size()));
  return true;
}

void add_attribute(std::string_view line, Header& header) {
  if (!drop_keyword(line, "@attribute")) fail("{} is neither @attribute nor @data", quote(line));
  // A list of labels may follow the name without a space.
  const std::size_t brace = line.find('{', line.starts_with('\'') || line.starts_with('"') ? line.find(line[0], 1) : 0);
  std::string name;
  const auto raw = Tokens(line.substr(0, brace), {.is_aligned = true, .is_arff = true}).next(name);
  if (!raw) fail("the attribute has no name");
  std::string_view type = trimmed(line.substr(raw->size()));
  const bool is_text = type.starts_with('{') || drop_keyword(type, "string") || drop_keyword(type, "date");
  if (!is_text && !drop_keyword(type, "numeric") && !drop_keyword(type, "real") && !drop_keyword(type, "integer")) {
    fail("the attribute {} has the type {}; only numbers, labels, strings and dates are read", quote(name),
         quote(type));
  }
  header.names.push_back(std::move(name));
  header.declared_text.push_back(is_text);
}

}  // namespace

std::optional<Header> read_arff_header(const std::filesystem::path& path, const CsvOptions& options) {
  Records lines(path, {.last_line = 0}, options.limits);
  std::string_view line = next_statement(lines);
  if (!drop_keyword(line, "@relation")) return std::nullopt;

  Header header;
  while (!drop_keyword(line = next_statement(lines), "@data")) {
    if (line.empty()) fail("the file starts as ARFF, but has no line @data");
    detail::with_context([&] { return fmt::format("line {}", lines.line()); }, [&] { add_attribute(line, header); });
    Budget(options.limits).require_items(std::ssize(header.names), "columns");
  }
  header.width = header.max_width = header.names.size();
  header.dialect.is_arff = true;
  header.dialect.first_line = lines.line() + 1;
  if (header.width > 1 && next_statement(lines).find(',') == std::string_view::npos) {
    header.dialect.separator = ' ';
    header.dialect.is_aligned = true;
  }
  return header;
}

}  // namespace lacuna::interop::csv
