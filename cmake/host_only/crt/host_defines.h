#pragma once

// The CUDA headers that come with PyTorch lack crt/. Host code needs only these marks from it.

#define __host__
#define __device__
#define __global__
#define __device_builtin__
#define __cudart_builtin__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define CUDARTAPI
#define CUDARTAPI_CDECL
