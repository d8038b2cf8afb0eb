#include "report/html.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/source_file.h"
#include "report/json.h"
#include "report/text.h"

namespace streamsan {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kPage =
#include "page.inc"
    ;
constexpr std::string_view kDataMark = "@DATA@";
constexpr std::size_t kChainsShown = 50;
constexpr std::uint32_t kContextLines = 2;

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 3) {
    const std::string_view group = bytes.substr(i, 3);
    std::uint32_t bits = 0;
    for (std::size_t j = 0; j < group.size(); ++j) {
      bits |= std::uint32_t{static_cast<unsigned char>(group[j])} << (16 - 8 * j);
    }
    for (std::size_t j = 0; j < 4; ++j)
      text += j <= group.size() ? kDigits[(bits >> (18 - 6 * j)) & 63] : '=';
  }
  return text;
}

// One field of all items, as the bytes of a JavaScript typed array.
template <class Number, class Item, class Field>
std::string column(const std::vector<Item>& items, Field Item::* field) {
  std::vector<Number> numbers;
  for (const Item& item : items) numbers.push_back(static_cast<Number>(item.*field));
  return base64({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)});
}

Json describe(const Timeline& timeline) {
  using Slice = Timeline::Slice;
  using Arrow = Timeline::Arrow;
  Json tracks = Json::array();
  for (const Timeline::Track& track : timeline.tracks) {
    tracks.push_back(
        {{"process", track.process}, {"stream", track.is_stream}, {"name", track.name}});
  }
  Json processes = Json::array();
  for (const Timeline::Process& process : timeline.processes) {
    processes.push_back({{"name", process.name}, {"real", process.has_real_times}});
  }
  const auto& slices = timeline.slices;
  const auto& arrows = timeline.arrows;
  return {{"processes", processes},
          {"tracks", tracks},
          {"texts", timeline.texts},
          {"notes", timeline.notes},
          {"slices",
           {{"begin", column<double>(slices, &Slice::begin)},
            {"end", column<double>(slices, &Slice::end)},
            {"op", column<std::uint32_t>(slices, &Slice::op)},
            {"track", column<std::uint32_t>(slices, &Slice::track)},
            {"name", column<std::uint32_t>(slices, &Slice::name)},
            {"site", column<std::uint32_t>(slices, &Slice::site)},
            {"detail", column<std::uint32_t>(slices, &Slice::detail)},
            {"role", column<std::uint8_t>(slices, &Slice::role)}}},
          {"arrows",
           {{"from", column<std::uint32_t>(arrows, &Arrow::from)},
            {"to", column<std::uint32_t>(arrows, &Arrow::to)},
            {"text", column<std::uint32_t>(arrows, &Arrow::text)},
            {"link", column<std::uint8_t>(arrows, &Arrow::link)}}}};
}

Json describe(const std::vector<FusionChain>& chains) {
  Json list = Json::array();
  for (const FusionChain& chain : std::span(chains).first(std::min(chains.size(), kChainsShown))) {
    list.push_back({{"ops", chain.ops},
                    {"first", short_location(chain.first)},
                    {"last", short_location(chain.last)},
                    {"source", chain.first.source},
                    {"count", chain.count},
                    {"bytes", chain.bytes_saved}});
  }
  return list;
}

// The lines around each site, by "file:line", where the file is here and still has that line.
Json sources_of(const Report& report) {
  SourceFiles files;
  std::map<std::string, Json> sources;
  for (const Finding& finding : report.findings) {
    if (finding.kind == Kind::sync) continue;
    for (const AccessSite& party : finding.parties) {
      const Frame* site = site_of(party.stack);
      if (site == nullptr || site->source.empty() ||
          files.line(site->file, site->line) != site->source)
        continue;
      const std::uint32_t first = std::max(site->line, kContextLines + 1) - kContextLines;
      sources[site->file + ":" + std::to_string(site->line)] = {
          {"first", first}, {"lines", files.lines(site->file, first, site->line + kContextLines)}};
    }
  }
  return sources;
}

Json describe(const std::vector<MaskedRace>& races) {
  Json list = Json::array();
  for (const MaskedRace& masked : races) {
    list.push_back({{"text", format_masking(masked)},
                    {"count", masked.race->count},
                    {"fix", masked.race->fix}});
  }
  return list;
}

}  // namespace

void write_html(const Report& report, const Timeline& timeline, File& file) {
  const Json rest{
      {"headline", format_totals(report)},   {"limits", format_limits(report)},
      {"sources", sources_of(report)},       {"timeline", describe(timeline)},
      {"chains", describe(timeline.chains)}, {"masked", describe(masked_races(report))}};
  std::string data = rest.dump(-1, ' ', false, Json::error_handler_t::replace);
  data.pop_back();
  data += ",\"report\":" + to_json(report) + "}";
  // With no "<", no text of the user's can end the script element that holds it.
  std::string text;
  for (const char c : data) {
    c == '<' ? text += "\\u003c" : text += c;
  }
  const std::size_t mark = kPage.find(kDataMark);
  file.write(kPage.substr(0, mark));
  file.write(text);
  file.write(kPage.substr(mark + kDataMark.size()));
}

}  // namespace streamsan
