#include "capture/probe.h"

#include <atomic>

namespace streamsan {
namespace {

std::atomic<Probe*> the_probe{nullptr};

}  // namespace

void set_probe(Probe* probe) { the_probe = probe; }

Probe* current_probe() { return the_probe; }

}  // namespace streamsan
