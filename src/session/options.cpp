#include "session/options.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace streamsan {

Options Options::parse(std::string_view text) try {
  const auto json = nlohmann::json::parse(text);
  Options options;
  const auto read = [&](const char* name, auto& field) { field = json.value(name, field); };
  read("run_directory", options.run_directory);
  read("record", options.record);
  read("suppressions", options.suppressions);
  read("cupti_path", options.cupti_path);
  read("halt_on_error", options.halt_on_error);
  read("log_accesses", options.log_accesses);
  read("print_findings", options.print_findings);
  read("guard_host", options.guard_host);
  read("guards", options.guards);
  read("report_syncs", options.report_syncs);
  read("allow_explicit_syncs", options.allow_explicit_syncs);
  read("sync_mode", options.sync_mode);
  read("timeline", options.timeline);
  read("virtual_devices", options.virtual_devices);
  if (json.contains("fail_on")) {
    options.fail_on.clear();
    for (const std::string name : json["fail_on"]) {
      const auto category = category_named(name);
      if (!category) throw Error("unknown kind of finding: " + name);
      options.fail_on.push_back(*category);
    }
  }
  return options;
} catch (const nlohmann::json::exception& error) {
  throw Error(std::string("bad options: ") + error.what());
}

}  // namespace streamsan
