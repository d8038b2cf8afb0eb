#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/performance/thinning/weight.h"
#include "report/report.h"

namespace streamsan {

// The part of a report that fits in the HTML page.
struct Excerpt {
  Report report;
  std::vector<std::string> left_out;  // "12 of 500 syncs"

  // Those of the items, from the front, whose texts fit in `bytes`. One that is too large alone
  // does not keep out the next.
  template <class Item, class TextOf>
  std::vector<Item> fit(const std::vector<Item>& items, std::string_view plural,
                        std::uint64_t bytes, TextOf text_of) {
    constexpr std::size_t kMostRows = 1000;  // more make a browser slow
    std::vector<Item> kept;
    for (const Item& item : std::span(items).first(std::min(items.size(), kMostRows))) {
      const std::uint64_t weight = thinning::weight_of(text_of(item));
      if (weight > bytes) continue;
      bytes -= weight;
      kept.push_back(item);
    }
    note_left_out(items.size() - kept.size(), items.size(), plural);
    return kept;
  }

  void note_left_out(std::size_t count, std::size_t all, std::string_view plural);
};

// Certain findings go before possible ones, and those before hazards.
Excerpt excerpt_of(const Report& report);

}  // namespace streamsan
