#pragma once

namespace streamsan::cuda {

// Calls a function of libstreamsan_torch.so, if the program has loaded libtorch. Throws Error.
void call_torch_part(const char* function);

}  // namespace streamsan::cuda
