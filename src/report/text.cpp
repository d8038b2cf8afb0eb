#include "report/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdlib>

#include "core/sync_causes.h"
#include "core/text.h"

namespace streamsan {
namespace {

constexpr std::string_view kRed = "1;31";
constexpr std::string_view kYellow = "1;33";
constexpr std::string_view kGreen = "32";
constexpr std::string_view kBold = "1";
constexpr std::string_view kFaint = "2";
constexpr std::size_t kCallersShown = 3;

// All text passes through here, so none of the user's can act on the terminal.
struct Painter {
  bool colour;

  std::string operator()(std::string_view text, std::string_view style = {}) const {
    if (!colour || style.empty()) return printable(text);
    return fmt::format("\x1b[{}m{}\x1b[0m", style, printable(text));
  }

  [[nodiscard]] std::string row(std::string_view label, std::string_view painted) const {
    return fmt::format("  {:<6} {}\n", printable(label), painted);
  }

  [[nodiscard]] std::string title(const Finding& finding) const {
    const Category category = category_of(finding);
    return (*this)(category == Category::possible ? "possible race" : name_of(category),
                   category == Category::race ? kRed : kYellow);
  }
};

std::string site_with_source(const Stack& stack, const Painter& paint) {
  const std::string source = stack.empty() ? "" : site_of(stack)->source;
  return paint(short_location(stack), kBold) + (source.empty() ? "" : "  " + paint(source));
}

std::string times(const Finding& finding) {
  return finding.count > 1 ? fmt::format(" ({} times)", finding.count) : "";
}

std::string callers(const Stack& stack) {
  std::vector<std::string> locations;
  for (const Frame& frame : stack) {
    if (&frame <= site_of(stack) || frame.internal) continue;
    if (locations.size() == kCallersShown) {
      locations.emplace_back("...");
      break;
    }
    locations.push_back(short_location(frame));
  }
  return fmt::format("{}", fmt::join(locations, " < "));
}

std::string format_party(const Party& party, const Painter& paint) {
  std::string text = paint.row(party.action, site_with_source(party.stack, paint));
  std::string detail = (party.op.empty() ? "on " : party.op + " on ") + party.stream.phrase;
  if (const std::string chain = callers(party.stack); !chain.empty()) {
    detail += ", called from " + chain;
  }
  text += paint.row("", paint(detail, kFaint));
  if (!party.origin_stack.empty()) {
    text +=
        paint.row("", paint("stems from ", kFaint) + site_with_source(party.origin_stack, paint));
  }
  return text;
}

std::string describe(const Memory& memory) {
  std::string text = memory.description;
  if (!memory.allocated_at.empty()) {
    text += fmt::format(", allocated at {} on {}", short_location(memory.allocated_at),
                        memory.allocated_on.phrase);
  }
  if (!memory.freed_at.empty()) text += ", freed at " + short_location(memory.freed_at);
  return text;
}

std::string sides(const std::vector<Party>& parties) {
  std::vector<std::string> texts;
  for (const Party& party : parties)
    texts.push_back(fmt::format("{} at {}", party.action, short_location(party.stack)));
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::string related_races(const Finding& finding, std::string_view indentation,
                          const Painter& paint) {
  constexpr std::size_t kShown = 5;
  std::string text;
  for (const RelatedRace& race :
       std::span(finding.related).first(std::min(kShown, finding.related.size()))) {
    text += fmt::format("{}the same {} ends: {}\n", indentation, name_of(race.ended_by),
                        paint(sides(race.parties)));
  }
  if (finding.related.size() > kShown)
    text += fmt::format("{}and {} more\n", indentation, finding.related.size() - kShown);
  return text;
}

std::string duration(std::uint64_t nanoseconds) {
  const double milliseconds = static_cast<double>(nanoseconds) / 1e6;
  return milliseconds < 1e3 ? fmt::format("{:.2f} ms", milliseconds)
                            : fmt::format("{:.2f} s", milliseconds / 1e3);
}

std::string format_sync(const Finding& sync, std::size_t rank_by_count, const Painter& paint) {
  const Party& caller = sync.parties.at(0);
  const auto detail = [](const std::string& painted) {
    return fmt::format("{:35}{}\n", "", painted);
  };
  std::string text = fmt::format(
      "  {:>10} {:>6} {:>5} {:<8} {}\n",
      sync.blocked_nanoseconds > 0 ? duration(sync.blocked_nanoseconds) : "-", sync.count,
      fmt::format("#{}", rank_by_count), sync.cause == kExplicitSync ? "explicit" : "hidden",
      site_with_source(caller.stack, paint));
  text += detail(paint(caller.op + ": " + sync.message, kFaint));
  if (!caller.origin_stack.empty()) {
    text += detail(paint("stems from ", kFaint) + site_with_source(caller.origin_stack, paint));
  }
  text += detail(paint(sync.fix, kGreen));
  return sync.note.empty() ? text : text + detail(paint(sync.note, kYellow));
}

std::string sync_ranking(const Report& report, const Painter& paint) {
  std::vector<const Finding*> syncs;
  std::uint64_t count = 0;
  std::uint64_t hidden = 0;
  std::uint64_t nanoseconds = 0;
  for (const Finding& finding : report.findings) {
    if (finding.kind != Kind::sync) continue;
    syncs.push_back(&finding);
    count += finding.count;
    hidden += finding.cause == kExplicitSync ? 0 : finding.count;
    nanoseconds += finding.blocked_nanoseconds;
  }
  if (syncs.empty()) return fmt::format("streamsan: {}\n", paint("no syncs", kBold));
  const std::string total =
      fmt::format("{}, {} hidden{}", counted(count, "sync"), hidden,
                  nanoseconds > 0 ? ", blocked the host for " + duration(nanoseconds)
                                  : " (the virtual GPU has no times)");
  std::string text =
      fmt::format("streamsan: {}\n     blocked  count  rank kind     line\n", paint(total, kBold));
  for (const Finding* sync : syncs) {
    const auto more =
        std::ranges::count_if(syncs, [&](auto* other) { return other->count > sync->count; });
    text += format_sync(*sync, more + 1, paint);
  }
  return text;
}

bool is_set_in_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0';
}

}  // namespace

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
                                 times(finding));
  for (const Party& party : finding.parties) text += format_party(party, paint);
  if (finding.memory) text += paint.row("memory", paint(describe(*finding.memory)));
  if (!finding.note.empty()) text += paint.row("cause", paint(finding.note));
  std::string_view label = "fix";
  for (const std::string_view line : split_lines(finding.fix)) {
    text += paint.row(std::exchange(label, ""), paint(line, kGreen));
  }
  return text + "\n";
}

