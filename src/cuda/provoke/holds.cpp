#include "cuda/provoke/holds.h"

#include <span>

namespace streamsan::cuda {
namespace {

constexpr std::size_t kStates = 1 << 14;

// PTX, which any driver can compile. The offsets are those of HoldState. After a release, a hold
// lingers for 2 ms, in which the releasing op's further kernels can run.
constexpr const char* kKernels = R"(
.version 7.0
.target sm_70
.address_size 64

.visible .entry streamsan_hold(.param .u64 state, .param .u64 longest) {
  .reg .pred %stops;
  .reg .b32 %ends, %word;
  .reg .b64 %state, %deadline, %now;
  ld.param.u64 %state, [state];
  ld.param.u64 %deadline, [longest];
  mov.u64 %now, %globaltimer;
  add.u64 %deadline, %deadline, %now;
  ld.volatile.u32 %ends, [%state];
wait:
  nanosleep.u32 10000;
  mov.u64 %now, %globaltimer;
  ld.volatile.u32 %word, [%state+12];
  setp.ne.u32 %stops, %word, 0;
  setp.ge.or.u64 %stops, %now, %deadline, %stops;
  @%stops bra end;
  ld.volatile.u32 %word, [%state+4];
  setp.gt.u32 %stops, %word, %ends;
  @!%stops bra wait;
  add.u64 %deadline, %now, 2000000;
linger:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %stops, %now, %deadline;
  @%stops bra linger;
end:
  add.u32 %ends, %ends, 1;
  st.volatile.u32 [%state], %ends;
}

.visible .entry streamsan_release(.param .u64 state) {
  .reg .pred %is_in_time;
  .reg .b32 %ends, %releases, %count;
  .reg .b64 %state;
  ld.param.u64 %state, [state];
  ld.volatile.u32 %ends, [%state];
  ld.volatile.u32 %releases, [%state+4];
  ld.volatile.u32 %count, [%state+8];
  setp.le.u32 %is_in_time, %ends, %releases;
  @%is_in_time add.u32 %count, %count, 1;
  st.volatile.u32 [%state+8], %count;
  membar.sys;
  add.u32 %releases, %releases, 1;
  st.volatile.u32 [%state+4], %releases;
}
)";

}  // namespace

Holds::Holds()
    : hold_(load_own_kernel(kKernels, "streamsan_hold")),
      release_(load_own_kernel(kKernels, "streamsan_release")),
      states_(share_with_device(kStates * sizeof(HoldState))) {
  for (HoldState& state : std::span(static_cast<HoldState*>(states_.on_host), kStates))
    unused_.push_back(&state);
}

CUdeviceptr Holds::on_device(volatile HoldState* state) const {
  return states_.on_device + (state - static_cast<HoldState*>(states_.on_host)) * sizeof(HoldState);
}

volatile HoldState* Holds::hold(CUstream stream, std::chrono::nanoseconds longest) {
  if (unused_.empty()) return nullptr;
  volatile HoldState* state = unused_.back();
  *const_cast<HoldState*>(state) = {};
  if (!launch_own_kernel(hold_, 1, 1, stream, on_device(state), longest.count())) return nullptr;
  unused_.pop_back();
  return state;
}

bool Holds::release(volatile HoldState* state, CUstream stream) const {
  return launch_own_kernel(release_, 1, 1, stream, on_device(state));
}

}  // namespace streamsan::cuda
