#pragma once

#include <charconv>

#include "core/src/fail.hpp"
#include "lacuna/core/safetensors.hpp"

namespace lacuna::detail {

/// One of Lacuna's own uses of safetensors, which the metadata names along with a format version.
struct FileKind {
  std::string_view name;
  int version;

  Metadata metadata() const { return {{kind_key, std::string(name)}, {version_key, std::to_string(version)}}; }

  /// The file's version. Throws unless it is of this kind, in this version or an earlier one.
  int require(const Metadata& found) const {
    const auto kind = found.find(kind_key);
    if (kind == found.end()) fail("not a Lacuna {}: its metadata has no \"{}\"", name, kind_key);
    if (kind->second != name) fail("it is a Lacuna {}, not a {}", kind->second, name);
    const auto entry = found.find(version_key);
    const std::string_view text = entry == found.end() ? std::string_view() : entry->second;
    int number = 0;
    if (std::from_chars(text.begin(), text.end(), number).ptr != text.end() || number < 1) {
      fail("its format version, \"{}\", is not a positive number", text);
    }
    if (number > version) {
      fail("it has format version {}, which is newer than this Lacuna's {}; open it with a newer Lacuna", number,
           version);
    }
    return number;
  }

  static constexpr auto kind_key = "lacuna.kind";
  static constexpr auto version_key = "lacuna.format_version";
};

}  // namespace lacuna::detail
