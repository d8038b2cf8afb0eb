#pragma once

// Writes the fixes for two accesses as code, with the program's own names. Where the source does
// not give enough, a fix is only described.

#include <optional>
#include <string>

#include "analysis/findings/fix_place.h"

namespace streamsan {

class FixWriter {
 public:
  FixWriter(StreamUse earlier, StreamUse later, PythonSources& sources)
      : earlier_(std::move(earlier)), later_(std::move(later)), sources_(sources) {}

  // Makes the later access wait for the earlier one. A capture cannot block the host instead.
  [[nodiscard]] Fix wait(bool may_go_before_later, bool is_captured = false) const;
  // Makes the host wait right after the earlier access.
  [[nodiscard]] Fix sync_after_earlier(std::string_view purpose) const;
  // For the event that is awaited at `wait`.
  [[nodiscard]] Fix record_event(const Stack& wait) const;
  // For the earlier access's tensor. PyTorch ignores the call on an alias of it.
  [[nodiscard]] Fix record_stream(const Stack& allocation, const Stack& free, bool has_alias) const;
  // Gives the earlier access, a write by the op with that schema, a tensor of its own.
  [[nodiscard]] Fix copy(std::string_view purpose, std::string_view schema) const;
  // For a tensor that the later access, a graph's replay, uses after `free`.
  [[nodiscard]] std::optional<Fix> keep_with_graph(const Stack& free) const;

  [[nodiscard]] bool is_for_collective() const { return earlier_.is_collective; }
  // The first line of the frame's `with torch.cuda.stream(...)`, or else its own.
  [[nodiscard]] std::uint32_t block_of(const Frame& frame) const;

 private:
  [[nodiscard]] std::optional<FixPlace> before(const Stack& stack) const {
    return FixPlace::before(stack, site_of(stack), sources_);
  }
  [[nodiscard]] std::optional<FixPlace> after(const Stack& stack) const {
    return FixPlace::after(stack, site_of(stack), sources_);
  }
  [[nodiscard]] bool crosses_threads() const;
  [[nodiscard]] std::vector<FixPlace> places_for_wait(bool may_go_before_later) const;
  [[nodiscard]] std::vector<FixPlace> places_before_later() const;
  [[nodiscard]] std::string handle_waits(const FixPlace& place) const;
  [[nodiscard]] std::string wait_code(const FixPlace& place) const;
  [[nodiscard]] Fix wait_for_collective(bool may_go_before_later) const;
  [[nodiscard]] std::optional<Fix> native_wait(const std::string& purpose) const;

  StreamUse earlier_;
  StreamUse later_;
  PythonSources& sources_;
};

}  // namespace streamsan
