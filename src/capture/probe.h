#pragma once

#include "capture/handles.h"
#include "capture/memory_map.h"

namespace streamsan {

// Asks the driver about things that are older than the observation. Called without the recorder's
// lock, because the driver may hold a lock of its own while it waits for ours.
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
};

}  // namespace streamsan
