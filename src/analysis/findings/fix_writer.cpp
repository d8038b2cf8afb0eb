#include "analysis/findings/fix_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace streamsan {
namespace {

using Action = Fix::Action;

// From `cudaStreamCreate(&name)`.
std::string native_name_of(const StreamUse& use) {
  if (use.origin.is_default) return "cudaStreamLegacy";
  const Frame* maker = site_of(use.made_at);
  const std::string_view source = maker != nullptr ? std::string_view(maker->source) : "";
  const std::size_t call = source.find("StreamCreate");
  if (call == std::string_view::npos) return {};
  const std::vector<std::string_view> arguments = arguments_of(source.substr(call), "");
  const bool is_name =
      !arguments.empty() && arguments[0].starts_with('&') && is_dotted_name(arguments[0].substr(1));
  return is_name ? std::string(arguments[0].substr(1)) : "";
}

// From `del name`.
std::string_view deleted_by(const Statement& statement) {
  if (statement.keyword() != "del") return {};
  const std::string_view name = trim(std::string_view(statement.text).substr(3));
  return is_dotted_name(name) ? name : std::string_view();
}

// The argument at that place, or with that keyword.
std::string_view passed_as(const std::vector<std::string_view>& arguments, std::size_t position,
                           std::string_view keyword) {
  for (const std::string_view argument : arguments) {
    if (const Assignment named = assignment_in(argument); named.target == keyword)
      return named.value;
  }
  return position < arguments.size() ? arguments[position] : std::string_view();
}

// The variable that the statement has the op write. A schema reads "a::b(Tensor(a!) out, ...)".
std::string_view written_by(std::string_view text, std::string_view schema) {
  const std::string_view qualified = schema.substr(0, schema.find_first_of(".("));
  const std::string_view op = qualified.substr(qualified.rfind(':') + 1);
  if (const std::string_view receiver = op.ends_with('_') ? receiver_of(text, op) : "";
      !receiver.empty() && !receiver.starts_with("torch"))
    return receiver;
  const std::vector<std::string_view> parameters = arguments_of(schema, "");
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!contains(parameters[i], "!)")) continue;
    const std::string_view keyword = parameters[i].substr(parameters[i].rfind(' ') + 1);
    if (const auto passed = passed_as(arguments_of(text, op), i, keyword); !passed.empty())
      return passed;
  }
  const std::size_t sign = outside_brackets(text).find('=');
  const bool is_augmented =
      sign != std::string::npos && sign > 0 && contains("+-*/", text.substr(sign - 1, 1));
  return is_augmented ? trim(text.substr(0, sign - 1)) : std::string_view();
}

bool is_assigned_before(std::string_view name, const Statement& user) {
  const Statement* function = user.enclosing("def");
  for (const Statement* each = user.previous; each != function; each = each->previous) {
    if (each == nullptr) break;
    if (assignment_in(each->text).target == name) return true;
  }
  return function == nullptr;
}

// What the call passes for the function's parameter `name`.
std::string_view passed_by(const Statement& call, const Frame& callee, const Statement& function,
                           std::string_view name) {
  const std::vector<std::string_view> parameters = arguments_of(function.text, callee.function);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (trim(parameters[i].substr(0, parameters[i].find_first_of(":="))) == name) {
      const std::size_t position = parameters[0] == "self" ? i - 1 : i;
      return passed_as(arguments_of(call.text, callee.function), position, name);
    }
  }
  return {};
}

}  // namespace

std::string FixWriter::wait_code(const FixPlace& place) const {
  const std::string target = place.stream_of(earlier_, later_);
  if (target.empty()) return {};
  if (later_.is_host) return target + ".synchronize()";
  const std::string waiter = place.stream_of(later_, earlier_);
  return waiter.empty() || waiter == target ? ""
                                            : fmt::format("{}.wait_stream({})", waiter, target);
}

