#include "capture/stacks/names.h"

#include "capture/stacks/interner.h"

namespace streamsan {

NameId intern_name(const std::string& name, const std::string& schema) {
  return interner().name(name, schema, this_thread());
}

void add_internal_prefix(const std::string& prefix) { interner().add_internal_prefix(prefix); }

}  // namespace streamsan
