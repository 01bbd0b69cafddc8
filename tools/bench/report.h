#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "measure.h"

namespace skiff::bench {

enum class Side { kSkiff, kEtcd };

// Gathers figures, and meanwhile draws a progress bar if standard error is a terminal.
class Report {
 public:
  explicit Report(int steps) : steps_(steps) {}

  void Begin(const std::string& step);
  void Add(const std::string& row, Side side, const Figure& figure);
  bool empty() const { return rows_.empty(); }

  // A Markdown table, on standard output.
  void Print() const;
  // The ratios, as SVG.
  void Draw(const std::filesystem::path& file) const;

 private:
  struct Row {
    // How many times better Skiff did.
    std::optional<double> Ratio() const;

    std::string name;
    std::optional<Figure> sides[2]{};
  };

  const int steps_;
  int step_ = 0;
  std::vector<Row> rows_;
};

}  // namespace skiff::bench
