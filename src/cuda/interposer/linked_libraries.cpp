#include "cuda/interposer/linked_libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <unwind.h>

#include <atomic>
#include <cctype>
#include <cstring>
#include <vector>

#include "base/loader_counts.h"
#include "capture/host_guard/import_tables.h"
#include "capture/host_guard/libc_hooks.h"
#include "cuda/calls/function_table.h"
#include "cuda/interposer/lookups.h"
#include "cuda/interposer/tools.h"
#include "cuda/nccl/nccl_hooks.h"

namespace streamsan::cuda {
namespace {

// Whether the loader called us, through a library's constructor.
bool is_inside_loader() {
  bool found = false;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* result) {
        Dl_info module{};
        if (dladdr(reinterpret_cast<void*>(_Unwind_GetIP(context)), &module) == 0 ||
            reinterpret_cast<Address>(module.dli_fbase) != getauxval(AT_BASE))
          return _URC_NO_REASON;
        *static_cast<bool*>(result) = true;
        return _URC_END_OF_STACK;
      },
      &found);
  return found;
}

// Those of the library's symbols are among them.
std::vector<const char*> dynamic_strings(void* library) {
  link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return {};
  Address begin = 0;
  std::size_t bytes = 0;
  for (const Elf64_Dyn* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) begin = entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRSZ) bytes = entry->d_un.d_val;
  }
  // The loader has made most objects' addresses absolute.
  const auto* text =
      reinterpret_cast<const char*>(begin < map->l_addr ? map->l_addr + begin : begin);
  std::vector<const char*> strings;
  for (std::size_t at = 0; at < bytes; at += std::strlen(text + at) + 1)
    strings.push_back(text + at);
  return strings;
}

ImportReplacer::Replacements replacements_for(const StreamsanPreload& preload) {
  ImportReplacer::Replacements replacements;
  for (const char* name : dynamic_strings(preload.driver)) {
    if (!std::string_view(name).starts_with("cu") || std::isupper(name[2]) == 0) continue;
    const FunctionRow* row = find_function(name);
    void* function = preload.find(preload.driver, name);
    if (function == nullptr || (row != nullptr && row->meaning == Meaning::harmless)) continue;
    replacements[name] =
        row != nullptr ? preload.find(RTLD_DEFAULT, name) : wrap_function(name, function, function);
  }
  return replacements;
}

bool needs_our_dlsym(std::string_view library) {
  return is_program(library) && !calls_foreign_functions(library);
}

struct Replacers {
  explicit Replacers(const StreamsanPreload& preload)
      : functions(replacements_for(preload), &is_program),
        lookups({{"dlsym", preload.find(RTLD_DEFAULT, "dlsym")}}, &needs_our_dlsym) {}

  ImportReplacer functions;
  ImportReplacer lookups;
};

}  // namespace

void redirect_new_imports(const StreamsanPreload& preload) {
  static std::atomic<std::uint64_t> covered{0};
  static std::atomic_flag is_busy;
  static Replacers* replacers = nullptr;
  const std::uint64_t loaded = loader_counts().loads;
  if (loaded == covered || is_busy.test_and_set()) return;
  // A replacer opens each library, which inside the loader would run other constructors before
  // their turn.
  if (!is_inside_loader()) {
    if (replacers == nullptr) replacers = new Replacers(preload);
    replacers->functions.update();
    replacers->lookups.update();
    hook_nccl_imports();
    covered = loaded;
  }
  is_busy.clear();
}

}  // namespace streamsan::cuda
