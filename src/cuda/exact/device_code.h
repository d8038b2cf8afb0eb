#pragma once

#include <string>

namespace streamsan::cuda {

// Machine code for one architecture, such as 90. NVRTC compiles it at run time, so that streamsan
// builds without a toolkit and serves newer GPUs too.
struct LoggingCode {
  std::string patches;
  std::string collector;
};

// Throws Error.
LoggingCode compile_logging_code(const std::string& nvrtc_path, int architecture);

}  // namespace streamsan::cuda
