#include "torch/ops/script_stacks.h"

#include <torch/csrc/jit/runtime/interpreter.h>

#include "base/hash_map.h"
#include "base/immortal.h"
#include "capture/stacks/stacks.h"

namespace streamsan::pytorch {
namespace {

// Between ops the interpreter may be half way through pushing or popping a frame.
std::vector<torch::jit::StackEntry> entries(bool inside_op) {
  return inside_op ? torch::jit::currentCallstack() : std::vector<torch::jit::StackEntry>{};
}

class ScriptStacks final : public StackProvider {
 public:
  std::uint64_t fingerprint(bool inside_op) override {
    std::uint64_t hash = 0;
    for (const auto& entry : entries(inside_op)) {
      const auto& source = entry.range.source();
      if (!source) continue;
      hash = mix(hash, reinterpret_cast<std::uintptr_t>(source.get()));
      hash = mix(mix(hash, source->starting_line_no()), entry.range.start());
    }
    return hash;
  }

  void append_frames(bool inside_op, Stack& stack) override {
    const std::size_t first = stack.size();
    for (const auto& entry : entries(inside_op)) {
      // A module that was loaded remembers the lines that it was scripted from.
      const auto range = entry.range.findSourceRangeThatGenerated().value_or(entry.range);
      if (const auto place = range.file_line_col()) {
        const auto& [file, line, column] = *place;
        stack.push_back({file, entry.filename, static_cast<std::uint32_t>(line)});
      }
    }
    std::reverse(stack.begin() + static_cast<std::ptrdiff_t>(first), stack.end());
  }
};

}  // namespace

bool is_running_script() { return torch::jit::in_torchscript_runtime(); }

void use_script_stacks() { set_stack_provider(Language::torchscript, &immortal<ScriptStacks>()); }

}  // namespace streamsan::pytorch
