#pragma once

// Most calls are views, allocations and wrappers, which launch nothing themselves. Taking them off
// PyTorch's list of observed ops spares each its boxing and callbacks, but hides it from all other
// observers too. So nothing stays hidden once there is another.

namespace c10 {
class OperatorHandle;
}  // namespace c10

namespace streamsan::pytorch {

void hide(const c10::OperatorHandle& op);
void show_ops_if_others_observe();
void show_ops(bool for_ever);

}  // namespace streamsan::pytorch