Fix FixWriter::wait(bool may_go_before_later, bool is_captured) const {
  if (earlier_.is_collective) return wait_for_collective(may_go_before_later);
  const std::string purpose = fmt::format("make {} wait for {}", later_.phrase, earlier_.phrase);
  const Action action = later_.is_host ? Action::sync : Action::wait;
  const std::optional<FixPlace> late = may_go_before_later ? before(later_.stack) : std::nullopt;
  const Frame* first = site_of(earlier_.stack);
  const bool ends_in_time =
      may_go_before_later || (first != nullptr && std::ranges::count(later_.stack, *first) == 0);
  // The later the wait, the more of the two streams' work still overlaps.
  for (const auto& place :
       {late, FixPlace::after_call_on_stream(earlier_.stack, later_.stack, sources_),
        ends_in_time ? after(earlier_.stack) : std::nullopt}) {
    if (std::string code = place ? wait_code(*place) : ""; !code.empty())
      return place->fix(action, purpose, std::move(code));
  }
  if (late && !is_captured) {
    const bool is_elsewhere = earlier_.origin.device != later_.origin.device;
    return late->fix(Action::sync, purpose + ", or else block the host",
                     fmt::format("torch.cuda.synchronize({})",
                                 is_elsewhere ? fmt::to_string(earlier_.origin.device) : ""));
  }
  if (later_.stack.empty()) return {action, purpose + " between the two"};
  if (!may_go_before_later) {
    return {action, fmt::format("{} inside what {} calls: a wait before that line comes too early",
                                purpose, short_location(later_.stack))};
  }
  return native_wait(purpose).value_or(
      Fix{action,
          fmt::format("{} after {} and before {}", purpose, short_location(earlier_.stack),
                      short_location(later_.stack)),
          "", Fix::Anchor{*site_of(later_.stack)}});
}

std::optional<Fix> FixWriter::native_wait(const std::string& purpose) const {
  const Frame& site = *site_of(later_.stack);
  const std::string target = native_name_of(earlier_);
  const std::string waiter = native_name_of(later_);
  if (!is_native(site) || target.empty() || (!later_.is_host && waiter.empty())) return {};
  std::string code = later_.is_host
                         ? fmt::format("cudaStreamSynchronize({});", target)
                         : fmt::format(
                               "cudaEvent_t done;\n"
                               "cudaEventCreateWithFlags(&done, cudaEventDisableTiming);\n"
                               "cudaEventRecord(done, {});\n"
                               "cudaStreamWaitEvent({}, done);\n"
                               "cudaEventDestroy(done);",
                               target, waiter);
  return Fix{later_.is_host ? Action::sync : Action::wait,
             fmt::format("{}: before {}, add", purpose, short_location(site)), std::move(code),
             Fix::Anchor{site}};
}

Fix FixWriter::wait_for_collective(bool may_go_before_later) const {
  const std::string then_sync = later_.is_host ? "\ntorch.cuda.current_stream().synchronize()" : "";
  const Action action = later_.is_host ? Action::sync : Action::wait;
  const Frame* call = site_of(earlier_.stack);
  const Statement* calling = call != nullptr ? sources_.statement_at(*call) : nullptr;
  const auto [handle, value] = calling != nullptr ? assignment_in(calling->text) : Assignment{};
  const std::optional<FixPlace> place = may_go_before_later ? before(later_.stack) : std::nullopt;
  const bool is_handle =
      is_dotted_name(handle) && outside_brackets(value).ends_with(')') &&
      (contains(value, "async_op") || contains(value, "isend(") || contains(value, "irecv(")) &&
      !contains(value, "batch_isend_irecv(");
  if (place && is_handle && place->sees(handle, *call) &&
      (place->is_current(later_) || later_.is_host)) {
    return place->fix(action, "wait for the collective",
                      fmt::format("{}.wait(){}", handle, then_sync));
  }
  Fix fix{action,
          fmt::format("keep the handle that the collective at {} returns, and wait for it on {} "
                      "before {}",
                      short_location(earlier_.stack), later_.phrase, short_location(later_.stack)),
          "work.wait()" + then_sync};
  if (may_go_before_later && !later_.stack.empty()) fix.anchor = {*site_of(later_.stack)};
  return fix;
}

Fix FixWriter::sync_after_earlier(std::string_view purpose) const {
  const std::optional<FixPlace> place = after(earlier_.stack);
  if (!place) return {.text = fmt::format("{}, after {}", purpose, short_location(earlier_.stack))};
  return place->fix(Action::sync, purpose,
                    place->is_current(earlier_) ? "torch.cuda.current_stream().synchronize()"
                                                : "torch.cuda.synchronize()");
}

