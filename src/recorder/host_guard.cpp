#include "recorder/host_guard.h"

#include <sys/mman.h>
#include <unistd.h>

namespace streamsan {
namespace {

void set_protection(Range pages, int protection) {
  if (!pages.empty()) mprotect(reinterpret_cast<void*>(pages.begin), pages.size(), protection);
}

Range outer_pages(Range range) {
  const std::size_t page = page_bytes();
  return {range.begin / page * page, (range.end + page - 1) / page * page};
}

}  // namespace

std::size_t page_bytes() {
  static const auto kBytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return kBytes;
}

void HostGuard::protect(const Span& span) {
  std::erase_if(spans_, [&](const Span& old) {
    return old.copy.slot == span.copy.slot && old.mode == span.mode &&
           span.pages.contains(old.pages);
  });
  if (spans_.size() == kMaxSpans) lift(spans_.front().pages);
  spans_.push_back(span);
  restore(span.pages);
}

void HostGuard::open(Range pages) {
  set_protection(pages, PROT_READ | PROT_WRITE);
  restore(pages);
}

void HostGuard::suspend(Range range) {
  for (const Span& span : spans_) {
    set_protection(span.pages.intersection(outer_pages(range)), PROT_READ | PROT_WRITE);
  }
}

void HostGuard::restore(Range range) {
  for (const Mode mode : {Mode::read, Mode::write}) {  // the stricter one last
    for (const Span& span : spans_) {
      if (span.mode != mode) continue;
      set_protection(span.pages.intersection(outer_pages(range)),
                     mode == Mode::read ? PROT_READ : PROT_NONE);
    }
  }
}

}  // namespace streamsan
