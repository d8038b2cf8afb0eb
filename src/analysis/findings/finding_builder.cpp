#include "analysis/findings/finding_builder.h"

#include <fmt/format.h>

#include "base/text.h"

namespace streamsan {

FindingBuilder::FindingBuilder(Finding start, const Actor& earlier, const Actor& later,
                               const Symbols& symbols)
    : finding(std::move(start)),
      symbols(symbols),
      earlier_(earlier),
      later_(later),
      sites_(earlier, later, symbols) {}

std::string FindingBuilder::location(StackId id) const {
  const Stack frames = stack(id);
  return frames.empty() ? "an unknown line" : short_location(frames);
}

StreamLabel FindingBuilder::label(StreamId id) {
  StreamLabel label = symbols.label(id);
  const StreamOrigin origin = symbols.origin(id);
  if (!is_set(id) || origin.is_default || origin.is_named) return label;
  const std::size_t place = std::ranges::find(lettered_, id) - lettered_.begin();
  label.letter = std::string(1, static_cast<char>('A' + place));
  if (place == lettered_.size()) {
    lettered_.push_back(id);
    finding.streams.push_back(
        {label.letter, label.name, is_set(origin.made_at), sites_.origin_of(id)});
  }
  return label;
}

void FindingBuilder::add_party(std::string action, const Actor& actor) {
  finding.parties.push_back({.action = std::move(action),
                             .op = symbols.name(actor.source.op).name,
                             .stream = label(actor.stream),
                             .stack = sites_.marked(actor.source.stack, actor.stream),
                             .origin_stack = stack(actor.source.origin_stack)});
}

void FindingBuilder::add_party(const Access& access, const Actor& actor) {
  add_party(verb_of(access.mode), actor);
  finding.parties.back().tensor = symbols.describe(access.tensor);
}

void FindingBuilder::set_memory(const Owner& owner, const Access& access, std::string description) {
  if (description.empty()) {
    const std::uint64_t bytes = owner.serial != 0 ? owner.bytes : access.footprint.range().size();
    description = fmt::format("{} bytes", bytes);
  }
  finding.memory = {.description = std::move(description),
                    .address = access.footprint.range().begin,
                    .allocated_on = owner.serial != 0 ? label(owner.stream) : StreamLabel{},
                    .allocated_at = sites_.marked(owner.allocated_at, owner.stream),
                    .freed_at = stack(owner.freed_at)};
}

StreamUse FindingBuilder::use_of(const Actor& actor, const AccessSite& party) {
  const StreamOrigin origin = symbols.origin(actor.stream);
  const bool is_made_natively = !origin.is_default && !is_set(origin.made_at);
  return {.stack = party.stack,
          .origin = origin,
          .made_at = is_set(origin.made_at) ? sites_.origin_of(actor.stream) : Stack(),
          .phrase = stream(actor.stream),
          .thread = actor.thread,
          .is_host = !is_set(actor.stream),
          .is_foreign = is_set(actor.source.ignored_stream),
          .is_collective =
              is_made_natively && (contains(party.op, "c10d") || party.op.starts_with("nccl"))};
}

FixWriter FindingBuilder::fix_writer(PythonSources& sources) {
  return {use_of(earlier_, finding.parties.front()), use_of(later_, finding.parties.back()),
          sources};
}

Finding FindingBuilder::finish() {
  if (const Frame* frame = sites_.package_at_fault())
    finding.package = {std::string(package_of(*frame)), frame->version};
  finding.fix = format_fixes(finding.fixes);
  return std::move(finding);
}

}  // namespace streamsan
