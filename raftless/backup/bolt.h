// The layout of a bbolt database, which is what etcd's snapshot holds. It is a set of named
// buckets, each a B+ tree of pages. Numbers have their least significant byte first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace skiff::bolt {

// A page starts with its id (8 bytes), its kind (2), its count of elements (2), and how many
// further pages it runs on into (4).
inline constexpr size_t kPageHeaderBytes = 16;
enum PageKind : uint16_t { kBranch = 1, kLeaf = 2, kMeta = 4, kFreeList = 16 };

// The elements follow, and then their keys and values. An offset counts from its own element.
//   Leaf:   flags (4), offset (4), size of key (4), size of value (4)
//   Branch: offset (4), size of key (4), id of child (8)
inline constexpr size_t kElementBytes = 16;
// With this flag, the value is the id of a bucket's root (8) and a counter (8). If the id is zero,
// the bucket's one page comes next.
inline constexpr uint32_t kIsBucket = 1;
inline constexpr size_t kBucketHeaderBytes = 16;

// The first two pages each go on with: magic (4), version (4), page size (4), flags (4), a bucket
// header for the tree of buckets (16), id of the free list (8), count of pages (8), number of the
// transaction (8), and a checksum of all that (8).
inline constexpr uint32_t kMagic = 0xED0CDAED;
inline constexpr uint32_t kVersion = 2;
inline constexpr size_t kMetaBytes = 64;

// FNV-1a.
inline uint64_t Checksum(std::string_view bytes) {
  uint64_t sum = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes) sum = (sum ^ byte) * 0x100000001b3;
  return sum;
}

}  // namespace skiff::bolt
