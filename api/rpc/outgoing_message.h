#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace skiff {

// A serialised message for a stream. It may borrow large pieces, so that a value that goes to ten
// thousand watchers is in memory once.
struct Outgoing {
  struct Loan {
    size_t offset;  // Where in `own` it belongs.
    std::string_view bytes;
    std::shared_ptr<const void> lender;
  };

  Outgoing(std::string bytes = {}) : own(std::move(bytes)) {}

  void Borrow(std::string_view bytes, std::shared_ptr<const void> lender) {
    loans.push_back({own.size(), bytes, std::move(lender)});
    borrowed_bytes += std::ssize(bytes);
  }

  int64_t size_bytes() const { return std::ssize(own) + borrowed_bytes; }

  // Its own bytes, and its share of the rest.
  int64_t memory_bytes() const {
    int64_t bytes = std::ssize(own);
    for (const Loan& loan : loans) bytes += std::ssize(loan.bytes) / loan.lender.use_count();
    return bytes;
  }

  // Calls `visit` with each piece in turn.
  template <typename Visit>
  void ForEachPiece(Visit visit) const {
    size_t done = 0;
    for (const Loan& loan : loans) {
      visit(std::string_view(own).substr(done, loan.offset - done));
      visit(loan.bytes);
      done = loan.offset;
    }
    visit(std::string_view(own).substr(done));
  }

  std::string Flatten() && {
    if (loans.empty()) return std::move(own);
    std::string whole;
    ForEachPiece([&](std::string_view piece) { whole += piece; });
    return whole;
  }

  std::string own;
  std::vector<Loan> loans;
  int64_t borrowed_bytes = 0;
};

}  // namespace skiff
