#pragma once

// Puts what is wrong with a schedule into words.

#include <span>

#include "analysis/ranks/simulation.h"

namespace streamsan {

// An operation that cannot end, and why.
struct Link {
  const Schedule::Channel* channel = nullptr;
  std::uint64_t sequence = 0;
  Simulation::Obstacle obstacle;
};

// The ranks' calls for one operation differ.
Finding diagnose_disagreement(const Schedule::Channel& channel, std::uint64_t sequence);
// The ranks that the simulation finds an obstacle for never make the channel's next call.
Finding diagnose_skip(const Schedule::Channel& channel, const Simulation& simulation);
// Each link waits for the next, and the last for the first.
Finding diagnose_cycle(std::span<const Link> cycle, const Simulation& simulation, bool is_certain);
// A rank waits for the first collective of a process group, which no other rank ever calls.
Finding diagnose_lone_start(const Schedule::Host& host, const WaitBegan& wait);
// For a run that ended with the operation incomplete, through no fault that could be proven.
std::string describe_unfinished(const Schedule::Channel& channel, std::uint64_t sequence);

}  // namespace streamsan
