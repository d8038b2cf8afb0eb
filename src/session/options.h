#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/findings/suppressions.h"
#include "report/fail_on.h"

namespace streamsan {

// `streamsan run` passes the options to every process of the program in this variable, as JSON.
inline constexpr const char* kOptionsVariable = "STREAMSAN_OPTIONS";

// What each type of the table is stored as.
namespace option_types {
using Switch = bool;
using Number = unsigned;
using Count = std::uint64_t;
using Path = std::string;    // empty for none
using Choice = std::string;  // empty for none
using Choices = std::vector<std::string>;
using Packages = std::vector<std::string>;
using Kinds = FailOn;
}  // namespace option_types

// Its fields are the rows of options.inc.
struct Options {
#define STREAMSAN_OPTION(type, name, initial, ...) option_types::type name = initial;
#include "session/options.inc"
#undef STREAMSAN_OPTION

  // Sets the options that follow from others, as `timeline` does from --html.
  void apply_implications();

  // An object of the options that differ from their defaults.
  [[nodiscard]] std::string to_json() const;
  // Throws Error for an unknown key, or for a value that its option cannot take.
  static Options parse(std::string_view json);

  // Throws Error.
  [[nodiscard]] Suppressions load_suppressions() const;

  bool operator==(const Options&) const = default;
};

}  // namespace streamsan
