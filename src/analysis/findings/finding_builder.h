#pragma once

// Turns the ids of one conflict into the lines, names and sides of its finding.

#include <string>

#include "analysis/findings/finding.h"
#include "analysis/findings/fix_writer.h"
#include "analysis/findings/sites.h"

namespace streamsan {

constexpr const char* verb_of(Mode mode) {
  return mode == Mode::read ? "read" : surely_writes(mode) ? "write" : "use";
}

class FindingBuilder {
 public:
  FindingBuilder(Finding start, const Actor& earlier, const Actor& later, const Symbols& symbols);

  [[nodiscard]] Stack stack(StackId id) const { return sites_.marked(id); }
  [[nodiscard]] std::string location(StackId id) const;
  // "stream A", and then the finding says once which one that is.
  std::string stream(StreamId id) { return label(id).short_phrase(); }

  void add_party(std::string action, const Actor& actor);
  void add_party(const Access& access, const Actor& actor);
  void set_memory(const Owner& owner, const Access& access, std::string description);
  // It refers to the finding's first and last parties.
  FixWriter fix_writer(PythonSources& sources);

  Finding finish();

  Finding finding;
  const Symbols& symbols;

 private:
  StreamLabel label(StreamId id);
  StreamUse use_of(const Actor& actor, const AccessSite& party);

  const Actor& earlier_;
  const Actor& later_;
  SiteChooser sites_;
  std::vector<StreamId> lettered_;
};

}  // namespace streamsan
