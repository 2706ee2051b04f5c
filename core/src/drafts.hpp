#pragma once

#include <sys/types.h>

#include <filesystem>

#include "core/src/files.hpp"

// A save writes a draft beside its file, and holds a lock on it. The lock ends with the process, so a draft that has
// none is one that a killed save left.
namespace lacuna::detail {

/// Removes the drafts of `target` that no save is writing.
void remove_dead_drafts(const std::filesystem::path& target);

/// Makes and locks a new draft of `target`, and sets `name` to its path. If it cannot, errno says why.
Descriptor open_draft(const std::filesystem::path& target, mode_t mode, std::filesystem::path& name);

/// Whether `name` is still that of the open file.
bool is_named(const Descriptor& file, const std::filesystem::path& name);

}  // namespace lacuna::detail
