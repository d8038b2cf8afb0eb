#include "report/page_timeline.h"

namespace streamsan {
namespace {

using Json = nlohmann::ordered_json;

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
std::string column(const std::vector<Item>& items, Field field) {
  std::vector<Number> numbers;
  for (const Item& item : items) numbers.push_back(static_cast<Number>(std::invoke(field, item)));
  return base64({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)});
}

Json columns(const std::vector<Timeline::Slice>& slices) {
  using Slice = Timeline::Slice;
  return {{"begin", column<double>(slices, &Slice::begin)},
          {"end", column<double>(slices, &Slice::end)},
          {"op", column<std::uint32_t>(slices, &Slice::op)},
          {"track", column<std::uint32_t>(slices, &Slice::track)},
          {"name", column<std::uint32_t>(slices, &Slice::name)},
          {"site", column<std::uint32_t>(slices, &Slice::site)},
          {"detail", column<std::uint32_t>(slices, &Slice::detail)},
          {"role", column<std::uint8_t>(slices, &Slice::role)}};
}

Json columns(const std::vector<Timeline::Arrow>& arrows) {
  using Arrow = Timeline::Arrow;
  return {{"from", column<std::uint32_t>(arrows, &Arrow::from)},
          {"to", column<std::uint32_t>(arrows, &Arrow::to)},
          {"text", column<std::uint32_t>(arrows, &Arrow::text)},
          {"link", column<std::uint8_t>(arrows, &Arrow::link)}};
}

Json columns(const std::vector<Timeline::Flag>& flags) {
  return {{"slice", column<std::uint32_t>(flags, &Timeline::Flag::slice)},
          {"text", column<std::uint32_t>(flags, &Timeline::Flag::text)}};
}

Json columns(const std::vector<Timeline::Bar>& bars) {
  using Bar = Timeline::Bar;
  std::vector<std::uint32_t> counts;
  for (const Bar& bar : bars) counts.insert(counts.end(), bar.counts.begin(), bar.counts.end());
  return {{"begin", column<double>(bars, &Bar::begin)},
          {"end", column<double>(bars, &Bar::end)},
          {"track", column<std::uint32_t>(bars, &Bar::track)},
          {"counts", column<std::uint32_t>(counts, std::identity{})}};
}

}  // namespace

Json timeline_for_page(const Timeline& timeline) {
  Json tracks = Json::array();
  for (const Timeline::Track& track : timeline.tracks) {
    tracks.push_back(
        {{"process", track.process}, {"stream", track.is_stream}, {"name", track.name}});
  }
  Json processes = Json::array();
  for (const Timeline::Process& process : timeline.processes) {
    processes.push_back({{"name", process.name},
                         {"real", process.has_real_times},
                         {"rank", process.rank ? Json(*process.rank) : Json()}});
  }
  return {{"processes", std::move(processes)},
          {"tracks", std::move(tracks)},
          {"notes", timeline.notes},
          {"most_in_trace", Timeline::kMaxSlices},
          {"flags", columns(timeline.flags)},
          {"bars", columns(timeline.bars)},
          {"arrows", columns(timeline.arrows)},
          {"slices", columns(timeline.slices)},
          {"texts", timeline.texts}};
}

}  // namespace streamsan
