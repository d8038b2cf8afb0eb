// Modules and libraries are the same here, and so are functions and kernels. Nothing is unloaded,
// since the runtime's calls take any function that was ever handed out.

#include "base/error.h"
#include "base/file.h"
#include "virtual/driver/results.h"
#include "virtual/runtime/launches.h"

namespace streamsan::virtual_gpu {
namespace {

constexpr std::size_t kMaxImageBytes = 1 << 30;

template <class Module>
CUresult load_image(Module* module, const void* image) {
  if (image == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *module = reinterpret_cast<Module>(new DeviceCode([ptx = ptx_in(image)] { return ptx; }));
  return CUDA_SUCCESS;
}

template <class Module>
CUresult load_file(Module* module, const char* path) try {
  return load_image(module, File::open(path).read_all(kMaxImageBytes).c_str());
} catch (const Error& error) {
  return as_drivers(fail(cudaErrorFileNotFound, error.what()));
}

template <class Handle>
CUresult get_function(Handle* handle, void* module, const char* name) {
  DeviceCode& code = *static_cast<DeviceCode*>(module);
  Function& function = code.function(name);
  try {
    executor::Module* loaded = code.on_current_device();
    if (loaded != nullptr && loaded->kernel(name) == nullptr)
      return as_drivers(fail(cudaErrorSymbolNotFound));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its launch is refused, with the reason
  }
  register_function(function);
  *handle = reinterpret_cast<Handle>(&function);
  return CUDA_SUCCESS;
}

CUresult get_variable(CUdeviceptr* address, std::size_t* bytes, void* module, const char* name) {
  Range variable;
  const cudaError_t result = find_variable(*static_cast<DeviceCode*>(module), name, variable);
  if (address != nullptr) *address = variable.begin;
  if (bytes != nullptr) *bytes = variable.size();
  return as_drivers(result);
}

}  // namespace

extern "C" {

CUresult cuModuleLoad(CUmodule* module, const char* fname) { return load_file(module, fname); }
CUresult cuModuleLoadData(CUmodule* module, const void* image) { return load_image(module, image); }
CUresult cuModuleLoadFatBinary(CUmodule* module, const void* fatCubin) {
  return load_image(module, fatCubin);
}
CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned, CUjit_option*, void**) {
  return load_image(module, image);
}
CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule hmod, const char* name) {
  return get_function(hfunc, hmod, name);
}

CUresult cuModuleGetGlobal(CUdeviceptr* dptr, size_t* bytes, CUmodule hmod, const char* name) {
  return get_variable(dptr, bytes, hmod, name);
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  *mode = CU_MODULE_LAZY_LOADING;
  return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* code, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  return load_image(library, code);
}

CUresult cuLibraryLoadFromFile(CUlibrary* library, const char* fileName, CUjit_option*, void**,
                               unsigned, CUlibraryOption*, void**, unsigned) {
  return load_file(library, fileName);
}

CUresult cuLibraryUnload(CUlibrary) { return CUDA_SUCCESS; }

CUresult cuLibraryGetKernel(CUkernel* pKernel, CUlibrary library, const char* name) {
  return get_function(pKernel, library, name);
}

CUresult cuLibraryGetGlobal(CUdeviceptr* dptr, size_t* bytes, CUlibrary library, const char* name) {
  return get_variable(dptr, bytes, library, name);
}

CUresult cuLibraryGetModule(CUmodule* pMod, CUlibrary library) {
  *pMod = reinterpret_cast<CUmodule>(library);
  return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction* pFunc, CUkernel kernel) {
  *pFunc = reinterpret_cast<CUfunction>(kernel);
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* pi, CUfunction_attribute attrib, CUfunction hfunc) {
  cudaFuncAttributes all{};
  const cudaError_t result = cudaFuncGetAttributes(&all, hfunc);
  const std::map<CUfunction_attribute, int> known{
      {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, all.maxThreadsPerBlock},
      {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, all.sharedSizeBytes},
      {CU_FUNC_ATTRIBUTE_NUM_REGS, all.numRegs},
      {CU_FUNC_ATTRIBUTE_PTX_VERSION, all.ptxVersion},
      {CU_FUNC_ATTRIBUTE_BINARY_VERSION, all.binaryVersion},
      {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, all.maxDynamicSharedSizeBytes}};
  *pi = known.contains(attrib) ? known.at(attrib) : 0;
  return as_drivers(result);
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
  return as_drivers(cudaFuncSetAttribute(hfunc, static_cast<cudaFuncAttribute>(attrib), value));
}

CUresult cuKernelGetAttribute(int* pi, CUfunction_attribute attrib, CUkernel kernel, CUdevice) {
  return cuFuncGetAttribute(pi, attrib, reinterpret_cast<CUfunction>(kernel));
}

CUresult cuKernelSetAttribute(CUfunction_attribute attrib, int val, CUkernel kernel, CUdevice) {
  return cuFuncSetAttribute(reinterpret_cast<CUfunction>(kernel), attrib, val);
}

CUresult cuFuncSetCacheConfig(CUfunction, CUfunc_cache) { return CUDA_SUCCESS; }

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize) {
  return as_drivers(
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(numBlocks, func, blockSize, dynamicSMemSize));
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void** kernelParams,
                        void** extra) {
  return as_drivers(launch(function_of(f), {{gridDimX, gridDimY, gridDimZ},
                                            {blockDimX, blockDimY, blockDimZ},
                                            sharedMemBytes,
                                            hStream,
                                            kernelParams,
                                            extra}));
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY,
                                   unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                   unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                                   void** kernelParams) {
  return as_drivers(cudaLaunchCooperativeKernel(f, {gridDimX, gridDimY, gridDimZ},
                                                {blockDimX, blockDimY, blockDimZ}, kernelParams,
                                                sharedMemBytes, hStream));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** kernelParams,
                          void** extra) {
  const LaunchRequest request{{config->gridDimX, config->gridDimY, config->gridDimZ},
                              {config->blockDimX, config->blockDimY, config->blockDimZ},
                              config->sharedMemBytes,
                              config->hStream,
                              kernelParams,
                              extra};
  return as_drivers(
      launch(function_of(f), with_attributes(request, config->attrs, config->numAttrs)));
}
}

}  // namespace streamsan::virtual_gpu
