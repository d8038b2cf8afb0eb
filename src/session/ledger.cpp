#include "session/ledger.h"

#include <sys/mman.h>

#include "base/file.h"

namespace streamsan {
namespace {

Ledger* map_ledger(const std::string& directory) {
  return static_cast<Ledger*>(File::update(Ledger::path_in(directory)).map(sizeof(Ledger)));
}

}  // namespace

Ledger* Ledger::create(const std::string& directory) {
  // Written, so that the disk has given its space before anyone needs it.
  File::create(path_in(directory)).write(std::string(sizeof(Ledger), '\0'));
  return map_ledger(directory);
}

void Ledger::unmap(Ledger* ledger) { munmap(ledger, sizeof(Ledger)); }

// Sessions begin one at a time.
Ledger* Ledger::join(const std::string& directory) noexcept try {
  static auto* const kJoined = new std::pair<std::string, Ledger*>;
  if (kJoined->first != directory) *kJoined = {directory, map_ledger(directory)};
  return kJoined->second;
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace streamsan
