#pragma once

#include <memory>
#include <string>

#include "base/file.h"
#include "events/events.h"

struct ZSTD_CCtx_s;

namespace streamsan {

// Writes events in compressed blocks, each whole or not at all readable. Failures throw Error.
class RecordingWriter {
 public:
  // Refuses to overwrite any other kind of file.
  explicit RecordingWriter(const std::string& path);

  void write(const Event& event);
  void flush();
  // Marks the recording as complete.
  void close();

 private:
  static constexpr std::size_t kBlockBytes = 128 << 10;

  void write_block(std::string_view stored, std::size_t raw_bytes);

  File file_;
  std::string block_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> compressor_;
};

// Starts a run's recording, and removes the child recordings of an earlier run.
void write_empty_recording(const std::string& path);

}  // namespace streamsan
