// NCCL's functions for collectives, groups and reductions.

#include <cstring>

#include "virtual/nccl/groups.h"

namespace streamsan::virtual_nccl {
namespace {

using nccl::Result;

Result call(const nccl::Arguments& arguments) {
  return nccl::call_collective(arguments, &membership_of,
                               [&] { return guarded([&] { add_collective(arguments); }); });
}

}  // namespace

// Each list of parameters in nccl/calls.h, and its arguments.
#define PARAMETERS_plain const void *in, void *out, size_t count, int type
#define ARGUMENTS_plain in, out, count, type
#define PARAMETERS_reducing PARAMETERS_plain, int reduction
#define ARGUMENTS_reducing ARGUMENTS_plain, reduction
#define PARAMETERS_rooted PARAMETERS_plain, int root
#define ARGUMENTS_rooted ARGUMENTS_plain, root
#define PARAMETERS_reducing_to_root PARAMETERS_reducing, int root
#define ARGUMENTS_reducing_to_root ARGUMENTS_reducing, root
#define PARAMETERS_in_one_buffer void *buffer, size_t count, int type, int peer
#define ARGUMENTS_in_one_buffer buffer, count, type, peer

extern "C" {

#define COLLECTIVE(name, list, kind)                                                        \
  Result name(PARAMETERS_##list, Handle communicator, Handle stream) {                      \
    return call(nccl::list<CollectiveKind::kind>(ARGUMENTS_##list, communicator, stream));  \
  }                                                                                         \
  Result name##Config(PARAMETERS_##list, Handle communicator, Handle stream, const void*) { \
    return name(ARGUMENTS_##list, communicator, stream);                                    \
  }
#include "nccl/collectives.inc"

Result ncclGroupStart() {
  return nccl::start_group([] { return guarded(&begin_group); });
}

Result ncclGroupEnd() {
  return nccl::end_group([] { return guarded(&end_group); });
}

Result ncclGroupSimulateEnd(void* estimate) {
  struct Estimate {
    std::size_t size;
    unsigned magic, version;
    float microseconds;
  };
  if (estimate != nullptr)
    static_cast<Estimate*>(estimate)->microseconds = 1;  // there are no times
  return nccl::simulate_group([] { return guarded(&discard_group); });
}

Result ncclRedOpCreatePreMulSum(int* reduction, const std::byte* factor, int type, int is_on_host,
                                Handle communicator) {
  return guarded([&] {
    const CollectiveSpec element = nccl::Arguments{.count = 1, .type = type}.spec();
    require_argument(
        reduction != nullptr && factor != nullptr && element.type != ElementType::unknown,
        "factor");
    const auto copy = std::make_shared<std::array<std::byte, sizeof(double)>>();
    if (is_on_host != 0) std::memcpy(copy->data(), factor, element.part_bytes());
    auto& factors = rank_of(communicator)->factors;
    *reduction = factors.empty() ? static_cast<int>(Reduction::premultiplied_sum)
                                 : factors.rbegin()->first + 1;
    factors[*reduction] = {copy, is_on_host != 0 ? copy->data() : factor};
  });
}

Result ncclRedOpDestroy(int reduction, Handle communicator) {
  return guarded(
      [&] { require_argument(rank_of(communicator)->factors.erase(reduction) > 0, "reduction"); });
}
}

}  // namespace streamsan::virtual_nccl