Fix FixWriter::record_event(const Stack& wait) const {
  const std::string purpose = "record that event on " + earlier_.phrase;
  const std::optional<FixPlace> place = after(earlier_.stack);
  const Frame* waiter = site_of(wait);
  const Statement* waiting = waiter != nullptr ? sources_.statement_at(*waiter) : nullptr;
  if (place && waiting != nullptr && waiter->file == site_of(earlier_.stack)->file) {
    const std::vector<std::string_view> arguments = arguments_of(waiting->text, ".wait_event");
    const std::string_view event =
        arguments.empty() ? receiver_of(waiting->text, "wait") : arguments[0];
    const bool is_seen = event.starts_with("self.")
                             ? place->sees(event, *waiter)
                             : waiting->enclosing("def") == place->statement().enclosing("def") &&
                                   is_assigned_before(event, place->statement()) &&
                                   waiting->file->is_whole;
    const std::string stream = place->stream_of(earlier_, later_);
    if (is_dotted_name(event) && is_seen && !stream.empty())
      return place->fix(Action::other, purpose, fmt::format("{}.record({})", event, stream));
  }
  return {.text = fmt::format("{} after {}", purpose, short_location(earlier_.stack))};
}

Fix FixWriter::record_stream(const Stack& allocation, const Stack& free, bool has_alias) const {
  const std::string purpose = fmt::format("tell the allocator that {} uses it", earlier_.phrase);
  const std::optional<FixPlace> early = after(allocation);
  const std::optional<FixPlace> late = before(free);
  const auto [target, value] = early ? assignment_in(early->statement().text) : Assignment{};
  has_alias |= early && contains(early->statement().text, "dlpack");
  // A line that calls others to allocate may get a list or a dict of tensors.
  const bool is_tensor = !target.empty() && !contains(value, "dlpack") &&
                         site_of(allocation) <= first_external_frame(allocation) &&
                         !contains("[{(", value.substr(0, 1)) && !contains(value, " for ");
  const std::string_view deleted = late && !has_alias ? deleted_by(late->statement()) : "";
  for (const auto& [place, name] : {std::pair(early, is_tensor ? target : ""), {late, deleted}}) {
    const std::string stream = name.empty() ? "" : place->stream_of(earlier_, later_);
    if (!stream.empty() && !earlier_.is_collective)
      return place->fix(Action::record_stream, purpose,
                        fmt::format("{}.record_stream({})", name, stream));
  }
  const std::string stream = early ? early->stream_of(earlier_, later_) : "";
  Fix fix{Action::record_stream,
          fmt::format("{}: for each tensor that {} allocates{}, before {} frees it, call", purpose,
                      short_location(allocation), has_alias ? ", and not for an alias" : "",
                      short_location(free)),
          fmt::format("tensor.record_stream({})",
                      !stream.empty() ? stream
                      : earlier_.origin.is_default
                          ? "torch.cuda.default_stream()"
                          : replaced(replaced(earlier_.phrase, " ", "_"), "\"", ""))};
  if (!allocation.empty()) fix.anchor = {*site_of(allocation), true};
  return fix;
}

// A function that writes into its parameter has a caller that wants the result, so the copy is made
// where the tensor is a variable of its own.
Fix FixWriter::copy(std::string_view purpose, std::string_view schema) const {
  const Stack& stack = earlier_.stack;
  const Frame* frame = site_of(stack);
  std::optional<FixPlace> place = before(stack);
  std::string_view name = place ? written_by(place->statement().text, schema) : "";
  while (is_dotted_name(name) && !contains(name, ".")) {
    if (is_assigned_before(name, place->statement()))
      return place->fix(Action::copy, purpose, fmt::format("{0} = {0}.clone()", name));
    const Statement& function = *place->statement().enclosing("def");
    const Frame& callee = *frame;
    frame = std::find_if(frame + 1, stack.data() + stack.size(),
                         [](const Frame& each) { return !each.internal && !is_forwarding(each); });
    if (frame == stack.data() + stack.size()) break;
    place = FixPlace::before(stack, frame, sources_);
    name = place ? passed_by(place->statement(), callee, function, name) : "";
  }
  return {Action::copy, fmt::format("{}: let {} write to a clone() of the tensor", purpose,
                                    short_location(stack))};
}

std::optional<Fix> FixWriter::keep_with_graph(const Stack& free) const {
  const std::optional<FixPlace> place = before(free);
  const std::optional<FixPlace> replay = before(later_.stack);
  if (!place || !replay || place->statement().file != replay->statement().file) return std::nullopt;
  const std::string_view tensor = deleted_by(place->statement());
  const std::string_view graph = receiver_of(replay->statement().text, "replay");
  if (tensor.empty() || graph.empty() ||
      place->statement().enclosing("def") != replay->statement().enclosing("def"))
    return std::nullopt;
  return place->fix(
      Action::other, "keep the tensor alive for as long as the graph",
      fmt::format("{}.kept_{} = {}", graph, tensor.substr(tensor.rfind('.') + 1), tensor));
}

}  // namespace streamsan
