#pragma once

namespace streamsan::pytorch {

// Adds the TorchScript interpreter's frames to every stack.
void use_script_stacks();
// Whether this thread is inside TorchScript's interpreter.
bool is_running_script();

}  // namespace streamsan::pytorch
