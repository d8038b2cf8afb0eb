#pragma once

#include <string>
#include <string_view>

#include "report/report.h"

namespace streamsan {

// With its quotes. Bytes that are not UTF-8 are replaced.
std::string json_string(std::string_view text);

// One line of the JSON that docs/findings.md describes.
std::string to_json(const Report& report);
// The same for a file: indented, in ASCII, and with a last newline.
std::string to_indented_json(const Report& report);
// Throws Error on anything that to_json, of this or an earlier release, could not have written.
Report report_from_json(std::string_view text);

}  // namespace streamsan
