#include "core/src/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace lacuna::detail {
namespace {

constexpr std::size_t max_json_depth = 8;

// Builds a tree from the events of the library's parser.
class TreeBuilder final : public nlohmann::json::json_sax_t {
 public:
  TreeBuilder(std::string_view subject, Json& root) : subject_(subject), next_(&root) {}

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& text) override { return add(text); }
  bool binary(binary_t& /*only in other formats*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    next_ = &(*open_.back())[name];
    return true;
  }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const nlohmann::json::exception& error) override {
    throw Json::Malformed(error.what());
  }

 private:
  Json& place(Json value) {
    if (next_ == nullptr) return open_.back()->push_back(std::move(value));
    return *std::exchange(next_, nullptr) = std::move(value);
  }
  bool add(Json value) {
    place(std::move(value));
    return true;
  }
  bool open(Json container) {
    if (open_.size() == max_json_depth) fail("{} is nested too deeply", subject_);
    open_.push_back(&place(std::move(container)));
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  std::string_view subject_;
  Json* next_;  // Where the next value goes, unless that is the end of a list.
  std::vector<Json*> open_;
};

void append_quoted(std::string& out, const std::string& text) {
  // Nearly every name is plain, and the library takes many times as long to find that out.
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
    out.append(1, '"').append(text).append(1, '"');
    return;
  }
  try {
    out += nlohmann::json(text).dump();
  } catch (const nlohmann::json::exception& error) {
    throw Json::Malformed(error.what());
  }
}

}  // namespace

template <class T> const T& Json::as(std::string_view wanted) const {
  if (const T* value = std::get_if<T>(&value_)) return *value;
  const std::string found = is_object()                                   ? "an object"
                            : std::holds_alternative<List>(value_)        ? "a list"
                            : std::holds_alternative<std::string>(value_) ? "a string"
                                                                          : dump();
  throw Malformed(fmt::format("expected {}, found {}", wanted, found));
}

Json Json::object() { return std::initializer_list<Members::value_type>(); }

Json Json::array() {
  Json list;
  list.value_ = List();
  return list;
}

bool Json::boolean() const { return as<bool>("true or false"); }
std::uint64_t Json::unsigned_integer() const { return as<std::uint64_t>("an unsigned 64-bit integer"); }
const std::string& Json::text() const { return as<std::string>("a string"); }
const Json::List& Json::list() const { return as<List>("a list"); }
const Json::Members& Json::members() const { return as<Members>("an object"); }

std::int64_t Json::integer() const {
  const auto* number = std::get_if<std::uint64_t>(&value_);
  if (number != nullptr && std::in_range<std::int64_t>(*number)) return static_cast<std::int64_t>(*number);
  return as<std::int64_t>("a 64-bit integer");
}

const Json& Json::at(std::string_view key) const {
  const auto found = members().find(key);
  if (found == members().end()) throw Malformed(fmt::format("the key \"{}\" is missing", key));
  return found->second;
}

Json& Json::operator[](std::string key) {
  if (is_null()) value_ = Members();
  return std::get<Members>(value_)[std::move(key)];
}

Json& Json::push_back(Json element) { return std::get<List>(value_).emplace_back(std::move(element)); }

std::string Json::dump() const {
  std::string out;
  append_to(out);
  return out;
}

void Json::append_to(std::string& out) const {
  const auto append = [&]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, std::monostate>) {
      out += "null";
    } else if constexpr (std::is_same_v<T, std::string>) {
      append_quoted(out, value);
    } else if constexpr (std::is_same_v<T, List>) {
      out += '[';
      for (const Json& element : value) {
        if (&element != &value.front()) out += ',';
        element.append_to(out);
      }
      out += ']';
    } else if constexpr (std::is_same_v<T, Members>) {
      out += '{';
      for (const auto& member : value) {
        if (&member != &*value.begin()) out += ',';
        append_quoted(out, member.first);
        out += ':';
        member.second.append_to(out);
      }
      out += '}';
    } else if constexpr (std::is_same_v<T, double>) {
      out += fmt::format("{:#}", value);
    } else {
      out += fmt::to_string(value);
    }
  };
  std::visit(append, value_);
}

Json parse_shallow_json(std::string_view subject, std::string_view text) {
  Json root;
  TreeBuilder builder(subject, root);
  nlohmann::json::sax_parse(text, &builder);
  return root;
}

}  // namespace lacuna::detail
