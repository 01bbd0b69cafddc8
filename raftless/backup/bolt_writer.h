#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace skiff::bolt {

// Writes a database from front to back, holding only one unfinished page for each level of a tree.
// Children come before their parents. The first pages must name the last, so a caller that cannot
// seek writes everything twice: once to learn Finish()'s result, and again to send.
class Writer {
 public:
  // Buckets, and the keys in each, must come in order.
  void Add(std::string_view key, std::string_view value);
  // Ends a bucket that holds the keys added since the last call.
  void EndBucket(std::string name);
  // Returns the pages that belong in front of all the others.
  std::string Finish();

  // The pages completed since the last call.
  std::string TakePages() { return std::exchange(pages_, {}); }
  size_t pending_bytes() const { return pages_.size(); }
  // The size of the whole file so far, including the pages in front.
  int64_t size_bytes() const { return static_cast<int64_t>(next_page_ * kPageBytes); }

 private:
  static constexpr size_t kPageBytes = 4096;
  static constexpr uint64_t kFreeListPage = 2;

  struct Element {
    std::string key;
    std::string value{};  // In a leaf.
    uint64_t number = 0;  // A leaf's flags, or a branch's child.
  };
  struct Level {
    std::vector<Element> elements;
    size_t size_bytes = 0;
  };

  void Push(size_t level, Element element);
  // Makes a page of all the level's elements but the last `kept`.
  void Emit(size_t level, size_t kept);
  // Returns the tree's root.
  uint64_t EndTree();

  std::vector<Level> levels_{1};  // The leaf first.
  std::vector<Element> buckets_;
  std::string pages_;
  uint64_t next_page_ = kFreeListPage + 1;
};

}  // namespace skiff::bolt
