#include "rounds.h"

namespace skiff::bench {
namespace {

Figures TakeTurn(const Competitor& side, Time::duration length) {
  side.process->Resume();
  Figures figures = side.round(length);
  side.process->Suspend();
  return figures;
}

// `cpu_seconds` is all that a side used, in its rounds and outside them. If that is a tenth more
// than the rounds saw, each round is taken to have cost a tenth more, in time as well as in CPU.
void ChargeBackgroundWork(double cpu_seconds, std::vector<Figures>& rounds) {
  double seen = 0;
  for (const Figures& round : rounds) {
    for (const Figure& figure : round) seen += figure.cpu_seconds;
  }
  if (seen == 0) return;  // The rows are not of operations.
  const double factor = cpu_seconds / seen;
  for (Figures& round : rounds) {
    for (Figure& figure : round) {
      figure.cpu_seconds *= factor;
      if (figure.unit == Unit::kPerSecond) figure.value /= factor;
      if (figure.unit == Unit::kCpuMicroseconds) figure.value *= factor;
    }
  }
}

}  // namespace

std::vector<std::vector<Series>> Alternate(const std::vector<Competitor>& sides,
                                           const Schedule& schedule) {
  const size_t count = sides.size();
  for (const Competitor& side : sides) side.process->Suspend();
  std::vector<double> cpu_at_start(count);
  for (size_t side = 0; side < count; ++side) {
    if (schedule.warms_up) TakeTurn(sides[side], schedule.length / 4);
    cpu_at_start[side] = CpuSeconds(sides[side].process->pid());
  }

  std::vector<std::vector<Figures>> rounds(count);
  for (int round = 0; round < schedule.rounds; ++round) {
    for (size_t turn = 0; turn < count; ++turn) {
      const size_t side = (round + turn) % count;
      rounds[side].push_back(TakeTurn(sides[side], schedule.length));
    }
  }

  std::vector<std::vector<Series>> rows(rounds[0][0].size(), std::vector<Series>(count));
  for (size_t side = 0; side < count; ++side) {
    const Process& process = *sides[side].process;
    process.Resume();
    Settle(process.pid());
    ChargeBackgroundWork(CpuSeconds(process.pid()) - cpu_at_start[side], rounds[side]);
    for (const Figures& round : rounds[side]) {
      for (size_t row = 0; row < rows.size(); ++row) rows[row][side].push_back(round[row]);
    }
  }
  return rows;
}

}  // namespace skiff::bench
