#include "report/trace.h"

#include <fmt/format.h>

#include "report/json.h"

namespace streamsan {
namespace {

using Role = Timeline::Role;
using Slice = Timeline::Slice;

constexpr std::array kCategories{"op", "launch", "gpu", "sync", "sync", "host_access"};
constexpr std::array kDetails{"inputs", "detail", "kernel", "remedy", "remedy", "detail"};
constexpr std::array kLinks{"launch", "wait", "race"};
static_assert(kCategories.size() == number(Timeline::Role::host_access) + 1);
static_assert(kDetails.size() == kCategories.size());
static_assert(kLinks.size() == number(Timeline::Link::race) + 1);

// Exact, unlike a division.
std::string microseconds(std::int64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

class TraceWriter {
 public:
  TraceWriter(const Timeline& timeline, File& file) : timeline_(timeline), file_(file) {
    for (const std::string& text : timeline.texts) texts_.push_back(json_string(text));
  }

  void write() {
    name_tracks();
    for (const Slice& slice : timeline_.slices) write(slice);
    for (std::size_t i = 0; i < timeline_.arrows.size(); ++i) write(timeline_.arrows[i], i + 1);
    file_.write(buffer_ + "\n]}\n");
  }

 private:
  template <class... Arguments>
  void add(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    buffer_ += std::exchange(separator_, ",\n");
    fmt::format_to(std::back_inserter(buffer_), format, std::forward<Arguments>(arguments)...);
    if (buffer_.size() > (1 << 20)) file_.write(std::exchange(buffer_, {}));
  }

  // Processes and threads share one space of ids in Perfetto.
  [[nodiscard]] std::string place(Timeline::Index track) const {
    return fmt::format(R"("pid":{},"tid":{})", timeline_.tracks[track].process + 1,
                       timeline_.processes.size() + track + 1);
  }

  void name_tracks() {
    for (std::size_t i = 0; i < timeline_.processes.size(); ++i) {
      add(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})", i + 1,
          json_string(timeline_.processes[i].name));
    }
    for (Timeline::Index i = 0; i < timeline_.tracks.size(); ++i) {
      const Timeline::Track& track = timeline_.tracks[i];
      add(R"({{"ph":"M","name":"thread_name",{},"args":{{"name":{}}}}})", place(i),
          json_string(track.is_stream ? "GPU: " + track.name : track.name));
      add(R"({{"ph":"M","name":"thread_sort_index",{},"args":{{"sort_index":{}}}}})", place(i),
          i + (track.is_stream ? timeline_.tracks.size() : 0));
    }
  }

  void write(const Slice& slice) {
    std::string arguments = R"("line":)" + texts_[slice.site];
    if (slice.role == Role::op) arguments += fmt::format(R"(,"op_id":{})", slice.op);
    if (slice.detail != 0 || slice.role == Role::op) {
      arguments +=
          fmt::format(R"(,"{}":{})", kDetails.at(number(slice.role)), texts_[slice.detail]);
    }
    add(R"({{"ph":"X","cat":"{}","name":{},{},"ts":{},"dur":{},"args":{{{}}}}})",
        kCategories.at(number(slice.role)), texts_[slice.name], place(slice.track),
        microseconds(slice.begin), microseconds(slice.end - slice.begin), arguments);
  }

  void write(const Timeline::Arrow& arrow, std::size_t id) {
    const Slice* from = &timeline_.slices[arrow.from];
    const Slice* to = &timeline_.slices[arrow.to];
    if (arrow.link == Timeline::Link::race) {
      for (const auto& [side, other] : {std::pair(from, to), std::pair(to, from)}) {
        add(R"({{"ph":"i","s":"t","cat":"race","name":{},{},"ts":{},"args":{{"line":{},"other_line":{}}}}})",
            texts_[arrow.text], place(side->track), microseconds(side->begin), texts_[side->site],
            texts_[other->site]);
      }
    }
    // An arrow must point forward in time.
    if (to->begin < from->begin) std::swap(from, to);
    const char* link = kLinks.at(number(arrow.link));
    add(R"({{"ph":"s","cat":"{0}","name":"{0}","id":{1},{2},"ts":{3}}})", link, id,
        place(from->track), microseconds(from->begin));
    add(R"({{"ph":"f","bp":"e","cat":"{0}","name":"{0}","id":{1},{2},"ts":{3}}})", link, id,
        place(to->track), microseconds(to->begin));
  }

  const Timeline& timeline_;
  File& file_;
  std::vector<std::string> texts_;
  std::string buffer_ = R"({"displayTimeUnit":"ns","traceEvents":[)";
  const char* separator_ = "\n";
};

}  // namespace

void write_trace(const Timeline& timeline, File& file) { TraceWriter(timeline, file).write(); }

}  // namespace streamsan
