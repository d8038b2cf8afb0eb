#pragma once

namespace streamsan::pytorch {

// Adds the TorchScript interpreter's frames to every stack.
void use_script_stacks();

}  // namespace streamsan::pytorch
