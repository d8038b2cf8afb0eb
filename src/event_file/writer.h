#pragma once

#include <future>
#include <memory>
#include <string>

#include "base/file.h"
#include "events/events.h"

struct ZSTD_CCtx_s;

namespace streamsan {

// Writes events in compressed blocks, each whole or not at all readable. Failures throw Error.
// A full block is compressed and written by a thread of its own, while the next one fills.
class RecordingWriter {
 public:
  // Refuses to overwrite any other kind of file.
  explicit RecordingWriter(const std::string& path);

  void write(const Event& event);
  // Returns once all events are in the file.
  void flush();
  // Marks the recording as complete.
  void close();

 private:
  static constexpr std::size_t kBlockBytes = 128 << 10;

  void finish_writing();
  void compress_and_write(const std::string& block);
  void write_block(std::string_view stored, std::size_t raw_bytes);

  File file_;
  std::string block_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> compressor_;
  std::future<void> writing_;  // last, since its end must be awaited first
};

// Starts a run's recording, and removes the child recordings of an earlier run.
void write_empty_recording(const std::string& path);

}  // namespace streamsan
