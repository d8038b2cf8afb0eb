#include "report/sarif.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "analysis/findings/suppressions.h"
#include "base/text.h"
#include "report/text.h"

namespace streamsan {
namespace {

using Json = nlohmann::ordered_json;

// In SARIF's plain text, braces are placeholders, and brackets before a parenthesis make a link.
Json message(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    if (c == '(' && plain.ends_with(']')) plain += ' ';
    plain.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return {{"text", plain}};
}

std::string percent_encoded(std::string_view path) {
  std::string encoded;
  for (const unsigned char c : path) {
    const bool is_safe =
        c < 0x80 && (std::isalnum(c) != 0 || std::string_view("/-._~").find(static_cast<char>(c)) !=
                                                 std::string_view::npos);
    encoded += is_safe ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return encoded;
}

std::string side_fingerprint(const AccessSite& party, std::string_view root) {
  const Frame* site = first_external_frame(party.stack);
  if (site == nullptr) return party.op.empty() ? "*" : party.op;
  std::string text = fmt::format("{}:{}", portable_name(site->file, root), site->function);
  const std::size_t comment = site->source.find(" #");
  if (!site->source.empty() && !site->internal)
    text += fmt::format(":{}{}", trim(std::string_view(site->source).substr(0, comment)),
                        comment == std::string::npos ? "" : "*");
  for (std::size_t at = 0; (at = text.find("<->")) != std::string::npos;) text.replace(at, 3, "*");
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c > '~' || c == '#'; }, '*');
  return text;
}

// Code scanning knows its alerts by this, so it must never change.
std::string fingerprint_v1(const Finding& finding, std::string_view root) {
  std::string text = fmt::format("{}:", name_of(category_of(finding)));
  for (const AccessSite& party : finding.parties) {
    text += (&party == finding.parties.data() ? "" : " <-> ") + side_fingerprint(party, root);
    if (finding.kind == Kind::hazard) break;
  }
  return text;
}

// Code scanning shows only the repository's files, so the user's own nearest line stands in.
const Frame& anchor_of(const Stack& stack) {
  const Frame* own = reached_from(stack);
  return own != nullptr ? *own : *site_of(stack);
}

// The last access comes first, since the fix usually goes before it.
const Frame* anchor_of(const Finding& finding) {
  std::vector<const Frame*> anchors;
  for (const AccessSite& party : std::views::reverse(finding.parties)) {
    if (!party.stack.empty()) anchors.push_back(&anchor_of(party.stack));
  }
  for (const LetteredStream& stream : finding.streams) {
    if (!anchors.empty() && !stream.stack.empty()) anchors.push_back(&anchor_of(stream.stack));
  }
  const auto own =
      std::ranges::find_if(anchors, [](const Frame* each) { return is_own_code(*each); });
  return own != anchors.end() ? *own : anchors.empty() ? nullptr : anchors[0];
}

const char* level_of(const Finding& finding, const Report& report) {
  if (finding.kind != Kind::sync)
    return FailOn::by_default().has(category_of(finding)) ? "error" : "warning";
  return report.fail_on.has(Category::masked) && !finding.prevented.empty() ? "warning" : "note";
}

class SarifWriter {
 public:
  explicit SarifWriter(const std::string& root) : root_(root.ends_with('/') ? root : root + "/") {}

  Json run(const Report& report, const std::string& version) {
    Json results = Json::array();
    for (const Finding& finding : report.findings)
      results.push_back(result(finding, level_of(finding, report)));
    if (report.fail_on.has(Category::unchecked)) {
      for (const Unchecked& entry : report.unchecked) results.push_back(result(entry));
    }
    return {
        {"tool", {{"driver", {{"name", "streamsan"}, {"version", version}, {"rules", rules_}}}}},
        {"originalUriBaseIds", {{"SRCROOT", {{"uri", "file://" + percent_encoded(root_)}}}}},
        {"invocations", Json::array({{{"executionSuccessful", report.reasons_incomplete().empty()},
                                      {"toolExecutionNotifications", notifications(report)}}})},
        {"results", results},
        {"properties", {{"launches", report.coverage.launches}}}};
  }

 private:
  [[nodiscard]] Json location(const Frame& frame) const {
    std::string_view path = frame.file;
    if (path.starts_with(root_)) path.remove_prefix(root_.size());
    Json physical{
        {"artifactLocation", path.starts_with('/')
                                 ? Json{{"uri", "file://" + percent_encoded(path)}}
                                 : Json{{"uri", percent_encoded(path)}, {"uriBaseId", "SRCROOT"}}}};
    if (frame.line > 0) physical["region"] = {{"startLine", frame.line}};
    if (frame.line > 0 && !frame.source.empty())
      physical["region"]["snippet"] = {{"text", frame.source}};
    return {{"physicalLocation", physical},
            {"logicalLocations", Json::array({{{"name", frame.function}}})}};
  }

