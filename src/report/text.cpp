#include "report/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdlib>

#include "report/painter.h"

namespace streamsan {
namespace {

constexpr std::size_t kCallersShown = 3;

// Of the user's line, the user's callers. Of a library's, those up to the user's line.
std::string callers(const Stack& stack) {
  std::vector<std::string> locations;
  const Frame* site = site_of(stack);
  const Frame* own = reached_from(stack);
  for (const Frame& frame : stack) {
    if (&frame == own) break;
    if (&frame <= site || is_forwarding(frame) || is_in_standard_library(frame)) continue;
    // A comprehension has a frame of its own, on the line of its statement.
    if (const Frame& callee = *(&frame - 1); callee.line == frame.line && callee.file == frame.file)
      continue;
    if (is_own_code(*site) ? !is_own_code(frame) : frame.internal) continue;
    if (locations.size() == (is_own_code(*site) ? kCallersShown : 1)) {
      locations.emplace_back("...");
      break;
    }
    locations.push_back(short_location(frame));
  }
  return fmt::format("{}", fmt::join(locations, " < "));
}

std::string format_party(const AccessSite& party, const Painter& paint) {
  std::string text = paint.row(party.action, paint.site_with_source(party.stack));
  std::string detail = format_place(party);
  if (default_site_of(party.stack) < site_of(party.stack))
    detail += ", inside " + short_location(*default_site_of(party.stack));
  if (const std::string chain = callers(party.stack); !chain.empty()) {
    detail += ", called from " + chain;
  }
  text += paint.row("", paint(detail, kFaint));
  if (const Frame* own = reached_from(party.stack))
    text += paint.row("", paint("reached from ", kFaint) + paint.line_with_source(*own));
  if (!party.origin_stack.empty()) {
    text +=
        paint.row("", paint("stems from ", kFaint) + paint.site_with_source(party.origin_stack));
  }
  return text;
}

std::string format_streams(const std::vector<LetteredStream>& streams, const Painter& paint) {
  std::string text;
  for (const LetteredStream& stream : streams)
    text += paint.row(stream.letter, paint(format_origin(stream)));
  return text;
}

std::string describe(const Memory& memory) {
  std::string text = memory.description;
  if (!memory.allocated_at.empty()) {
    text += fmt::format(", allocated at {} on {}", short_location(memory.allocated_at),
                        memory.allocated_on.short_phrase());
  }
  if (!memory.freed_at.empty()) text += ", freed at " + short_location(memory.freed_at);
  return text;
}

std::string format_fix(std::string_view fix, const Painter& paint) {
  std::string text;
  std::string_view label = "fix";
  for (const std::string_view line : split_lines(fix))
    text += paint.row(std::exchange(label, ""), paint(line, kGreen));
  return text;
}

bool is_set_in_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0';
}

}  // namespace

std::string format_place(const AccessSite& party) {
  const std::string process = party.process.empty() ? "" : party.process + ": ";
  if (party.action == "call" || party.action == "skip") return process + party.tensor;
  return process + (party.op.empty() ? "on " : party.op + " on ") + party.stream.short_phrase();
}

std::string format_origin(const LetteredStream& stream) {
  if (stream.stack.empty()) return stream.name;
  const Frame* own = reached_from(stream.stack);
  return fmt::format("{} at {}{}", stream.is_made_there ? "made" : "first used",
                     short_location(stream.stack),
                     own != nullptr ? ", reached from " + short_location(*own) : "");
}

bool stderr_wants_colour() {
  if (is_set_in_environment("NO_COLOR")) return false;
  if (is_set_in_environment("FORCE_COLOR")) return true;
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::string format_finding(const Finding& finding, bool colour) {
  const Painter paint{colour};
  std::string text = fmt::format("{}: {}{}\n", paint.title(finding), paint(finding.message, kBold),
                                 occurrences(finding));
  for (const AccessSite& party : finding.parties) text += format_party(party, paint);
  text += format_streams(finding.streams, paint);
  if (finding.memory) text += paint.row("memory", paint(describe(*finding.memory)));
  if (!finding.note.empty()) text += paint.row("cause", paint(finding.note));
  return text + format_fix(finding.fix, paint) + "\n";
}

std::string format_finding(const MaskedRace& masked, bool colour) {
  const Painter paint{colour};
  const PreventedRace& race = *masked.race;
  const std::string message =
      fmt::format("only {} a {}race away",
                  race.other_syncs.empty() ? "a hidden sync keeps" : "hidden syncs keep",
                  race.certain ? "" : "possible ");
  std::string text = fmt::format("{}: {}{}\n", paint.title(Category::masked), paint(message, kBold),
                                 times(race.count));
  text += format_party(race.parties[0], paint) + format_party(masked.sync->parties[0], paint);
  if (!race.other_syncs.empty())
    text += paint.row("", paint(fmt::format("also at {}", fmt::join(race.other_syncs, ", "))));
  return text + format_party(race.parties[1], paint) + format_streams(race.streams, paint) +
         format_fix(race.fix, paint) + "\n";
}

std::string format_findings(const Report& report, bool colour) {
  std::string text;
  for (const Finding& finding : report.findings) {
    if (finding.kind != Kind::sync) text += format_finding(finding, colour);
  }
  if (!report.fail_on.has(Category::masked)) return text;
  for (const MaskedRace& masked : masked_races(report)) text += format_finding(masked, colour);
  return text;
}

std::string format_launch(const Launched& launch, const Symbols& symbols) {
  std::vector<std::string> read;
  std::vector<std::string> written;
  const auto is_written = [&](Address address) {
    return std::ranges::any_of(launch.accesses, [&](const Access& access) {
      return access.mode != Mode::read && access.footprint.range().begin == address;
    });
  };
  for (const Access& access : launch.accesses) {
    const Address address = access.footprint.range().begin;
    auto& list = is_written(address) ? written : read;
    const std::string text = fmt::format("{:#x}", address);
    if (std::ranges::find(list, text) == list.end()) list.push_back(text);
  }
  const NameDefined& op = symbols.name(launch.source.op);
  return fmt::format("streamsan: read [{}] write [{}] on {}: {}\n", fmt::join(read, ", "),
                     fmt::join(written, ", "), printable(symbols.label(launch.stream).phrase),
                     printable(op.schema.empty() ? op.name : op.schema));
}

}  // namespace streamsan
