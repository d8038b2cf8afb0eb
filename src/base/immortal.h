#pragma once

namespace streamsan {

// The process's one object of a type. It is never destroyed, because the program's threads and
// static destructors can outlive ours. Each shared library has its own, so call this in a .cpp.
template <class Type>
Type& immortal() {
  static auto* const kObject = new Type;
  return *kObject;
}

}  // namespace streamsan
