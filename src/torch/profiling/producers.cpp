#include "torch/profiling/producers.h"

#include <ATen/core/Tensor.h>
#include <ATen/record_function.h>

#include <mutex>

#include "base/hash_map.h"
#include "base/immortal.h"

namespace streamsan::pytorch {
namespace {

constexpr std::size_t kSmallestSweep = 128;
constexpr std::size_t kCapacity = 1 << 20;

class Producers {
 public:
  void put(const at::Tensor& tensor, Producer producer) {
    if (!tensor.defined()) return;
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= sweep_at_) sweep();
    const auto [entry, is_new] = entries_.try_emplace(tensor.unsafeGetTensorImpl());
    if (is_new) entry.value().tensor = Weak(tensor.getIntrusivePtr());
    entry.value().producer = producer;
  }

  Producer get(const c10::TensorImpl& tensor) {
    const std::lock_guard lock(mutex_);
    const Entry* entry = lookup(entries_, &tensor);
    return entry != nullptr ? entry->producer : Producer{};
  }

  // Null stands for all.
  void forget(const c10::TensorImpl* tensor) {
    const std::lock_guard lock(mutex_);
    tensor != nullptr ? void(entries_.erase(tensor)) : entries_.clear();
  }

  std::size_t size() {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

 private:
  using Weak = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  struct Entry {
    // It holds none of the tensor's data, but no other tensor can get this address.
    Weak tensor{c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>()};
    Producer producer;
  };

  void sweep() {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      entry = entry->second.tensor.expired() ? entries_.erase(entry) : std::next(entry);
    }
    if (entries_.size() >= kCapacity / 2) entries_.clear();
    sweep_at_ = std::max(kSmallestSweep, 2 * entries_.size());
  }

  std::mutex mutex_;
  HashMap<const c10::TensorImpl*, Entry> entries_;
  std::size_t sweep_at_ = kSmallestSweep;
};

Producers& producers() { return immortal<Producers>(); }

}  // namespace

void note_outputs(const at::RecordFunction& call) {
  std::uint32_t index = 0;
  const auto note = [&](const c10::IValue& value) {
    if (value.isTensor()) producers().put(value.toTensor(), {call.handle(), index});
    ++index;
  };
  for (const c10::IValue& output : call.outputs()) {
    output.isTensorList() ? void(std::ranges::for_each(output.toListRef(), note)) : note(output);
  }
}

Producer producer_of(const c10::TensorImpl& tensor) { return producers().get(tensor); }

void forget_producer(const c10::TensorImpl& tensor) { producers().forget(&tensor); }

void forget_producers() { producers().forget(nullptr); }

std::size_t producers_kept() { return producers().size(); }

}  // namespace streamsan::pytorch
