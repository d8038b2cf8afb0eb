#pragma once

// The virtual GPU does its work at once, but a collective must wait for other ranks. So it stays
// pending while the host goes on, and so does later work that needs its bytes for long. The
// analysis sees none of this. Thread-safe.

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "capture/handles.h"

namespace streamsan::virtual_gpu {

struct Touched {
  std::vector<Range> read;
  std::vector<Range> written;
};

enum class Ticket : std::uint64_t {};
using Tickets = std::vector<Ticket>;

// If not, nothing here needs to be called.
bool has_pending_work();

enum class Patience : std::uint8_t {
  none,
  brief,  // until the work in the way is a second old
  endless,
};
// Returns whether no pending work is in the way of work that touches these bytes.
bool wait_for_bytes(StreamHandle stream, const Touched& touched, Patience patience);
// Runs the work on another thread, once nothing is in its way.
void defer(StreamHandle stream, Touched touched, std::function<void()> work);
// Runs it now, unless that takes more than brief patience.
void run_or_defer(StreamHandle stream, const Touched& touched, const std::function<void()>& work);

// Work that depends on other processes, which ring the doorbell when they have done their part.
struct Exchange {
  enum class State : std::uint8_t { waiting, has_read_input, done };

  std::optional<StreamHandle> stream;  // without one, it follows nothing and no sync covers it
  Touched touched;
  std::function<State()> advance;  // never blocks
};
// They start after their streams' pending work, and run side by side.
Tickets start_exchanges(std::vector<Exchange> exchanges);

Tickets pending_on(StreamHandle stream);
Tickets pending_on_device(DeviceIndex device);
Tickets all_pending();
void make_stream_wait(StreamHandle stream, const Tickets& tickets);
void drop_done(Tickets& tickets);
// Returns whether they are all done.
bool wait_for(const Tickets& tickets, Patience patience);
// For a wait that is no sync of the program's.
void wait_for_stream(StreamHandle stream);
// How long work has been pending without any ending. Zero if there is none.
std::chrono::nanoseconds time_stalled();

// A failure of pending work is raised by the next call that asks, as CUDA's errors are.
void set_failure(const void* owner, const std::string& message);
void clear_failure(const void* owner);
// Throws Error, once.
void raise_failure();

}  // namespace streamsan::virtual_gpu
