#include "virtual/executor/machine/footprints.h"

#include <utility>

#include "events/measured_access.h"

namespace streamsan::executor {

void append_accesses(Mode mode, const std::vector<Range>& ranges,
                     const std::set<Address>& boundaries, std::vector<Access>& accesses) {
  std::vector<Range> stretch;
  const auto end_stretch = [&] {
    if (!stretch.empty()) accesses.push_back(access_to(mode, std::exchange(stretch, {})));
  };
  Address boundary = 0;
  for (Range range : ranges) {
    while (!range.empty()) {
      if (range.begin >= boundary) {
        end_stretch();
        const auto next = boundaries.upper_bound(range.begin);
        boundary = next != boundaries.end() ? *next : range.end;
      }
      stretch.push_back({range.begin, std::min(range.end, boundary)});
      range.begin = stretch.back().end;
    }
  }
  end_stretch();
}

}  // namespace streamsan::executor
