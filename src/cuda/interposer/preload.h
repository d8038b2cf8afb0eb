#pragma once

// What libstreamsan_preload.so, which every process loads, and libstreamsan.so say to each other.

#ifdef __cplusplus
extern "C" {
#endif

enum { kStreamsanCountingStubs = 512 };

struct StreamsanPreload {
  void* driver;  // a handle of the real libcuda
  // A dlsym that returns the driver's own functions.
  void* (*find)(void* handle, const char* name);
  // Code that passes any arguments on, untouched, to what `count_call` returns for the index.
  void* (*counting_stub)(unsigned index);
};

struct StreamsanInterposer {
  // What the code at `caller` gets in place of the function that it looked up.
  void* (*wrap)(const char* name, void* function, const void* caller);
  // The same for code that is linked with the driver. `next` is what it would have been bound to.
  void* (*wrap_import)(const char* name, void* function, void* next);
  void* (*count_call)(unsigned index);
  // Called on each dlsym, which is what follows most loads of a library.
  void (*cover_new_libraries)(void);
};

// In libstreamsan.so. May be called again.
const struct StreamsanInterposer* streamsan_interpose(const struct StreamsanPreload* preload);

// What a lookup of one of NCCL's functions returns.
void* streamsan_wrap_nccl(const char* name, void* function);

#ifdef __cplusplus
}
#endif
