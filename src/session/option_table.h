#pragma once

// The rows of options.inc as data, for the code that treats all options alike.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "session/options.h"

namespace streamsan {

enum class OptionType : std::uint8_t {
  Switch,
  Number,
  Count,
  Path,
  Choice,
  Choices,
  Kinds,
  Packages
};

// The section of --help. `streamsan check` takes the flags of all but `run`.
enum class OptionGroup : std::uint8_t { run, report, verdict };

struct OptionSpec {
  std::string name;
  OptionType type = OptionType::Switch;
  std::string flag;     // none if only streamsan itself sets the option
  std::string metavar;  // none leaves it to the type
  OptionGroup group = OptionGroup::run;
  bool in_config = true;  // whether pyproject.toml may give the flag
  std::vector<std::string> choices;
  std::uint64_t least = 0;
  std::optional<std::uint64_t> most;
  std::string help;  // "{choices}" and "{default}" are filled in
};

// Calls `visit(spec, member)` for each option, where `member` points into Options.
template <class Visit>
void for_each_option(Visit&& visit) {
#define STREAMSAN_OPTION(kind, field, initial, ...) \
  visit(OptionSpec{.name = #field, .type = OptionType::kind, __VA_ARGS__}, &Options::field);
#include "session/options.inc"
#undef STREAMSAN_OPTION
}

}  // namespace streamsan
