#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "events/ids.h"

namespace streamsan {

// Makes the loaded libraries call other functions in place of those that they import by name. libc
// and this library are left alone, so a replacement can call the original.
class ImportReplacer {
 public:
  using Replacements = std::map<std::string_view, void*>;
  // Gets an object's file name, which is empty for the program.
  using Filter = bool (*)(std::string_view);

  explicit ImportReplacer(Replacements replacements, Filter applies_to = nullptr)
      : replacements_(std::move(replacements)), applies_to_(applies_to) {}

  // Covers what was loaded since the last call, and is cheap if nothing was. It takes the dynamic
  // loader's lock.
  void update();
  [[nodiscard]] const Replacements& replacements() const { return replacements_; }

 private:
  Replacements replacements_;
  Filter applies_to_;
  std::atomic<std::uint64_t> loads_seen_{0};
  std::atomic_flag is_updating_;
  std::uint64_t unloads_seen_ = 0;
  std::set<Address> bases_seen_;
};

// For an entry of a table that the loader has filled in, such as a class's virtual functions.
// Returns whether it could be written.
bool overwrite_table_entry(void** entry, void* function);

}  // namespace streamsan
