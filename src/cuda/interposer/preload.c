// `streamsan run` preloads this into every process, so it is small, needs only libc, and does
// nothing until a process asks for a function of the driver. Only then is libstreamsan.so loaded.
//
// A program finds the driver's functions by linking, which the exports here take over, or by dlsym,
// which is hooked. The driver itself is loaded as ever, so its path, its absence and the functions
// that it lacks all stay as the program would see them.

#define _GNU_SOURCE
#include "cuda/interposer/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-implicit-bool-conversion): in C, a comparison is an int

#define CALLED_BY_ASSEMBLY __attribute__((used, visibility("hidden")))

typedef void* (*Dlsym)(void*, const char*);  // NOLINT(modernize-use-using)

// The integer arguments of a call that is on its way, and where it will return to.
struct SavedCall {
  void* arguments[6];
  char other_registers[152];
  const void* caller;
};

struct Export {
  const char* name;
  void* _Atomic target;
};

// Each entry point puts a function in r10 and its first argument in r11, and jumps here. The
// function returns the code that the call goes on to, with the stack and the registers as they
// were. So no signature need be known, and dlsym sees its true caller, which RTLD_NEXT depends on.
__asm__(
    ".pushsection .text\n"
    "forward_call:\n"
    ".cfi_startproc\n"
    "  sub $200, %rsp\n"
    ".cfi_adjust_cfa_offset 200\n"
    ".set .Lat, 0\n"
    ".irp register, rdi, rsi, rdx, rcx, r8, r9\n"
    "  mov %\\register, .Lat(%rsp)\n"
    "  .set .Lat, .Lat + 8\n"
    ".endr\n"
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
    "  movups %xmm\\n, 48 + 16 * \\n(%rsp)\n"
    ".endr\n"
    "  mov %r11, %rdi\n"
    "  mov %rsp, %rsi\n"
    "  call *%r10\n"
    ".set .Lat, 0\n"
    ".irp register, rdi, rsi, rdx, rcx, r8, r9\n"
    "  mov .Lat(%rsp), %\\register\n"
    "  .set .Lat, .Lat + 8\n"
    ".endr\n"
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
    "  movups 48 + 16 * \\n(%rsp), %xmm\\n\n"
    ".endr\n"
    "  add $200, %rsp\n"
    ".cfi_adjust_cfa_offset -200\n"
    "  jmp *%rax\n"
    ".cfi_endproc\n"

    ".macro exported name, route, argument\n"
    "  .globl \\name\n"
    "  .type \\name, @function\n"
    "\\name:\n"
    "  endbr64\n"
    "  lea \\argument(%rip), %r11\n"
    "  lea \\route(%rip), %r10\n"
    "  jmp forward_call\n"
    "  .size \\name, . - \\name\n"
    ".endm\n"
    "exported dlsym, route_dlsym, 0\n"

    "first_export:\n"
#define MODELLED(name, since) "exported " #name ", route_export, export_" #name "\n"
#define UNCHECKED MODELLED
#define HARMLESS(name)
#include "cuda/calls/functions.inc"
    "end_of_exports:\n"

    ".balign 32\n"
    "counting_stubs:\n"
    ".set .Lindex, 0\n"
    ".rept 512\n"
    "  endbr64\n"
    "  mov $.Lindex, %r11d\n"
    "  lea route_counted_call(%rip), %r10\n"
    "  jmp forward_call\n"
    "  .balign 32\n"
    "  .set .Lindex, .Lindex + 1\n"
    ".endr\n"
    ".popsection\n");

enum { kStubBytes = 32 };
_Static_assert(kStreamsanCountingStubs == 512 && sizeof(struct SavedCall) == 208, "as assembled");
__attribute__((visibility("hidden"))) extern char first_export[], end_of_exports[],
    counting_stubs[];

#define MODELLED(name, since) CALLED_BY_ASSEMBLY struct Export export_##name = {#name, NULL};
#define UNCHECKED MODELLED
#define HARMLESS(name)
#include "cuda/calls/functions.inc"

static const struct StreamsanInterposer* _Atomic interposer;

// libc's, or that of a library that hooks it after us.
static Dlsym next_dlsym(void) {
  static _Atomic Dlsym known;
  if (known == NULL) {
    const Dlsym from_libc = (Dlsym)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    known = (Dlsym)from_libc(RTLD_NEXT, "dlsym");
  }
  return known;
}

// The loader knows it by its soname, whatever path or link it was loaded by.
static void* open_driver(int flags) {
  static void* _Atomic driver;
  if (driver == NULL) {
    void* const handle = dlopen("libcuda.so.1", RTLD_LAZY | flags);
    if (handle != NULL) driver = handle;
  }
  return driver;
}

static void* counting_stub(unsigned index) { return counting_stubs + (size_t)index * kStubBytes; }

static void* find_in_driver(void* driver, const char* name) { return next_dlsym()(driver, name); }

