#include <fmt/ranges.h>

#include <set>
#include <span>

#include "analysis/findings/sync_causes.h"
#include "report/painter.h"
#include "report/text.h"

namespace streamsan {
namespace {

constexpr std::size_t kMaskedShown = 3;
constexpr std::size_t kUncheckedShown = 5;

std::string sides(const std::vector<AccessSite>& parties) {
  std::vector<std::string> texts;
  for (const AccessSite& party : parties)
    texts.push_back(fmt::format("{}{} at {}", party.action,
                                party.process.empty() ? "" : " by " + party.process,
                                short_location(party.stack)));
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::string related_races(const Finding& finding, const Painter& paint) {
  constexpr std::size_t kShown = 5;
  const std::size_t races = std::ranges::count(finding.related, finding.kind, &RelatedRace::kind);
  const std::size_t shown = std::min(kShown, races);
  std::string text;
  for (const RelatedRace& race : std::span(finding.related).first(shown)) {
    text += fmt::format("    the same {} ends: {}\n",
                        finding.remedies.empty() ? "fix" : name_of(race.ended_by),
                        paint(sides(race.parties)));
  }
  if (races > shown) text += fmt::format("    and {} more\n", races - shown);
  if (const std::size_t hazards = finding.related.size() - races)
    text += fmt::format("    {} the same cause\n", counted(hazards, "hazard has", "hazards have"));
  return text;
}

std::string outcome_of_replay(const Fix& fix, const Painter& paint) {
  if (fix.replay == Fix::Replay::ends_race) return paint("the race is gone", kGreen);
  if (fix.replay == Fix::Replay::race_remains)
    return paint("a race remains, so that fix is not enough", kYellow);
  return "no verdict, since the earlier line uses several streams";
}

// What was learnt after the finding was printed.
std::string news_of_fixes(const Finding& finding, const Painter& paint) {
  const bool has_other_tensors = std::ranges::any_of(finding.fixes, &Fix::is_for_other_tensor);
  std::string additions;
  std::string replays;
  for (const Fix& fix : finding.fixes) {
    if (is_addition(fix)) {
      const char* lead = fix.is_for_other_tensor ? "record_stream is also needed " : "";
      additions += fmt::format("    {}\n", paint(lead + fix.text, kGreen));
      for (const std::string_view line : split_lines(fix.code))
        additions += fmt::format("        {}\n", paint(line, kGreen));
    } else if (fix.replay != Fix::Replay::not_tried && fix.anchor) {
      Frame place = fix.anchor->frame;
      if (fix.insertion) place.line = fix.insertion->line - (fix.anchor->is_after ? 1 : 0);
      const std::string what =
          has_other_tensors && fix.action == Fix::Action::record_stream
              ? "each record_stream"
              : fmt::format("the {} {} {}", kFixActionNames.at(number(fix.action)),
                            fix.anchor->is_after ? "after" : "before", short_location(place));
      replays +=
          fmt::format("    replayed with {}: {}\n", paint(what), outcome_of_replay(fix, paint));
    }
  }
  return additions + replays;
}

std::string duration(std::uint64_t nanoseconds) {
  const double milliseconds = static_cast<double>(nanoseconds) / 1e6;
  return milliseconds < 1e3 ? fmt::format("{:.2f} ms", milliseconds)
                            : fmt::format("{:.2f} s", milliseconds / 1e3);
}

std::string format_sync(const Finding& sync, std::size_t rank_by_count, const Painter& paint) {
  const AccessSite& caller = sync.parties.at(0);
  const auto detail = [](const std::string& painted) {
    return fmt::format("{:35}{}\n", "", painted);
  };
  std::string text = fmt::format(
      "  {:>10} {:>6} {:>5} {:<8} {}\n",
      sync.blocked_nanoseconds > 0 ? duration(sync.blocked_nanoseconds) : "-", sync.count,
      fmt::format("#{}", rank_by_count), sync.cause == kExplicitSync ? "explicit" : "hidden",
      paint.site_with_source(caller.stack));
  text += detail(paint(caller.op + ": " + sync.message, kFaint));
  if (!caller.origin_stack.empty()) {
    text += detail(paint("stems from ", kFaint) + paint.site_with_source(caller.origin_stack));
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
  std::vector<std::uint64_t> counts;
  for (const Finding* sync : syncs) counts.push_back(sync->count);
  std::ranges::sort(counts);
  for (const Finding* sync : syncs) {
    const auto more = counts.end() - std::ranges::upper_bound(counts, sync->count);
    text += format_sync(*sync, more + 1, paint);
  }
  return text;
}

// A blocking copy that orders its own data is as its author meant, so it gets little room.
std::size_t count_telling(const Report& report, const std::vector<MaskedRace>& races) {
  return report.fail_on.has(Category::masked)
             ? races.size()
             : std::ranges::count(races, false, &MaskedRace::by_own_copy);
}

std::string own_copies(std::span<const MaskedRace> races) {
  std::set<std::string> known;
  std::vector<std::string> lines;
  for (const MaskedRace& masked : races) {
    std::string line = short_location(masked.sync->parties[0].stack);
    if (known.insert(line).second && lines.size() < kMaskedShown) lines.push_back(std::move(line));
  }
  const std::size_t more = known.size() - lines.size();
  return fmt::format(
      "later work counts on the blocking {} at {}{}: non_blocking=True would need a wait",
      known.size() == 1 ? "copy" : "copies", fmt::join(lines, ", "),
      more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string masked_lines(const Report& report, const Painter& paint) {
  const std::vector<MaskedRace> races = masked_races(report);
  const std::size_t telling = count_telling(report, races);
  const std::size_t shown =
      report.fail_on.has(Category::masked) ? telling : std::min(telling, kMaskedShown);
  const std::string title = paint.title(Category::masked);
  std::string text;
  for (const MaskedRace& masked : std::span(races).first(shown))
    text += fmt::format("  {}: {}{}\n", title, paint(format_masking(masked)),
                        times(masked.race->count));
  if (shown < telling)
    text +=
        fmt::format("  {}: and {} more, which --fail-on masked shows\n", title, telling - shown);
  if (telling < races.size())
    text += fmt::format("  {}: {}\n", title, paint(own_copies(std::span(races).subspan(telling))));
  return text;
}

std::string unchecked_lines(const Report& report, const Painter& paint) {
  std::vector<const Unchecked*> entries;
  for (const Unchecked& entry : report.unchecked) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater(), &Unchecked::count);
  const std::size_t shown = std::min(entries.size(), kUncheckedShown);
  const std::string title = paint.title(Category::unchecked);
  std::string text;
  for (const Unchecked* entry : std::span(entries).first(shown)) {
    text += fmt::format("  {}: {}{}\n", title, paint(entry->what), times(entry->count));
    if (!entry->stack.empty())
      text += fmt::format("    at {}\n", paint.site_with_source(entry->stack));
  }
  if (shown < entries.size())
    text += fmt::format("  {}: and {} more, which --json lists\n", title, entries.size() - shown);
  return text;
}

// "1 race, 2 hazards". That there are no races can be said only of a whole run.
std::string finding_counts(const Report& report, bool is_complete) {
  const auto count = [&](std::string_view title) {
    return static_cast<std::uint64_t>(std::ranges::count(report.findings, title, title_of));
  };
  std::vector<std::string> parts;
  if (is_complete && count("race") == 0)
    parts.emplace_back(count("possible race") > 0 ? "no certain races" : "no races");
  for (const std::string title :
       {"race", "mismatch", "bad-access", "possible race", "possible mismatch", "hazard"}) {
    if (const std::uint64_t found = count(title))
      parts.push_back(counted(
          found, title, title + (title.ends_with("ch") || title.ends_with("s") ? "es" : "s")));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string what_was_seen(const Report& report, bool is_complete) {
  if (report.coverage.launches == 0 && report.findings.empty())
    return "no CUDA work was seen, so nothing was checked";
  const std::string findings = finding_counts(report, is_complete);
  std::string launches = counted(report.coverage.launches, "launch", "launches");
  if (report.processes > 1) launches += fmt::format(" of {} processes", report.processes);
  std::string text = findings.empty() ? launches + " seen" : findings + " in " + launches;

  std::vector<std::string> reservations;
  if (const std::size_t masked = count_telling(report, masked_races(report)))
    reservations.push_back(fmt::format("hidden syncs mask {}", counted(masked, "race")));
  if (!report.unchecked.empty()) {
    reservations.push_back(
        fmt::format("work in {} was not checked", counted(report.unchecked.size(), "place")));
  }
  if (reservations.empty()) return text;
  return fmt::format("{}, {} {}", text, findings.starts_with("no ") ? "but" : "and",
                     fmt::join(reservations, " and "));
}

}  // namespace

std::string format_totals(const Report& report) {
  const std::vector<std::string> reasons = report.reasons_incomplete();
  const std::string seen = what_was_seen(report, reasons.empty());
  return reasons.empty() ? seen : fmt::format("the run was incomplete ({}): {}", reasons[0], seen);
}

std::vector<std::string> format_limits(const Report& report) {
  const Coverage& coverage = report.coverage;
  std::vector<std::string> lines;
  const auto add = [&](std::uint64_t count, std::string_view what) {
    if (count > 0) lines.push_back(fmt::format("{}: {}", what, count));
  };
  add(coverage.suppressed, "findings suppressed");
  add(coverage.known_pytorch_races,
      "ignored, as a known race in how PyTorch sets up a CUDA graph's random numbers");
  add(coverage.merged_accesses,
      "old accesses whose exact bytes were dropped to save memory, so that races with them are "
      "only possible");
  for (const std::string& rule : report.unused_suppressions)
    lines.push_back("unused suppression: " + rule);
  for (const std::string& note : report.notes) {
    if (report.incomplete.empty() || note != report.incomplete[0]) lines.push_back(note);
  }
  return lines;
}

std::string format_masking(const MaskedRace& masked) {
  const PreventedRace& race = *masked.race;
  const std::string at = short_location(masked.sync->parties[0].stack);
  const std::string syncs =
      race.other_syncs.empty()
          ? fmt::format("sync at {} orders", at)
          : fmt::format("syncs at {}, {} order", at, fmt::join(race.other_syncs, ", "));
  return fmt::format("only the hidden {} the {} at {} before the {} at {}{}", syncs,
                     race.parties[0].action, short_location(race.parties[0].stack),
                     race.parties[1].action, short_location(race.parties[1].stack),
                     race.certain ? "" : ", which may overlap");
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
                        occurrences(finding));
    text += related_races(finding, paint) + news_of_fixes(finding, paint);
  }
  for (const Provocation& provocation : report.provoked) {
    const bool is_reversed = provocation.reversed > 0;
    text += fmt::format("  {}: {}\n", is_reversed ? paint("provoked", kRed) : "not provoked",
                        paint(outcome_of(provocation).text));
  }
  text += masked_lines(report, paint) + unchecked_lines(report, paint);
  for (const std::string& note : format_limits(report))
    text += fmt::format("  note: {}\n", paint(note));
  return text;
}

}  // namespace streamsan
