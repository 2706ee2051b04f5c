#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace lacuna::test {

/// Reads `bytes` as a file and uses what it holds. A refusal is an Error, and any other way to fail is a fault.
using Parser = std::function<void(std::string_view bytes)>;

/// An Error with such a message is no refusal: it means that a limit was not checked.
bool speaks_of_memory(std::string_view text);

/// By the names of the folders in inputs/.
const std::map<std::string, Parser>& parsers();

}  // namespace lacuna::test
