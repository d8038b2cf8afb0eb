#pragma once

#include "capture/handles.h"
#include "capture/tables/memory_map.h"

namespace streamsan {

// Asks the driver about things that are older than the observation. Call it with no lock held,
// because the driver may hold a lock of its own while it waits for ours.
class Probe {
 public:
  struct StreamFacts {
    DeviceIndex device = 0;
    StreamKind kind = StreamKind::non_blocking;
  };

  virtual ~Probe() = default;
  virtual StreamFacts stream(StreamHandle stream) = 0;
  virtual Mapping memory(Address address) = 0;
  // Has the driver report what it holds back, before the session ends.
  virtual void flush() {}
  // Waits, for a bounded time, for what only the device can tell of the work so far.
  virtual void catch_up() {}
};

// The probe must outlive every thread.
void set_probe(Probe* probe);
// Null without a real driver.
Probe* current_probe();

}  // namespace streamsan
