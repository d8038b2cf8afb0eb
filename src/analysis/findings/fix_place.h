#pragma once

// A place in the program for new code, and what the program's things are called there.

#include <optional>
#include <string>

#include "analysis/findings/fix.h"
#include "analysis/findings/python_source.h"
#include "events/symbols.h"

namespace streamsan {

// An access, as far as it helps to name its stream.
struct StreamUse {
  const Stack& stack;
  StreamOrigin origin;
  Stack made_at;
  std::string phrase;
  ThreadId thread{};
  bool is_host = false;
  bool is_foreign = false;     // launched on another stream than PyTorch's current one
  bool is_collective = false;  // on the stream of a process group
};

// The innermost `with` of the statement's function that seems to change the current stream.
const Statement* stream_context_of(const Statement* statement);
// What it calls runs on the streams of the forward ops, whichever is current outside.
bool is_autograd_engine(const Frame& frame);
// The next frame of the stack that does more than pass the call on, or null.
const Frame* caller_of(const Frame& frame, const Stack& stack);

class FixPlace {
 public:
  // Next to the statement of `frame`, which is part of `stack`. None if no line can go there.
  static std::optional<FixPlace> before(const Stack& stack, const Frame* frame,
                                        PythonSources& sources);
  static std::optional<FixPlace> after(const Stack& stack, const Frame* frame,
                                       PythonSources& sources);
  // After the call that the site's file makes within `with torch.cuda.stream(...)`, so that it
  // comes after all the work of that call. `later` must not be part of the call.
  static std::optional<FixPlace> after_call_on_stream(const Stack& stack, const Stack& later,
                                                      PythonSources& sources);

  [[nodiscard]] const Statement& statement() const { return *statement_; }
  // Whether a name that the frame's statement assigns or uses means the same here.
  [[nodiscard]] bool sees(std::string_view name, const Frame& frame) const;
  // Whether the access's stream is PyTorch's current one here.
  [[nodiscard]] bool is_current(const StreamUse& use) const;
  // An expression for the access's stream, or nothing. `other` helps to name a device.
  [[nodiscard]] std::string stream_of(const StreamUse& use, const StreamUse& other) const;

  // "`purpose`: before train.py:12, add", and the code.
  [[nodiscard]] Fix fix(Fix::Action action, std::string_view purpose, std::string code) const;

 private:
  FixPlace(const Stack& stack, const Frame& frame, bool is_after, PythonSources& sources);

  [[nodiscard]] bool is_in_torchscript() const;
  [[nodiscard]] std::string variable_for(const StreamUse& use) const;
  [[nodiscard]] std::string name_here(std::string name, const Frame& frame,
                                      const Stack& stack) const;
  [[nodiscard]] std::string context_for(const StreamUse& use) const;
  [[nodiscard]] std::string default_stream_for(const StreamUse& use, const StreamUse& other) const;

  const Stack* stack_;
  const Frame* frame_;
  bool is_after_;
  PythonSources* sources_;
  const Statement* statement_;
};

}  // namespace streamsan
