#include "raftless/backup/bolt_writer.h"

#include "raftless/backup/bolt.h"

namespace skiff::bolt {
namespace {

// A page is closed once it has this much. At one page's worth, values of 2 KB would waste half.
constexpr size_t kNodeBytes = 16 << 10;

void PutNumber(std::string& out, uint64_t number, int bytes) {
  for (; bytes > 0; --bytes, number >>= 8) out.push_back(static_cast<char>(number));
}

void PutPageHeader(std::string& out, uint64_t id, PageKind kind, size_t count,
                   size_t further_pages) {
  PutNumber(out, id, 8);
  PutNumber(out, kind, 2);
  PutNumber(out, count, 2);
  PutNumber(out, further_pages, 4);
}

std::string BucketHeader(uint64_t root) {
  std::string header;
  PutNumber(header, root, 8);
  PutNumber(header, 0, 8);
  return header;
}

}  // namespace

void Writer::Add(std::string_view key, std::string_view value) {
  Push(0, {std::string(key), std::string(value)});
}

void Writer::EndBucket(std::string name) {
  buckets_.push_back({std::move(name), BucketHeader(EndTree()), kIsBucket});
}

void Writer::Push(size_t level, Element element) {
  if (level == levels_.size()) levels_.emplace_back();
  // A branch must have two children, so the last one must not be left with fewer.
  const size_t kept = level == 0 ? 0 : 1;
  if (levels_[level].size_bytes >= kNodeBytes && levels_[level].elements.size() >= 3 * kept)
    Emit(level, kept);
  levels_[level].size_bytes += kElementBytes + element.key.size() + element.value.size();
  levels_[level].elements.push_back(std::move(element));
}

void Writer::Emit(size_t level, size_t kept) {
  std::vector<Element> elements = std::exchange(levels_[level], {}).elements;
  for (size_t i = elements.size() - kept; i < elements.size(); ++i)
    Push(level, std::move(elements[i]));
  elements.resize(elements.size() - kept);

  std::string table;
  size_t offset = elements.size() * kElementBytes;
  for (const Element& element : elements) {
    if (level == 0) PutNumber(table, element.number, 4);
    PutNumber(table, offset - table.size() / kElementBytes * kElementBytes, 4);
    PutNumber(table, element.key.size(), 4);
    level == 0 ? PutNumber(table, element.value.size(), 4) : PutNumber(table, element.number, 8);
    offset += element.key.size() + element.value.size();
  }
  const size_t page_count = (kPageHeaderBytes + offset + kPageBytes - 1) / kPageBytes;
  const size_t end = pages_.size() + page_count * kPageBytes;
  const uint64_t id = std::exchange(next_page_, next_page_ + page_count);
  PutPageHeader(pages_, id, level == 0 ? kLeaf : kBranch, elements.size(), page_count - 1);
  pages_ += table;
  for (const Element& element : elements) pages_.append(element.key).append(element.value);
  pages_.resize(end);
  Push(level + 1, {elements.empty() ? "" : std::move(elements.front().key), "", id});
}

uint64_t Writer::EndTree() {
  size_t level = 0;
  do {
    Emit(level++, 0);
  } while (level + 1 < levels_.size() || levels_[level].elements.size() > 1);
  return std::exchange(levels_, std::vector<Level>(1))[level].elements.front().number;
}

std::string Writer::Finish() {
  for (Element& bucket : buckets_) Push(0, std::move(bucket));
  const uint64_t root = EndTree();
  std::string front;
  for (uint64_t id = 0; id < kFreeListPage; ++id) {
    std::string meta;
    for (const uint64_t number :
         {uint64_t{kMagic}, uint64_t{kVersion}, uint64_t{kPageBytes}, uint64_t{0}}) {
      PutNumber(meta, number, 4);
    }
    meta += BucketHeader(root);
    for (const uint64_t number : {kFreeListPage, next_page_, /*transaction=*/id})
      PutNumber(meta, number, 8);
    PutNumber(meta, Checksum(meta), 8);
    PutPageHeader(front, id, kMeta, 0, 0);
    front.append(meta).resize((id + 1) * kPageBytes);
  }
  PutPageHeader(front, kFreeListPage, kFreeList, 0, 0);
  front.resize((kFreeListPage + 1) * kPageBytes);
  return front;
}

}  // namespace skiff::bolt
