#include "session/step_reader.h"

#include <unistd.h>

#include "base/process.h"
#include "event_file/codec.h"
#include "session/run_files.h"
#include "session/step_log.h"

namespace streamsan {

bool StepReader::read(Log& log, JobChecker& checker) {
  constexpr std::size_t kShare = 64 << 10;
  std::optional<File> file =
      std::exchange(log.file, std::nullopt);  // which stays so after an error
  if (!file) return true;
  const bool may_grow = process_lives(writer_of(file->path()));
  const std::string news = file->read(kShare);
  log.offset += news.size();
  log.rest += news;
  Decoder decoder(log.rest);
  while (decoder.has_whole_record()) {
    const Step step = decoder.next_step();
    if (const auto* process = std::get_if<ProcessDescribed>(&step))
      log.is_virtual = process->is_virtual;
    checker.handle(log.process, step);
  }
  log.rest.erase(0, log.rest.size() - decoder.bytes_left());
  // A real job can run for weeks, and only its launcher reads the log.
  if (!log.is_virtual && !news.empty()) file->free_space_before(log.offset);
  if (may_grow || news.size() == kShare) log.file.emplace(std::move(*file));
  return news.size() < kShare;
}

bool StepReader::read_into(JobChecker& checker) {
  for (const std::string& path : files_in(directory_, StepLog::kSuffix)) {
    const auto [log, is_new] = logs_.try_emplace(path);
    if (!is_new) continue;
    log->second.process = checker.add_process();
    log->second.file.emplace(File::update(path));
  }
  bool is_all = true;
  for (auto& [path, log] : logs_) is_all &= read(log, checker);
  return is_all;
}

bool StepReader::has_other_writers() const {
  return std::ranges::any_of(logs_, [](const auto& log) {
    return log.second.file && writer_of(log.first) != static_cast<std::uint32_t>(getpid());
  });
}

}  // namespace streamsan
