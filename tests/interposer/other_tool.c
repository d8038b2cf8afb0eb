// A user's own preloaded library, which wraps a function of the driver and one of libc.

#include <dlfcn.h>
#include <stdio.h>

int cuStreamSynchronize(void* stream) {
  void* library = FIND_BY_HANDLE ? dlopen("libcuda.so.1", RTLD_LAZY) : RTLD_NEXT;
  int (*next)(void*) = dlsym(library, "cuStreamSynchronize");
  puts("the tool saw a sync");
  return next(stream);
}

int fflush(FILE* file) {
  int (*next)(FILE*) = dlsym(RTLD_NEXT, "fflush");
  return next(file);
}
