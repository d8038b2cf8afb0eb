#pragma once

// An item of a queue hands off only what came before its own put. A loader that runs ahead has
// synced many times since, and the consumer may not rely on that.

#include "events/ids.h"

namespace streamsan::python {

void item_put(HandOffId queue, const void* item);
// For an item whose put was not seen, this acquires the whole queue.
void item_taken(HandOffId queue, const void* item);
// With the items that it still has.
void queue_destroyed(HandOffId queue);

}  // namespace streamsan::python