  static std::string describe(const AccessSite& party, std::string_view stream) {
    if (!party.process.empty())
      return fmt::format("{} at {} by {}", party.action, short_location(party.stack),
                         format_place(party));
    return fmt::format("{} at {} by {} on {}", party.action, short_location(party.stack),
                       party.op.empty() ? "the program" : party.op, stream);
  }

  void add_related(Json& result, const AccessSite& party) const {
    if (party.stack.empty()) return;
    Json related = location(*site_of(party.stack));
    related["id"] = result["relatedLocations"].size() + 1;
    related["message"] = message(describe(party, party.stream.phrase));
    result["relatedLocations"].push_back(related);
  }

  [[nodiscard]] Json notice(const char* level, std::string_view text,
                            const Stack& stack = {}) const {
    Json json{{"level", level}, {"message", message(text)}};
    if (!stack.empty()) json["locations"] = Json::array({location(anchor_of(stack))});
    return json;
  }

  [[nodiscard]] Json notifications(const Report& report) const {
    Json list = Json::array();
    for (const std::string& problem : report.problems) list.push_back(notice("error", problem));
    for (const std::string& reason : report.reasons_incomplete())
      list.push_back(notice("error", "the run was incomplete: " + reason));
    for (const Unchecked& entry : report.unchecked) {
      list.push_back(notice("warning", "not checked: " + entry.what, entry.stack));
      list.back()["properties"] = {{"cause", entry.cause}, {"count", entry.count}};
    }
    for (const MaskedRace& masked : masked_races(report)) {
      list.push_back(
          notice("note", "masked: " + format_masking(masked), masked.sync->parties[0].stack));
    }
    for (const std::string& limit : format_limits(report)) list.push_back(notice("note", limit));
    return list;
  }

  void add_rule(const std::string& id, std::string_view description) {
    if (rule_ids_.insert(id).second)
      rules_.push_back({{"id", id}, {"shortDescription", message(description)}});
  }

  Json result(const Unchecked& entry) {
    const std::string rule = "unchecked/" + entry.cause;
    add_rule(rule, "streamsan saw this work, but could not check it");
    Json result = notice("warning", fmt::format("Not checked: {}.", entry.what), entry.stack);
    result["ruleId"] = rule;
    result["occurrenceCount"] = std::max<std::uint64_t>(entry.count, 1);
    result["partialFingerprints"] = {
        {"streamsan/v1", fmt::format("{} {}", suppression_for(entry, root_), entry.subject)}};
    return result;
  }

  Json result(const Finding& finding, const char* level) {
    const Category category = category_of(finding);
    const std::string rule = fmt::format("{}/{}", name_of(finding.kind), finding.cause);
    add_rule(rule, finding.message);
    const std::string package = streamsan::describe(finding.package);
    std::string text = finding.message + (package.empty() ? "." : ", in " + package + ".");
    if (category == Category::possible)
      text = fmt::format("Possible {}: {}", name_of(finding.kind), text);
    for (const AccessSite& party : finding.parties)
      text += fmt::format("\n{}.", describe(party, party.stream.short_phrase()));
    for (const LetteredStream& stream : finding.streams)
      text += fmt::format("\nStream {}: {}.", stream.letter, format_origin(stream));
    if (!finding.note.empty()) text += fmt::format("\nCause: {}.", finding.note);
    Json result{{"ruleId", rule},
                {"level", level},
                {"message", message(fmt::format("{}\nFix: {}", text, finding.fix))},
                {"occurrenceCount", std::max<std::uint64_t>(finding.count, 1)},
                {"partialFingerprints", {{"streamsan/v1", fingerprint_v1(finding, root_)}}}};
    if (!finding.ranks.empty()) result["properties"] = {{"ranks", finding.ranks}};
    if (const Frame* anchor = anchor_of(finding))
      result["locations"] = Json::array({location(*anchor)});
    for (const AccessSite& party : finding.parties) add_related(result, party);
    for (const RelatedRace& race : finding.related) {
      for (const AccessSite& party : race.parties) add_related(result, party);
    }
    if (!finding.prevented.empty()) {
      for (const AccessSite& party : finding.prevented[0].parties) add_related(result, party);
    }
    return result;
  }

  std::string root_;
  Json rules_ = Json::array();
  std::set<std::string> rule_ids_;
};

}  // namespace

std::string to_sarif(const Report& report, const std::string& root, const std::string& version) {
  const Json log{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                 {"version", "2.1.0"},
                 {"runs", Json::array({SarifWriter(root).run(report, version)})}};
  return log.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace streamsan
