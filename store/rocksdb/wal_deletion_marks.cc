#include "store/rocksdb/wal_deletion_marks.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <rocksdb/env.h>

#include <algorithm>
#include <string>
#include <vector>

namespace skiff {
namespace {

constexpr char kPrefix[] = "RETIRED-";

std::vector<uint64_t> Marks(rocksdb::Env& env, const std::filesystem::path& directory) {
  std::vector<std::string> names;
  env.GetChildren(directory, &names).PermitUncheckedError();
  std::vector<uint64_t> marks;
  for (absl::string_view name : names) {
    uint64_t number = 0;
    if (absl::ConsumePrefix(&name, kPrefix) && absl::SimpleAtoi(name, &number))
      marks.push_back(number);
  }
  return marks;
}

class MarkingEnv final : public rocksdb::EnvWrapper {
 public:
  using EnvWrapper::EnvWrapper;

  rocksdb::Status DeleteFile(const std::string& name) override {
    const std::filesystem::path path = name;
    if (uint64_t number = 0;
        path.extension() == ".log" && absl::SimpleAtoi(path.stem().string(), &number)) {
      Mark(path.parent_path(), number);
    }
    return target()->DeleteFile(name);
  }

 private:
  void Mark(const std::filesystem::path& directory, uint64_t number) {
    if (number <= LastDeletedWal(*target(), directory)) return;
    if (rocksdb::WriteStringToFile(target(), "", directory / absl::StrCat(kPrefix, number)).ok()) {
      RemoveWalDeletionMarks(*target(), directory, number);
    }
  }
};

}  // namespace

std::unique_ptr<rocksdb::Env> WithWalDeletionMarks(rocksdb::Env* base) {
  return std::make_unique<MarkingEnv>(base != nullptr ? base : rocksdb::Env::Default());
}

uint64_t LastDeletedWal(rocksdb::Env& env, const std::filesystem::path& directory) {
  const std::vector<uint64_t> marks = Marks(env, directory);
  return marks.empty() ? 0 : std::ranges::max(marks);
}

void RemoveWalDeletionMarks(rocksdb::Env& env, const std::filesystem::path& directory,
                            uint64_t below) {
  for (const uint64_t mark : Marks(env, directory)) {
    if (mark < below)
      env.DeleteFile(directory / absl::StrCat(kPrefix, mark)).PermitUncheckedError();
  }
}

}  // namespace skiff
