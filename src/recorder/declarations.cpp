#include "recorder/declarations.h"

#include "recorder/control.h"
#include "recorder/recorder.h"

namespace streamsan {

bool open_declaration(std::string_view name, std::vector<Access> accesses) noexcept {
  bool opened = false;
  when_active([&](ThreadState& thread) {
    const NameId id = intern_name(std::string(name));
    thread.declarations.push_back(std::move(accesses));
    thread.enter_op(id, Described::by_declaration, false);
    opened = true;
  });
  return opened;
}

void close_declaration() noexcept {
  ThreadState& thread = this_thread();
  if (thread.ops.empty() || thread.ops.back().described != Described::by_declaration) return;
  thread.declarations.pop_back();
  thread.leave_op();
}

}  // namespace streamsan
