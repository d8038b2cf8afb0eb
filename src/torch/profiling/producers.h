#pragma once

// Which op made each live tensor.

#include "events/events.h"

namespace at {
struct RecordFunction;
}  // namespace at
namespace c10 {
struct TensorImpl;
}  // namespace c10

namespace streamsan::pytorch {

// At the end of an op whose observer asked for outputs and ids. A list's tensors count one by one.
void note_outputs(const at::RecordFunction& call);
Producer producer_of(const c10::TensorImpl& tensor);
// Also gives up the weak references to the tensors, which torch.utils.swap_tensors forbids.
void forget_producer(const c10::TensorImpl& tensor);
void forget_producers();
std::size_t producers_kept();

}  // namespace streamsan::pytorch
