#pragma once

// The headers of the driver and of CUPTI. Include this in place of any of them.

// With this macro, cuda.h declares every variant of a function under its exported name. Without, it
// declares only the newest, and renames calls to that.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#undef __CUDA_API_VERSION_INTERNAL

// Not cupti.h, which would define the old variants' structs again.
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <generated_cuda_meta.h>
