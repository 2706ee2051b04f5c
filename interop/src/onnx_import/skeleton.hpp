#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// A parsed message would hold a second copy of every weight, so the parser is given the file without them.
namespace lacuna::interop::importing {

/// The key of external data that lies in the model's own file.
inline constexpr std::string_view own_file_key = "in the model's file";

/// The bytes of a ModelProto like the file's, in which large tensors are external data that names their place in it.
std::string read_skeleton(const std::filesystem::path& path);

}  // namespace lacuna::interop::importing
