#include "report.h"

#include <absl/strings/str_format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>

namespace skiff::bench {
namespace {

// Three significant digits.
std::string Number(double value) {
  if (value >= 1e6) return Number(value / 1e6) + "M";
  if (value >= 1e4) return Number(value / 1e3) + "k";
  return absl::StrFormat("%.*f", value >= 100 ? 0 : value >= 10 ? 1 : value >= 0.1 ? 2 : 3, value);
}

std::string Pair(const std::optional<Figure> (&sides)[2], double Figure::* part) {
  std::string text;
  for (const std::optional<Figure>& side : sides) {
    if (side && (*side).*part > 0) text += (text.empty() ? "" : " / ") + Number((*side).*part);
  }
  return text;
}

}  // namespace

std::optional<double> Report::Row::Ratio() const {
  const auto& [skiff, etcd] = sides;
  if (!skiff || !etcd) return std::nullopt;
  return skiff->is_rate() ? skiff->value / etcd->value : etcd->value / skiff->value;
}

void Report::Begin(const std::string& step) {
  constexpr int kWidth = 30;
  const int done = std::min(kWidth * step_++ / std::max(steps_, 1), kWidth);
  if (isatty(STDERR_FILENO) == 0) return;
  absl::FPrintF(stderr, "\r[%s%s] %s\x1b[K", std::string(done, '#'),
                std::string(kWidth - done, ' '), step);
}

void Report::Add(const std::string& row, Side side, const Figure& figure) {
  auto found = std::ranges::find(rows_, row, &Row::name);
  if (found == rows_.end()) found = rows_.insert(found, {row});
  found->sides[static_cast<int>(side)] = figure;
}

void Report::Print() const {
  if (isatty(STDERR_FILENO) == 1) absl::FPrintF(stderr, "\r\x1b[K");
  absl::PrintF(
      "| Work | Skiff | etcd | Ratio | p50, ms | p99, ms | CPU, µs each "
      "|\n|---|--:|--:|--:|--:|--:|--:|\n");
  for (const Row& row : rows_) {
    const auto whole = [](const std::optional<Figure>& side) {
      return side ? Number(side->value) + (side->is_rate() ? "" : " ") + side->unit : "";
    };
    absl::PrintF("| %s | %s | %s | %s | %s | %s | %s |\n", row.name, whole(row.sides[0]),
                 whole(row.sides[1]), row.Ratio() ? Number(*row.Ratio()) + "x" : "",
                 Pair(row.sides, &Figure::p50_ms), Pair(row.sides, &Figure::p99_ms),
                 Pair(row.sides, &Figure::cpu_us));
  }
}

void Report::Draw(const std::filesystem::path& file) const {
  constexpr double kParity = 340;
  const auto x = [](double ratio) { return kParity + 40 * std::log2(std::min(ratio, 1000.0)); };
  std::string bars;
  int y = 50;
  for (const Row& row : rows_) {
    const std::optional<double> ratio = row.Ratio();
    if (!ratio) continue;
    absl::StrAppendFormat(
        &bars,
        R"(<text x="10" y="%d">%s</text><rect x="%.0f" y="%d" width="%.0f" height="14" fill="%s"/>)"
        R"(<text x="%.0f" y="%d">%sx</text>)"
        "\n",
        y + 12, row.name, std::min(kParity, x(*ratio)), y, std::abs(x(*ratio) - kParity),
        *ratio >= 1 ? "#2a7ab0" : "#c0504d", std::max(kParity, x(*ratio)) + 5, y + 12,
        Number(*ratio));
    y += 22;
  }
  std::ofstream svg(file);
  svg << absl::StrFormat(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="800" height="%d" font-family="sans-serif" font-size="13">)"
      R"(<rect width="100%%" height="100%%" fill="white"/>)"
      R"(<text x="10" y="20" font-weight="bold">How many times better Skiff does than etcd (log scale)</text>)"
      "\n",
      y + 10);
  for (const int ratio : {1, 2, 4, 10, 100}) {
    svg << absl::StrFormat(
        R"(<path d="M%.0f 45V%d" stroke="#ccc"/><text x="%.0f" y="40" text-anchor="middle">%dx</text>)"
        "\n",
        x(ratio), y, x(ratio), ratio);
  }
  Require((svg << bars << "</svg>\n").flush().good(), file.string() + " can be written");
}

}  // namespace skiff::bench
