// Stands in for libcuda.so.1: just enough of a driver to be found in each of the usual ways. It
// runs nothing but host functions, and prints some of the arguments that reach it.

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Under its exported name, whatever cuda.h renames or declares.
#define DEFINE(name, ...)                      \
  int mock_##name(__VA_ARGS__) __asm__(#name); \
  int mock_##name(__VA_ARGS__)
#define SUCCEEDS(name) \
  DEFINE(name, void) { return CUDA_SUCCESS; }

static __thread int device;
static int device_questions;

DEFINE(cuInit, unsigned flags) {
  static int is_started;
  const char* injection = getenv("CUDA_INJECTION64_PATH");
  if (is_started++ == 0 && injection != NULL) {
    void* library = dlopen(injection, RTLD_LAZY);
    if (library != NULL) ((int (*)(void))dlsym(library, "InitializeInjection"))();
  }
  return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
DEFINE(cuDriverGetVersion, int* version) { return *version = 99000, CUDA_SUCCESS; }
DEFINE(cuDeviceGetCount, int* count) { return *count = 2, CUDA_SUCCESS; }
DEFINE(cuDeviceGetName, char* name) { return strcpy(name, "mock"), CUDA_SUCCESS; }
// A context is its device's number.
DEFINE(cuCtxSetCurrent, size_t context) { return device = (int)context, CUDA_SUCCESS; }
DEFINE(cuCtxGetDevice, int* current) { return ++device_questions, *current = device, CUDA_SUCCESS; }
int mock_device_questions(void) { return device_questions; }

DEFINE(cuStreamCreate, size_t* stream) {
  static size_t last = 0x1000;
  return *stream = last += 0x10, CUDA_SUCCESS;
}
DEFINE(cuMemAlloc_v2, CUdeviceptr* address) {
  static CUdeviceptr last = 0x7000000000;
  return *address = last += 1 << 20, CUDA_SUCCESS;
}
DEFINE(cuMemsetD8Async, CUdeviceptr address) {
  return address != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
DEFINE(cuMemsetD8Async_ptsz, void) { return puts("per-thread memset"), CUDA_SUCCESS; }
DEFINE(cuLaunchHostFunc, CUstream stream, CUhostFn function, void* data) {
  Dl_info module;
  dladdr((void*)function, &module);
  printf("host function of %s\n", strrchr(module.dli_fname, '/') + 1);
  return function(data), stream != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// A kernel is its name, and has one pointer.
DEFINE(cuFuncGetName, const char** name, const char* kernel) { return *name = kernel, 0; }
DEFINE(cuFuncGetParamInfo, const char* kernel, size_t index, size_t* offset, size_t* bytes) {
  *offset = 0, *bytes = sizeof(void*);
  return kernel != NULL && index == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
DEFINE(cuLaunchKernel, const char* kernel, unsigned x, unsigned y, unsigned z, unsigned block_x,
       unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** arguments,
       void** extra) {
  const int is_intact = kernel != NULL && x == 1 && y == 2 && z == 3 && block_x == 4 &&
                        block_y == 5 && block_z == 6 && shared == 7 && stream != NULL &&
                        arguments != NULL && extra == NULL;
  return is_intact ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// Functions of a later CUDA, with more arguments than fit in registers.
DEFINE(cuFutureWork, long a, long b, long c, long d, long e, long f, long g, double h, float i) {
  printf("future %ld %ld %ld %ld %ld %ld %ld %g %g\n", a, b, c, d, e, f, g, h, i);
  return 42;
}
DEFINE(cuMemsetD8Async_v9, const char* text) { return puts(text), 43; }
SUCCEEDS(cuFutureIdle)

SUCCEEDS(cuLaunchGrid)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuStreamSynchronize)

// What streamsan itself needs to find.
SUCCEEDS(cuCtxGetCurrent)
SUCCEEDS(cuCtxGetDevice_v2)
SUCCEEDS(cuFuncGetModule)
SUCCEEDS(cuGetErrorString)
SUCCEEDS(cuGraphChildGraphNodeGetGraph)
SUCCEEDS(cuGraphEventRecordNodeGetEvent)
SUCCEEDS(cuGraphEventWaitNodeGetEvent)
SUCCEEDS(cuGraphGetEdges_v2)
SUCCEEDS(cuGraphGetNodes)
SUCCEEDS(cuGraphHostNodeGetParams)
SUCCEEDS(cuGraphKernelNodeGetParams_v2)
SUCCEEDS(cuGraphMemcpyNodeGetParams)
SUCCEEDS(cuGraphMemsetNodeGetParams)
SUCCEEDS(cuGraphNodeFindInClone)
SUCCEEDS(cuGraphNodeGetType)
SUCCEEDS(cuKernelGetName)
SUCCEEDS(cuKernelGetParamInfo)
SUCCEEDS(cuPointerGetAttributes)
SUCCEEDS(cuStreamGetCaptureInfo_v3)
SUCCEEDS(cuStreamGetFlags)
DEFINE(cuStreamIsCapturing, CUstream stream, CUstreamCaptureStatus* status) {
  return (void)stream, *status = CU_STREAM_CAPTURE_STATUS_NONE, CUDA_SUCCESS;
}

int mock_cuGetProcAddress_v2(const char*, void**, int, cuuint64_t,
                             int*) __asm__("cuGetProcAddress_v2");
DEFINE(cuGetProcAddress, const char* symbol, void** function, int version, cuuint64_t flags) {
  // The first row that fits is taken.
  static const struct {
    const char* symbol;
    int since;
    cuuint64_t flags;
    void* function;
  } rows[] = {
      {"cuGetProcAddress", 12000, 0, mock_cuGetProcAddress_v2},
      {"cuGetProcAddress", 11030, 0, mock_cuGetProcAddress},
      {"cuMemsetD8Async", 98000, 0, mock_cuMemsetD8Async_v9},
      {"cuMemsetD8Async", 7000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
       mock_cuMemsetD8Async_ptsz},
      {"cuMemsetD8Async", 3020, 0, mock_cuMemsetD8Async},
      {"cuFutureWork", 98000, 0, mock_cuFutureWork},
      {"cuFutureIdle", 98000, 0, mock_cuFutureIdle},
      {"cuInit", 2000, 0, mock_cuInit},
      {"cuLaunchKernel", 4000, 0, mock_cuLaunchKernel},
      {"cuMemAlloc", 3020, 0, mock_cuMemAlloc_v2},
      {"cuStreamCreate", 2000, 0, mock_cuStreamCreate},
      {"cuStreamSynchronize", 2000, 0, mock_cuStreamSynchronize},
  };
  for (size_t i = 0; i < sizeof rows / sizeof *rows; ++i) {
    if (strcmp(rows[i].symbol, symbol) == 0 && rows[i].since <= version &&
        (rows[i].flags & ~flags) == 0)
      return *function = rows[i].function, CUDA_SUCCESS;
  }
  return *function = NULL, CUDA_ERROR_NOT_FOUND;
}
int mock_cuGetProcAddress_v2(const char* symbol, void** function, int version, cuuint64_t flags,
                             int* status) {
  const int result = mock_cuGetProcAddress(symbol, function, version, flags);
  if (status != NULL) *status = result != CUDA_SUCCESS;
  return CUDA_SUCCESS;
}