static void* open_library(void) {
  Dl_info self;
  char path[PATH_MAX];
  dladdr(counting_stubs, &self);
  const char* const slash = strrchr(self.dli_fname, '/');
  const int folder_length = slash != NULL ? (int)(slash + 1 - self.dli_fname) : 0;
  snprintf(path, sizeof path, "%.*slibstreamsan.so", folder_length, self.dli_fname);
  return dlopen(path, RTLD_LAZY);
}

// Null in a process that is not to be checked, or cannot be. That is final, since the process then
// holds functions that are not wrapped.
static const struct StreamsanInterposer* load_interposer(void* driver) {
  static _Atomic bool is_off;
  if (interposer != NULL || is_off) return interposer;
  const bool is_wanted = getenv("STREAMSAN_OPTIONS") != NULL;
  void* const library = is_wanted ? open_library() : NULL;
  if (library == NULL) {
    is_off = true;
    if (is_wanted) fprintf(stderr, "streamsan: this process is not checked: %s\n", dlerror());
    return NULL;
  }
  const struct StreamsanPreload preload = {driver, &find_in_driver, &counting_stub};
  __typeof__(&streamsan_interpose) interpose = next_dlsym()(library, "streamsan_interpose");
  return interposer = interpose(&preload);
}

static int not_supported(void) {
  enum { kCudaErrorNotSupported = 801 };
  return kCudaErrorNotSupported;
}

CALLED_BY_ASSEMBLY void* route_export(struct Export* export) {
  if (export->target != NULL) return export->target;
  void* const next = next_dlsym()(RTLD_NEXT, export->name);
  // Without a driver, the caller meant a library of stubs that loads it on demand.
  void* const driver = open_driver(next != NULL ? RTLD_NOLOAD : 0);
  void* const function = driver != NULL ? find_in_driver(driver, export->name) : NULL;
  void* target = next != NULL ? next : (void*)&not_supported;
  if (function != NULL) {
    target = next != NULL ? next : function;
    if (load_interposer(driver) != NULL)
      target = interposer->wrap_import(export->name, function, target);
    export->target = target;
  }
  dlerror();
  return target;
}

CALLED_BY_ASSEMBLY void* route_counted_call(uintptr_t index) {
  return interposer->count_call((unsigned)index);
}

static void* first_argument(void* argument) { return argument; }

static void* answer(struct SavedCall* call, void* result) {
  call->arguments[0] = result;
  return (void*)&first_argument;
}

static bool is_export(const char* address) {
  return address >= first_export && address < end_of_exports;
}

// For callers that load NCCL by themselves, as through ctypes.
static void* route_nccl_lookup(struct SavedCall* call, Dlsym find) {
  void* const library = getenv("STREAMSAN_OPTIONS") != NULL ? open_library() : NULL;
  void* const function = find(call->arguments[0], call->arguments[1]);
  if (library == NULL || function == NULL) return (void*)find;
  __typeof__(&streamsan_wrap_nccl) wrap = find(library, "streamsan_wrap_nccl");
  return answer(call, wrap(call->arguments[1], function));
}

CALLED_BY_ASSEMBLY void* route_dlsym(const void* unused, struct SavedCall* call) {
  (void)unused;
  void* const handle = call->arguments[0];
  const char* const name = call->arguments[1];
  const Dlsym find = next_dlsym();
  if (interposer != NULL) interposer->cover_new_libraries();
  if (handle != RTLD_NEXT && strncmp(name, "nccl", 4) == 0) return route_nccl_lookup(call, find);
  const bool may_be_drivers = name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
  if (!may_be_drivers || handle == RTLD_NEXT) return (void*)find;

  void* const driver = open_driver(RTLD_NOLOAD);
  void* const function = driver != NULL ? find_in_driver(driver, name) : NULL;
  void* const found = find(handle, name);
  // The export must not make up a function that the process lacks.
  if (is_export(found) && function == NULL) return answer(call, find(RTLD_NEXT, name));
  if (function == NULL || found != function || load_interposer(driver) == NULL) return (void*)find;
  void* const wrapper = interposer->wrap(name, function, call->caller);
  dlerror();
  return answer(call, wrapper);
}

// NVIDIA's tools refuse to start a program that has an injection. Beside the interposer, ours is
// only a fallback, so they are spared it.
__attribute__((constructor)) static void make_room_for_profiler(void) {
  static const char* const kProfilers[] = {"ncu", "nsys", "compute-sanitizer"};
  for (size_t i = 0; i < sizeof kProfilers / sizeof *kProfilers; ++i) {
    if (strcmp(program_invocation_short_name, kProfilers[i]) != 0) continue;
    const char* const injection = getenv("CUDA_INJECTION64_PATH");
    if (injection != NULL && strstr(injection, "/libstreamsan.so") != NULL)
      unsetenv("CUDA_INJECTION64_PATH");
  }
}

// AddressSanitizer refuses to start behind any preloaded library, although this one leaves malloc
// alone. A program's own definition comes before this one, and ASAN_OPTIONS adds to it.
const char* __asan_default_options(void) {  // NOLINT(readability-identifier-naming)
  return "verify_asan_link_order=0";
}

// NOLINTEND(readability-implicit-bool-conversion)
