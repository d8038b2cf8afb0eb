// An NVTX tool, as Nsight Systems is one. It prints each call with its thread.
#include <nvtx3/nvToolsExtCuda.h>
#include <unistd.h>

#include <cstdio>

namespace {

int log_call(const char* kind, const char* text) {
  std::printf("nvtx %d %s %s\n", gettid(), kind, text);
  return std::fflush(stdout);
}
int push(const char* text) { return log_call("push", text); }
int pop() { return log_call("pop", ""); }
void name_stream(void* /*stream*/, const char* name) { log_call("name", name); }

template <class Function>
void install(NvtxGetExportTableFunc_t tables, NvtxCallbackModule module, int id, Function* hook) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  static_cast<const NvtxExportTableCallbacks*>(tables(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(module, &table, &size);
  *table[id] = reinterpret_cast<NvtxFunctionPointer>(hook);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t tables) {
  install(tables, NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushA, &push);
  install(tables, NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePop, &pop);
  install(tables, NVTX_CB_MODULE_CUDA, NVTX_CBID_CUDA_NameCuStreamA, &name_stream);
  return 1;
}
