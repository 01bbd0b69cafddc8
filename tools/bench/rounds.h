// Measures two servers on a machine whose speed drifts.
//
// The sides take short turns, so both meet the same machine, and they swap which goes first. The
// side that rests is suspended. Its background work, such as merging files or collecting garbage,
// then cannot slow the other side, and cannot be done for free either: it waits for the side's own
// next round. What is left after the last round is run to its end, and spread over all the rounds.
#pragma once

#include <functional>
#include <vector>

#include "measure.h"
#include "process.h"

namespace skiff::bench {

// A figure for each of the rows that one workload gives.
using Figures = std::vector<Figure>;
// Runs a workload on one side, for about that long. It must leave no call under way, and no lease
// about to expire, since the server is suspended next.
using Round = std::function<Figures(Time::duration length)>;
// One side's figures for one row, round by round.
using Series = std::vector<Figure>;

struct Competitor {
  Process* process = nullptr;
  Round round;
};

struct Schedule {
  int rounds;
  Time::duration length;
  bool warms_up;  // Whether a short round comes first, which does not count.
};

// The processes must be idle at the call, and are idle on return. The result is indexed by row, and
// then by side.
std::vector<std::vector<Series>> Alternate(const std::vector<Competitor>& sides,
                                           const Schedule& schedule);

}  // namespace skiff::bench
