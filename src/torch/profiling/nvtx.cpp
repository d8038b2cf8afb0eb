#include "streamsan/nvtx.h"

#include <ATen/core/Tensor.h>
#include <nvtx3/nvToolsExtCuda.h>

#include <charconv>
#include <cstring>
#include <mutex>

#include "capture/inputs/stream_names.h"
#include "torch/internals/hidden_ops.h"
#include "torch/profiling/producers.h"

namespace streamsan {
namespace {

// A range's text, as torch.autograd.profiler.emit_nvtx words it.
class Label {
 public:
  void add(std::string_view text) {
    std::memcpy(room_for(text.size()), text.data(), text.size());
    size_ += text.size();
  }
  void add_number(std::int64_t number) {
    constexpr std::size_t kDigits = 20;
    char* first = room_for(kDigits);
    size_ += std::to_chars(first, first + kDigits, number).ptr - first;
  }

  template <class Items, class AddItem>
  void add_list(const Items& items, AddItem&& add_item) {
    add("[");
    bool is_first = true;
    for (const auto& item : items) {
      if (!std::exchange(is_first, false)) add(", ");
      add_item(item);
    }
    add("]");
  }

  const char* c_str() {
    *room_for(1) = '\0';
    return text_.data();
  }

 private:
  char* room_for(std::size_t bytes) {
    if (size_ + bytes > text_.size())
      text_.resize_for_overwrite(std::max(text_.capacity(), 2 * (size_ + bytes)));
    return text_.data() + size_;
  }

  c10::SmallVector<char, 1024> text_;
  std::size_t size_ = 0;
};

const c10::TensorImpl* tensor_in(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined() ? value.toTensor().unsafeGetTensorImpl()
                                                        : nullptr;
}

// The inputs with the tensors of lists in their places. Null is any other value.
void flatten(c10::ArrayRef<const c10::IValue> inputs,
             c10::SmallVector<const c10::TensorImpl*, 16>& tensors) {
  for (const c10::IValue& input : inputs) {
    const std::size_t before = tensors.size();
    if (input.isList() && !input.toListRef().empty() && !input.toListRef()[0].isInt()) {
      for (const c10::IValue& item : input.toListRef()) {
        if (item.isTensor()) tensors.push_back(tensor_in(item));
      }
    }
    if (tensors.size() == before) tensors.push_back(tensor_in(input));
  }
}

// Asking a nested or symbolic tensor for its sizes throws, and a subclass may run Python.
c10::IntArrayRef sizes_of(const c10::TensorImpl* tensor) {
  const bool has_plain_sizes =
      tensor != nullptr && !tensor->has_symbolic_sizes_strides() && !tensor->is_nested();
  return has_plain_sizes ? tensor->sizes_default() : c10::IntArrayRef{};
}

void add_inputs(Label& label, const at::RecordFunction& call) {
  c10::SmallVector<const c10::TensorImpl*, 16> tensors;
  flatten(call.inputs(), tensors);
  if (tensors.empty()) return;
  label.add(", sizes = ");
  label.add_list(tensors, [&](const c10::TensorImpl* tensor) {
    label.add_list(sizes_of(tensor), [&](std::int64_t size) { label.add_number(size); });
  });
  label.add(", input_op_ids = ");
  label.add_list(tensors, [&](const c10::TensorImpl* tensor) {
    const Producer producer = tensor != nullptr ? pytorch::producer_of(*tensor) : Producer{};
    label.add("(");
    label.add_number(static_cast<std::int64_t>(producer.op));
    label.add(",");
    label.add_number(producer.op != 0 ? std::int64_t{producer.output} : -1);
    label.add(")");
  });
}

template <bool kShapes>
std::unique_ptr<at::ObserverContext> push(const at::RecordFunction& call) {
  if (call.isAsync()) return nullptr;  // it ends on another thread
  Label label;
  label.add(call.name());
  if (call.seqNr() >= 0) {
    label.add(", seq = ");
    label.add_number(call.seqNr());
  }
  label.add(", op_id = ");
  label.add_number(static_cast<std::int64_t>(call.handle()));
  if (kShapes) add_inputs(label, call);
  nvtxRangePushA(label.c_str());
  return nullptr;
}

template <bool kShapes>
void pop(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
  if (call.isAsync()) return;
  nvtxRangePop();
  if (kShapes) pytorch::note_outputs(call);
}

void name_stream_for_tools(Handle stream, const std::string& name) {
  nvtxNameCuStreamA(reinterpret_cast<CUstream>(stream), name.c_str());
}

void set_open(const NvtxOptions& options, bool is_open) {
  struct Open {
    std::mutex mutex;
    std::vector<const NvtxOptions*> options;
    std::optional<at::CallbackHandle> callback;
  };
  static auto* const kOpen = new Open;
  const std::lock_guard lock(kOpen->mutex);
  is_open ? kOpen->options.push_back(&options) : void(std::erase(kOpen->options, &options));
  if (kOpen->callback) at::removeCallback(*std::exchange(kOpen->callback, {}));
  const NvtxOptions* latest = kOpen->options.empty() ? nullptr : kOpen->options.back();
  // Ops that go unseen meanwhile would leave wrong entries.
  if (latest == nullptr || !latest->shapes) pytorch::forget_producers();
  if (latest == nullptr) return;
  auto callback = latest->shapes ? at::RecordFunctionCallback(&push<true>, &pop<true>)
                                 : at::RecordFunctionCallback(&push<false>, &pop<false>);
  kOpen->callback = at::addGlobalCallback(callback.needsInputs(latest->shapes)
                                              .needsOutputs(latest->shapes)
                                              .needsIds(true)
                                              .scopes(latest->scopes));
}

}  // namespace

NvtxRanges::NvtxRanges(NvtxOptions options) : options_(std::move(options)) {
  pytorch::show_ops(true);
  on_stream_named(&name_stream_for_tools);
  set_open(options_, true);
}

// NOLINTNEXTLINE(bugprone-exception-escape): it only empties tables
NvtxRanges::~NvtxRanges() { set_open(options_, false); }

}  // namespace streamsan
