#pragma once

#include <map>
#include <set>

#include "virtual/executor/decode/draft.h"
#include "virtual/executor/decode/loaded_module.h"

namespace streamsan::executor {

// Holds what the functions of one kernel share, and puts their drafts together.
class ProgramBuilder {
 public:
  ProgramBuilder(const LoadedModule& module, std::size_t kernel);

  // One that is needed, and not yet decoded.
  std::optional<std::size_t> next_function();
  void add(FunctionDraft function) { functions_.push_back(std::move(function)); }
  // Throws Error if the kernel is too large.
  Program finish();

  [[nodiscard]] const LoadedModule& module() const { return module_; }
  Register new_register(bool is_wide) { return {++registers_, is_wide}; }
  Register preset(Preset preset);
  // Holds the label that a call returns to, until the callee has copied it.
  Register link() { return preset({Preset::Source::frame, 1}); }
  Register frame() { return preset({Preset::Source::frame}); }
  Label new_label() { return static_cast<Label>(labels_++); }
  // Labels with consecutive numbers for the same places. Returns the first.
  Label new_jump_table(const std::vector<Label>& targets);
  Label note_call(std::size_t caller, std::size_t callee);
  void note_indirect_call(std::size_t caller);
  std::uint32_t new_site() { return program_.sites++; }
  std::uint32_t text(const std::string& text);
  // Nothing for dynamic shared memory.
  std::optional<std::uint32_t> shared_offset_of(const cuda::PtxVariable& variable);

 private:
  [[nodiscard]] bool can_reach(std::size_t from, std::size_t to, std::set<std::size_t>& seen) const;
  void append(const FunctionDraft& function, const std::vector<std::uint32_t>& slots);
  void mark_polling_loops();

  const LoadedModule& module_;
  std::vector<std::size_t> needed_;  // the kernel first
  std::multimap<std::size_t, std::size_t> calls_;
  std::vector<FunctionDraft> functions_;
  std::uint32_t registers_ = 0;
  std::uint32_t labels_;
  std::vector<std::pair<Label, Label>> aliases_;
  std::map<Preset, Register> presets_;
  std::map<std::string, std::uint32_t> texts_{{"", 0}};
  std::map<const char*, std::uint32_t> shared_offsets_;  // by where their names stand in the text
  std::size_t shared_bytes_ = 0;
  std::size_t dynamic_alignment_ = 16;
  Program program_;
};

}  // namespace streamsan::executor
