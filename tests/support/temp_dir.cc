#include "support/temp_dir.h"

#include <cstdlib>
#include <string>

#include "store/base/check.h"

namespace skiff {

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "skiff-test-XXXXXX";
  SKIFF_CHECK(mkdtemp(name.data()) != nullptr);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace skiff
