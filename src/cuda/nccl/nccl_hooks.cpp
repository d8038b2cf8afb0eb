#include "cuda/nccl/nccl_hooks.h"

#include <dlfcn.h>

#include <cstring>
#include <mutex>

#include "base/immortal.h"
#include "base/loader_counts.h"
#include "capture/host_guard/import_tables.h"
#include "cuda/calls/contexts.h"
#include "nccl/calls.h"

namespace streamsan::cuda {
namespace {

using nccl::Result;

// A process is taken to have one copy of NCCL: the first that is seen.
std::atomic<void*> nccl_library{nullptr};

void* find_in_nccl(const char* name) {
  // Each function has an alias for profilers, which no hook takes over.
  return dlsym(nccl_library, (std::string("p") + name).c_str());
}

Membership ask_nccl(Handle communicator) {
  const auto ask = [&](const char* name) {
    int value = 0;
    auto* function = reinterpret_cast<Result (*)(Handle, int*)>(find_in_nccl(name));
    if (function != nullptr) function(communicator, &value);
    return static_cast<std::uint32_t>(value);
  };
  return {{}, ask("ncclCommUserRank"), ask("ncclCommCount"), ask("ncclCommCuDevice")};
}

// `kObserve` gets an action that makes the call, and then the call's arguments.
template <int kSerial, auto kObserve, class... Parameters>
struct NcclHook {
  static Result call(Parameters... arguments) {
    const auto function = reinterpret_cast<Result (*)(Parameters...)>(original.load());
    return kObserve([&] { return function(arguments...); }, arguments...);
  }

  static inline std::atomic<void*> original{nullptr};
};

struct NcclRow {
  const char* name;
  void* hook;
  std::atomic<void*>* original;
};

template <int kSerial, auto kObserve, class... Parameters>
NcclRow row_with(const char* name, Result (*)(const nccl::Action&, Parameters...)) {
  using Hook = NcclHook<kSerial, kObserve, Parameters...>;
  return {name, reinterpret_cast<void*>(&Hook::call), &Hook::original};
}
#define NCCL_ROW(name, ...) row_with<__COUNTER__, __VA_ARGS__>(name, __VA_ARGS__)

template <auto kRead, class = decltype(kRead)>
struct Collective;
template <auto kRead, class... Parameters>
struct Collective<kRead, nccl::Arguments (*)(Parameters...)> {
  static Result observe(const nccl::Action& action, Parameters... arguments) {
    return nccl::call_collective(kRead(arguments...), &ask_nccl, action);
  }
  static Result observe_tuned(const nccl::Action& action, Parameters... arguments, void*) {
    return observe(action, arguments...);
  }
};

template <class... Config>
Result init_rank(const nccl::Action& action, Handle* created, int size, nccl::UniqueId id, int rank,
                 Config...) {
  return nccl::init_rank(created, size, id, rank, current_device(), action);
}

Result init_scalable(const nccl::Action& action, Handle* created, int size, int rank, int id_count,
                     nccl::UniqueId* ids, void*) {
  return id_count > 0 && ids != nullptr ? init_rank(action, created, size, ids[0], rank) : action();
}

Result init_all(const nccl::Action& action, Handle* created, int size, const int*) {
  return nccl::init_all({created, static_cast<std::size_t>(std::max(size, 0))}, &ask_nccl, action);
}

Result split(const nccl::Action& action, Handle parent, int color, int, Handle* created, void*) {
  return nccl::split(parent, color, created, &ask_nccl, action);
}

Result shrink(const nccl::Action& action, Handle parent, int* excluded, int count, Handle* created,
              void*, int) {
  return nccl::shrink(parent, {excluded, static_cast<std::size_t>(std::max(count, 0))}, created,
                      &ask_nccl, action);
}

template <nccl::Ending kEnding, class... Flags>
Result end(const nccl::Action& action, Handle communicator, Flags...) {
  return nccl::end_communicator(communicator, kEnding, action);
}

Result simulate(const nccl::Action& action, void*) { return nccl::simulate_group(action); }

const std::vector<NcclRow>& nccl_rows() {
  using enum nccl::Ending;
  static const auto* const kRows = new std::vector<NcclRow>{
#define COLLECTIVE(name, parameters, kind)                                        \
  NCCL_ROW(#name, &Collective<&nccl::parameters<CollectiveKind::kind>>::observe), \
      NCCL_ROW(#name "Config",                                                    \
               &Collective<&nccl::parameters<CollectiveKind::kind>>::observe_tuned),
#include "nccl/collectives.inc"
      NCCL_ROW("ncclGroupStart", &nccl::start_group),
      NCCL_ROW("ncclGroupEnd", &nccl::end_group),
      NCCL_ROW("ncclGroupSimulateEnd", &simulate),
      NCCL_ROW("ncclCommInitRank", &init_rank<>),
      NCCL_ROW("ncclCommInitRankConfig", &init_rank<void*>),
      NCCL_ROW("ncclCommInitRankScalable", &init_scalable),
      NCCL_ROW("ncclCommInitAll", &init_all),
      NCCL_ROW("ncclCommSplit", &split),
      NCCL_ROW("ncclCommShrink", &shrink),
      NCCL_ROW("ncclCommFinalize", &end<finalize>),
      NCCL_ROW("ncclCommRevoke", &end<revoke, int>),
      NCCL_ROW("ncclCommDestroy", &end<destroy>),
      NCCL_ROW("ncclCommAbort", &end<abort>),
  };
  return *kRows;
}

bool is_nccls_caller(std::string_view library) { return !library.starts_with("libnccl.so"); }

// Returns whether the library is the process's NCCL.
bool adopt_library(const char* path) {
  void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  dlerror();
  void* known = nullptr;
  return library != nullptr &&
         (nccl_library.compare_exchange_strong(known, library) || known == library);
}

}  // namespace

void* wrap_nccl_function(const char* name, void* function) {
  const auto row = std::ranges::find_if(
      nccl_rows(), [&](const NcclRow& each) { return std::strcmp(each.name, name) == 0; });
  Dl_info module{};
  if (row == nccl_rows().end() || dladdr(function, &module) == 0 ||
      !adopt_library(module.dli_fname))
    return function;
  *row->original = function;
  return row->hook;
}

void hook_nccl_imports() {
  static std::atomic<ImportReplacer*> replacer{nullptr};
  if (replacer == nullptr) {
    if (!adopt_library("libnccl.so.2")) return;
    ImportReplacer::Replacements replacements;
    for (const NcclRow& row : nccl_rows()) {
      // What the process would be bound to, which may be another tool's hook.
      void* function = dlsym(RTLD_NEXT, row.name);
      if (function == nullptr) function = find_in_nccl(row.name);
      if (function == nullptr) continue;
      *row.original = function;
      replacements[row.name] = row.hook;
    }
    dlerror();
    replacer = new ImportReplacer(std::move(replacements), &is_nccls_caller);
  }
  replacer.load()->update();
}

}  // namespace streamsan::cuda
