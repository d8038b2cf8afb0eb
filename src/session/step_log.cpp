#include "session/step_log.h"

#include <unistd.h>

#include <utility>

#include "event_file/codec.h"
#include "session/run_files.h"

namespace streamsan {

void StepLog::add(const Step& step) { encode_step(step, unwritten_); }

void StepLog::flush(const std::string& directory) {
  const std::string bytes = std::exchange(unwritten_, {});
  if (directory.empty() || has_failed_) return;
  has_failed_ = true;
  if (!file_) file_.emplace(File::create(new_file_in(directory, kSuffix)));
  file_->write(bytes);
  has_failed_ = false;
}

}  // namespace streamsan
