#include "capture/inputs/stream_names.h"

#include "capture/emit.h"
#include "capture/stacks/stacks.h"
#include "capture/tables/stream_table.h"

namespace streamsan {
namespace {

std::atomic<void (*)(Handle, const std::string&)> name_listener{nullptr};

}  // namespace

void name_stream(StreamHandle stream, const std::string& name) {
  if (const auto listener = name_listener.load()) listener(stream.handle, name);
  stream_table().describe(stream, name, {}, this_thread());
}

void on_stream_named(void (*listener)(Handle stream, const std::string& name)) {
  name_listener = listener;
  for (const auto& [stream, name] : stream_table().names()) listener(stream, name);
}

void note_stream_made(StreamHandle stream) {
  when_active([&](ThreadState& thread) {
    stream_table().describe(stream, {}, capture_stack(thread), thread);
  });
}

}  // namespace streamsan
