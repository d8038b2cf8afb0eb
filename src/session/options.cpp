#include "session/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "session/option_table.h"

namespace streamsan {
namespace {

using OptionJson = nlohmann::json;

template <class Value>
OptionJson write_option(const Value& value) {
  return value;
}

OptionJson write_option(const FailOn& value) { return value.names(); }

// A JSON string is Unicode, so a file name that is not UTF-8 is written as a list of bytes.
OptionJson write_option(const std::string& value) {
  if (valid_utf8(value) == value) return value;
  return std::vector<std::uint8_t>(value.begin(), value.end());
}

void require_choice(const OptionSpec& spec, const std::string& value) {
  if (std::ranges::count(spec.choices, value) == 0)
    throw Error(fmt::format("'{}' is not one of {}", value, fmt::join(spec.choices, ", ")));
}

void read_option(const OptionJson& json, const OptionSpec& /*spec*/, bool& value) {
  json.get_to(value);
}

template <std::unsigned_integral Number>
void read_option(const OptionJson& json, const OptionSpec& spec, Number& value) {
  const std::uint64_t most = spec.most.value_or(std::numeric_limits<Number>::max());
  if (!json.is_number_unsigned() || json.get<std::uint64_t>() > most)
    throw Error(fmt::format("expected a whole number up to {}, not {}", most, json.dump()));
  json.get_to(value);
}

void read_option(const OptionJson& json, const OptionSpec& spec, std::string& value) {
  if (spec.type == OptionType::Path && json.is_array()) {
    const auto bytes = json.get<std::vector<std::uint8_t>>();
    value.assign(bytes.begin(), bytes.end());
    return;
  }
  json.get_to(value);
  if (spec.type == OptionType::Choice && !value.empty()) require_choice(spec, value);
}

void read_option(const OptionJson& json, const OptionSpec& spec, std::vector<std::string>& values) {
  json.get_to(values);
  if (spec.type != OptionType::Choices) return;
  for (const std::string& value : values) require_choice(spec, value);
}

void read_option(const OptionJson& json, const OptionSpec& /*spec*/, FailOn& value) {
  value = FailOn::named(json.get<std::vector<std::string>>());
}

}  // namespace

void Options::apply_implications() {
  if (virtual_gpu && virtual_devices == 0) virtual_devices = 1;
  if (virtual_devices > 0) exact = false;  // which measures anyway
  if (!guards) guard_host = false;
  if (syncs == "report" || fail_on.has(Category::sync) || !html_file.empty()) report_syncs = true;
  if (syncs == "warn") sync_mode = 1;
  if (syncs == "error") sync_mode = 2;
  if (!timeline_file.empty() || !html_file.empty()) timeline = true;
  if (nvtx_shapes || !nvtx_scopes.empty()) nvtx = true;
}

Suppressions Options::load_suppressions() const {
  Suppressions loaded = suppressions.empty() ? Suppressions{} : Suppressions::load(suppressions);
  for (const std::string& package : accept_races_in) loaded.accept_package(package);
  return loaded;
}

std::string Options::to_json() const {
  const Options defaults;
  OptionJson json = OptionJson::object();
  for_each_option([&](const OptionSpec& spec, auto member) {
    if (this->*member != defaults.*member) json[spec.name] = write_option(this->*member);
  });
  return json.dump(-1, ' ', /*ensure_ascii=*/true);
}

Options Options::parse(std::string_view json) try {
  auto unread = OptionJson::parse(json).get<OptionJson::object_t>();
  Options options;
  for_each_option([&](const OptionSpec& spec, auto member) {
    const auto entry = unread.extract(spec.name);
    try {
      if (entry) read_option(entry.mapped(), spec, options.*member);
    } catch (const std::exception& error) {
      throw Error(fmt::format("bad options: {}: {}", spec.name, error.what()));
    }
  });
  if (!unread.empty())
    throw Error(fmt::format("bad options: there is no option '{}'", unread.begin()->first));
  return options;
} catch (const OptionJson::exception& error) {
  throw Error(fmt::format("bad options: {}", error.what()));
}

}  // namespace streamsan
