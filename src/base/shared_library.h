#pragma once

#include <dlfcn.h>
#include <fmt/format.h>

#include <string>

#include "base/error.h"

namespace streamsan {

// A library that is loaded at run time, and stays loaded.
class SharedLibrary {
 public:
  // Prefers the copy that the process has already, then `path`, then the loader's search.
  explicit SharedLibrary(const std::string& soname, const std::string& path = {})
      : soname_(soname), handle_(dlopen(soname.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    if (handle_ == nullptr && !path.empty()) handle_ = dlopen(path.c_str(), RTLD_LAZY);
    if (handle_ == nullptr) handle_ = dlopen(soname.c_str(), RTLD_LAZY);
    if (handle_ == nullptr) throw Error(dlerror());
  }

  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }

  template <class Function>
  [[nodiscard]] Function* require(const char* name) const {
    auto* function = find<Function>(name);
    if (function == nullptr) throw Error(fmt::format("{} is too old: it lacks {}", soname_, name));
    return function;
  }

 private:
  std::string soname_;
  void* handle_;
};

}  // namespace streamsan