std::string format_totals(const Report& report) {
  if (report.coverage.launches == 0 && report.findings.empty())
    return "no CUDA work was seen, so nothing was checked";
  const auto count = [&](Category category) {
    return static_cast<std::uint64_t>(std::ranges::count(report.findings, category, category_of));
  };
  std::vector<std::string> parts{
      count(Category::race) == 0 ? "no races" : counted(count(Category::race), "race")};
  if (const auto possible = count(Category::possible)) {
    if (count(Category::race) == 0) parts = {"no certain races"};
    parts.push_back(counted(possible, "possible race"));
  }
  if (const auto hazards = count(Category::hazard)) parts.push_back(counted(hazards, "hazard"));
  return fmt::format("{} in {}{}", fmt::join(parts, ", "),
                     counted(report.coverage.launches, "launch", "launches"),
                     report.processes > 1 ? fmt::format(" of {} processes", report.processes) : "");
}

std::vector<std::string> format_limits(const Report& report) {
  const Coverage& coverage = report.coverage;
  std::vector<std::string> lines;
  const auto add = [&](std::uint64_t count, std::string_view what) {
    if (count > 0) lines.push_back(fmt::format("{}: {}", what, count));
  };
  add(coverage.suppressed, "findings suppressed");
  add(coverage.known_pytorch_races,
      "races left out, within PyTorch's set-up of a graph's random numbers");
  add(coverage.launches_with_unknown_accesses, "launches with unknown accesses, not checked");
  add(coverage.dropped_events, "events dropped after an internal error");
  add(coverage.merged_accesses, "old accesses merged, so that races with them are only possible");
  add(coverage.pinned_buffers_exported,
      "pinned buffers exported to NumPy, whose later use is unobserved");
  add(coverage.uncompiled_regions, "torch.compile regions that ran uncompiled");
  for (const std::string& rule : report.unused_suppressions)
    lines.push_back("unused suppression: " + rule);
  lines.insert(lines.end(), report.notes.begin(), report.notes.end());
  return lines;
}

std::string format_summary(const Report& report, bool colour) {
  const Painter paint{colour};
  std::string text;
  for (const std::string& problem : report.problems) {
    text += fmt::format("streamsan: {}: {}\n", paint("error", kRed), paint(problem));
  }
  if (report.syncs_sought && report.coverage.launches > 0) text += sync_ranking(report, paint);
  text += fmt::format("streamsan: {}\n", paint(format_totals(report), kBold));
  for (const Finding& finding : report.findings) {
    if (finding.kind == Kind::sync) continue;
    text += fmt::format("  {}: {}{}\n", paint.title(finding), paint(sides(finding.parties)),
                        times(finding));
    text += related_races(finding, "    ", paint);
  }
  for (const std::string& note : format_limits(report))
    text += fmt::format("  note: {}\n", paint(note));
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
