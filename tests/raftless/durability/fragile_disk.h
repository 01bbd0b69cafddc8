#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>

namespace rocksdb {
class Env;
}

namespace skiff {

// A file system in memory that knows what is synced, and so what a power cut could leave.
class FragileDisk {
 public:
  using Image = std::map<std::string, std::string>;  // Contents, by path.
  enum class Fault { kNone, kIoError, kNoSpace };

  // What happens before each operation that changes the disk. It may ask what a power cut would
  // leave at that moment. It is called on any thread, but on one at a time.
  using Cut = std::function<Image(std::mt19937_64&)>;
  using Hook = std::function<Fault(const Cut& cut)>;

  explicit FragileDisk(const Image& image, Hook hook = {});
  ~FragileDisk();

  rocksdb::Env* env() const { return env_.get(); }

 private:
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace skiff
