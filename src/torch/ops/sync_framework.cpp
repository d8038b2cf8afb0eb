#include "torch/ops/sync_framework.h"

#include <c10/util/ThreadLocalDebugInfo.h>

#include "base/immortal.h"
#include "capture/sync_mode/sync_modes.h"
#include "torch/internals/private_names.h"
#include "torch/ops/op_names.h"

namespace streamsan::pytorch {
namespace {

struct Carried final : c10::DebugInfoBase {
  SyncContext context;
};

class Framework final : public SyncFramework {
 public:
  void name_ops(bool wanted) override { set_op_names_wanted(wanted); }

  std::shared_ptr<void> carry(SyncContext context) override {
    auto carried = std::make_shared<Carried>();
    carried->context = std::move(context);
    return std::make_shared<c10::DebugInfoGuard>(kSyncContextSlot, std::move(carried));
  }

  const SyncContext* carried() override {
    const auto* carried =
        dynamic_cast<const Carried*>(c10::ThreadLocalDebugInfo::get(kSyncContextSlot));
    return carried != nullptr ? &carried->context : nullptr;
  }
};

}  // namespace
}  // namespace streamsan::pytorch

void streamsan_serve_sync_modes() {
  streamsan::set_sync_framework(&streamsan::immortal<streamsan::pytorch::Framework>());
}
