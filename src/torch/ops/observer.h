#pragma once

namespace streamsan::pytorch {

// Starts and stops watching ops on every thread. Both are safe to repeat.
void start_observing();
void stop_observing();

}  // namespace streamsan::pytorch
