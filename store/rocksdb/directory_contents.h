// Finds out whose data a directory holds, without opening or creating a store.
#pragma once

#include <filesystem>
#include <string>

namespace skiff {

inline constexpr char kFormatFile[] = "FORMAT";
inline constexpr char kStagingFolder[] = "unfinished-restore";

bool HoldsStore(const std::filesystem::path& directory);
bool HoldsEtcd(const std::filesystem::path& directory);

// Advice that completes a sentence, with a command to paste.
std::string HowToImport(const std::filesystem::path& etcd_directory,
                        const std::filesystem::path& new_directory);

}  // namespace skiff
