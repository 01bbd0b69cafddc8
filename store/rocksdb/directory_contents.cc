#include "store/rocksdb/directory_contents.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>

namespace skiff {
namespace {

std::string ShellWord(const std::string& text) {
  const bool plain = std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("/._-").find(c) != std::string_view::npos;
  });
  return plain ? text : "'" + absl::StrReplaceAll(text, {{"'", "'\\''"}}) + "'";
}

}  // namespace

bool HoldsStore(const std::filesystem::path& directory) {
  return access((directory / kFormatFile).c_str(), F_OK) == 0;
}

bool HoldsEtcd(const std::filesystem::path& directory) {
  return access((directory / "member").c_str(), F_OK) == 0;
}

std::string HowToImport(const std::filesystem::path& etcd_directory,
                        const std::filesystem::path& new_directory) {
  return absl::StrCat("stop etcd cleanly and import its data with: skiffctl snapshot restore ",
                      ShellWord(etcd_directory / "member/snap/db"), " --data-dir ",
                      ShellWord(new_directory));
}

}  // namespace skiff
