#pragma once

#include <string>
#include <vector>

namespace streamsan::cuda {

// Subscribes to the driver's calls, unless that is done or the interposer sees them. `cupti_path`
// is where to load CUPTI from if the process has no copy yet. Throws Error with the cause.
void start_observing(const std::string& cupti_path);
void stop_observing();
// Keeps the few calls that can block observed from now on, whatever else starts and stops.
void observe_blocking_calls(const std::string& cupti_path);

struct DriverFacts {
  int version = 0;  // 13000 for CUDA 13.0
  std::vector<std::string> devices;
};
// Initialises the driver. Throws Error if there is none, or no device.
DriverFacts examine_driver();

}  // namespace streamsan::cuda
