// Code that is compiled for per-thread default streams calls these twins instead.

#include "virtual/runtime/transfers.h"

namespace streamsan::virtual_gpu {
namespace {

cudaStream_t own(cudaStream_t stream) { return stream != nullptr ? stream : cudaStreamPerThread; }

}  // namespace

extern "C" {

cudaError_t cudaLaunchKernel_ptsz(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                  size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, own(stream));
}
decltype(cudaLaunchKernel_ptsz) __cudaLaunchKernel_ptsz
    __attribute__((alias("cudaLaunchKernel_ptsz")));

cudaError_t cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t* given, const void* kernel,
                                     void** arguments) {
  cudaLaunchConfig_t config = *given;
  config.stream = own(config.stream);
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

cudaError_t cudaMemcpy_ptds(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
  return copy({to}, {from}, bytes, 1, cudaStreamPerThread, driver::Form::plain);
}

cudaError_t cudaMemset_ptds(void* memory, int value, size_t bytes) {
  return fill({memory}, {static_cast<std::uint32_t>(value)}, bytes, 1, cudaStreamPerThread,
              driver::Form::plain);
}

cudaError_t cudaMemcpyAsync_ptsz(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                 cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, bytes, kind, own(stream));
}

cudaError_t cudaMemsetAsync_ptsz(void* memory, int value, size_t bytes, cudaStream_t stream) {
  return cudaMemsetAsync(memory, value, bytes, own(stream));
}

cudaError_t cudaMallocAsync_ptsz(void** memory, size_t bytes, cudaStream_t stream) {
  return cudaMallocAsync(memory, bytes, own(stream));
}

cudaError_t cudaFreeAsync_ptsz(void* memory, cudaStream_t stream) {
  return cudaFreeAsync(memory, own(stream));
}

cudaError_t cudaStreamSynchronize_ptsz(cudaStream_t stream) {
  return cudaStreamSynchronize(own(stream));
}

cudaError_t cudaStreamQuery_ptsz(cudaStream_t stream) { return cudaStreamQuery(own(stream)); }

cudaError_t cudaStreamWaitEvent_ptsz(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return cudaStreamWaitEvent(own(stream), event, flags);
}

cudaError_t cudaEventRecord_ptsz(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecord(event, own(stream));
}

cudaError_t cudaLaunchHostFunc_ptsz(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return cudaLaunchHostFunc(own(stream), function, data);
}

cudaError_t cudaStreamBeginCapture_ptsz(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return cudaStreamBeginCapture(own(stream), mode);
}

cudaError_t cudaStreamEndCapture_ptsz(cudaStream_t stream, cudaGraph_t* graph) {
  return cudaStreamEndCapture(own(stream), graph);
}

cudaError_t cudaGraphLaunch_ptsz(cudaGraphExec_t executable, cudaStream_t stream) {
  return cudaGraphLaunch(executable, own(stream));
}
}

}  // namespace streamsan::virtual_gpu
