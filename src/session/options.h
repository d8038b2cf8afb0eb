#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/findings/suppressions.h"

namespace streamsan {

// `streamsan run` passes the options to every process of the program in this variable, as JSON.
inline constexpr const char* kOptionsVariable = "STREAMSAN_OPTIONS";

struct Options {
  std::string run_directory;  // where each process leaves its journal for the launcher
  std::string record;
  std::string suppressions;
  std::string cupti_path;
  std::vector<Category> fail_on{Category::race};
  bool halt_on_error = false;
  bool log_accesses = false;
  bool print_findings = true;
  bool guard_host = false;
  bool guards = true;
  bool report_syncs = false;
  bool allow_explicit_syncs = false;
  unsigned sync_mode = 0;  // of the process
  bool timeline = false;   // record ops and times too, in the run's directory if nowhere else
  unsigned virtual_devices = 0;

  [[nodiscard]] bool fails_on(Category category) const {
    return std::ranges::count(fail_on, category) > 0;
  }

  // Both throw Error.
  static Options parse(std::string_view json);
  [[nodiscard]] Suppressions load_suppressions() const {
    return suppressions.empty() ? Suppressions{} : Suppressions::load(suppressions);
  }
};

}  // namespace streamsan
