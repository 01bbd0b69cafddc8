#pragma once

#include <string>
#include <string_view>

namespace skiff::bench {

// Reads a run of the loaded keys as Kubernetes does: in pages, all at the first page's revision.
class Pager {
 public:
  Pager(int64_t first, int64_t count);

  // The request for the next page.
  std::string Request() const;
  // Checks the reply to that request, and moves on.
  void Accept(std::string_view page);

  bool is_done() const { return next_ == end_; }
  // Zero until the first page has come.
  int64_t revision() const { return revision_; }

 private:
  int64_t next_;
  int64_t end_;
  std::string from_;
  int64_t revision_ = 0;
};

}  // namespace skiff::bench
