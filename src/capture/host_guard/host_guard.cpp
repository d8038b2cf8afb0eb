#include "capture/host_guard/host_guard.h"

#include <sys/mman.h>

#include "capture/host_guard/pages.h"

namespace streamsan {
namespace {

bool set_protection(Range pages, int protection) {
  return pages.empty() ||
         mprotect(reinterpret_cast<void*>(pages.begin), pages.size(), protection) == 0;
}

bool blocks(const HostGuard::Span& span, Range pages, Mode mode) {
  return span.pages.intersects(pages) && (span.mode != Mode::read || mode != Mode::read);
}

// Takes the pages out of the span, and appends what is left of it.
void append_rest(HostGuard::Span span, Range pages, std::vector<HostGuard::Span>& spans) {
  const Range whole = span.pages;
  for (const Range rest : {Range{whole.begin, pages.begin}, Range{pages.end, whole.end}}) {
    span.pages = rest;
    if (!rest.empty()) spans.push_back(span);
  }
}

}  // namespace

void HostGuard::unwatch(Range range) {
  if (range.empty()) return;
  watched_.remove(range);
  lift_if([&](const Span& span) { return span.bytes.range().intersects(range); });
}

bool HostGuard::protect(const Span& span) {
  bool is_protected = false;
  std::erase_if(spans_, [&](const Span& old) {
    const bool is_replaced = old.work.slot == span.work.slot && old.work.time <= span.work.time &&
                             old.mode == span.mode && span.bytes.covers(old.bytes) &&
                             span.pages.contains(old.pages);
    is_protected |= is_replaced && old.pages == span.pages;
    return is_replaced;
  });
  const bool has_room = spans_.size() < kMaxSpans;
  if (!has_room)
    lift_if([oldest = spans_.front().pages](const Span& old) { return old.pages == oldest; });

  bool is_whole = true;
  std::vector<Span> parts{span};
  for (const auto& [buffer, mode] : held_open_) {
    for (const Span& part : std::exchange(parts, {})) {
      if (blocks(part, outer_pages(buffer), mode)) {
        append_rest(part, outer_pages(buffer), parts);
        is_whole = false;
      } else {
        parts.push_back(part);
      }
    }
  }
  spans_.insert(spans_.end(), parts.begin(), parts.end());
  return (is_protected || restore(span.pages)) && has_room && is_whole;
}

HostGuard::Opening HostGuard::open_for(Range touched, Mode mode) {
  const Range pages = outer_pages(touched);
  Opening opening;
  std::vector<Range> opened;
  for (const Span& span : std::exchange(spans_, {})) {
    if (!blocks(span, pages, mode)) {
      spans_.push_back(span);
    } else if (overlap(span.bytes, Footprint(touched)) != Overlap::no) {
      opening.hit_guarded_bytes = true;
      opened.push_back(span.pages);
    } else {
      opening.left_bytes_unguarded |= overlap(span.bytes, Footprint(pages)) != Overlap::no;
      opened.push_back(span.pages.intersection(pages));
      append_rest(span, pages, spans_);
    }
  }
  was_opened_ |= !opened.empty();
  open(std::move(opened));
  return opening;
}

void HostGuard::let_close(Range buffer, Mode mode) {
  const auto held = std::ranges::find(held_open_, std::pair(buffer, mode));
  if (held != held_open_.end()) held_open_.erase(held);
}

// Ranges that touch take one system call together.
void HostGuard::open(std::vector<Range> pages) {
  std::ranges::sort(pages, {}, &Range::begin);
  for (auto next = pages.begin(); next != pages.end();) {
    Range run = *next;
    for (; next != pages.end() && next->begin <= run.end; ++next) run = run.hull(*next);
    set_protection(run, PROT_READ | PROT_WRITE);
    restore(run);
  }
}

Range HostGuard::suspend(Range range) {
  Range opened;
  for (const Span& span : spans_) {
    if (!span.pages.intersects(range)) continue;
    set_protection(span.pages, PROT_READ | PROT_WRITE);
    opened = opened.hull(span.pages);
  }
  return opened;
}

bool HostGuard::restore(Range range) {
  bool succeeded = true;
  for (const bool only_reads : {true, false}) {  // the stricter one last
    for (const Span& span : spans_) {
      if ((span.mode == Mode::read) != only_reads) continue;
      succeeded &= set_protection(span.pages.intersection(outer_pages(range)),
                                  only_reads ? PROT_READ : PROT_NONE);
    }
  }
  return succeeded;
}

}  // namespace streamsan
