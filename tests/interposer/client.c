// Uses the driver, which it finds in the way that its first argument names. It is built as a
// program and as a library, and with LINKED it is linked with the driver.

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("failed: %s\n", #condition), exit(1)))

typedef CUresult (*GetAddress)(const char*, void**, int, cuuint64_t, ...);

static void* driver;
static GetAddress get_address;
static int version = 13000;

static void* look_up(const char* symbol, const char* exported, cuuint64_t flags) {
  void* function = NULL;
  if (get_address == NULL) return dlsym(driver, exported);
  get_address(symbol, &function, version, flags, NULL);
  return function;
}

#define QUOTE(text) #text
#define EXPANDED(name) QUOTE(name)
#ifdef LINKED
#define CALL(name) name
#else
#define CALL(name) ((__typeof__(&name))look_up(#name, EXPANDED(name), 0))
#endif

int cuFutureWork(long, long, long, long, long, long, long, double, float);

static CUstream first, second;
static CUdeviceptr memory;

static void start(void) {
  CHECK(CALL(cuInit)(0) == CUDA_SUCCESS);
  CALL(cuStreamCreate)(&first, CU_STREAM_NON_BLOCKING);
  CALL(cuStreamCreate)(&second, CU_STREAM_NON_BLOCKING);
  CALL(cuMemAlloc)(&memory, 4096);
}

static void launch(const char* kernel, CUstream stream) {
  void* arguments[] = {&memory};
  CHECK(CALL(cuLaunchKernel)((CUfunction)kernel, 1, 2, 3, 4, 5, 6, 7, stream, arguments, NULL) ==
        0);
}

// Three launches, of which the last two race.
static void race(void) {
  launch("fill", first);
  CALL(cuStreamSynchronize)(first);
  CHECK(CALL(cuMemsetD8Async)(0, 0, 16, first) == CUDA_ERROR_INVALID_VALUE);
  CALL(cuMemsetD8Async)(memory, 0, 16, second);  // conflict
  CALL(cuMemsetD8Async)(memory, 0, 16, first);   // conflict
}

// The legacy stream would order the two.
static void per_thread(void) {
  CUstream blocking = NULL;
  CALL(cuStreamCreate)(&blocking, CU_STREAM_DEFAULT);
  CALL(cuMemsetD8Async)(memory, 0, 16, blocking);
  __typeof__(&cuMemsetD8Async) fill = look_up("cuMemsetD8Async", "cuMemsetD8Async_ptsz",
                                              CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  fill(memory, 0, 16, NULL);
}

static void future(void) {
  version = 99000;
  for (int i = 0; i < 2; ++i) CHECK(CALL(cuFutureWork)(1, 2, 3, 4, 5, 6, 7, 8.5, 9.5F) == 42);
  CHECK(look_up("cuFutureIdle", "cuFutureIdle", 0) != NULL);
  int (*fill)(const char*) = look_up("cuMemsetD8Async", "cuMemsetD8Async_v9", 0);
  CHECK(fill("another signature") == 43);
  launch("unchanged", first);
}

static void say(void* text) { puts(text); }

static void devices_and_kernels(void) {
  int (*questions)(void) = dlsym(driver, "mock_device_questions");
  char kernel[] = "old";
  const int before = questions();
  for (int i = 0; i < 100; ++i) launch(kernel, first);
  CHECK(questions() == before);
  CALL(cuCtxSetCurrent)((CUcontext)1);
  CALL(cuStreamCreate)(&second, CU_STREAM_NON_BLOCKING);
  CHECK(questions() == before + 1);
  // The handle comes back for another kernel.
  CALL(cuModuleUnload)(NULL);
  strcpy(kernel, "new");
  launch(kernel, second);
}

static void open_driver(const char* way) {
  const char* library = strcmp(way, "path") == 0   ? getenv("DRIVER_PATH")
                        : strcmp(way, "link") == 0 ? "libcuda.so"
                                                   : "libcuda.so.1";
  driver = dlopen(library, RTLD_NOW | (strcmp(way, "global") == 0 ? RTLD_GLOBAL : 0));
  CHECK(driver != NULL);
  if (strcmp(way, "global") == 0) driver = RTLD_DEFAULT;
  if (strcmp(way, "address-v1") == 0) get_address = dlsym(driver, "cuGetProcAddress");
  if (strcmp(way, "address") == 0) {
    get_address = dlsym(driver, "cuGetProcAddress_v2");
    get_address = look_up("cuGetProcAddress", NULL, 0);  // as the runtime does
  }
}

int run(const char* way, const char* task) {
  open_driver(way);
  if (strcmp(task, "fork") == 0) {
    CHECK(CALL(cuInit) != NULL);
    if (fork() != 0) return wait(NULL), 0;
    task = "race";
  }
  start();
  if (strcmp(task, "race") == 0) race();
  if (strcmp(task, "per-thread") == 0) per_thread();
  if (strcmp(task, "future") == 0) future();
  if (strcmp(task, "devices") == 0) devices_and_kernels();
  if (strcmp(task, "host") == 0) CHECK(CALL(cuLaunchHostFunc)(first, say, "its data") == 0);
  fflush(stdout);
  return 0;
}

int main(int count, char** arguments) { return count == 3 ? run(arguments[1], arguments[2]) : 2; }
