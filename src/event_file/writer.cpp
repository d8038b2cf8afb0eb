#include "event_file/writer.h"

#include <zstd.h>

#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/signals_blocked.h"
#include "event_file/child_recordings.h"
#include "event_file/codec.h"
#include "event_file/format.h"
#include "event_file/reader.h"

namespace streamsan {
namespace {

File create_recording(const std::string& path) {
  if (!is_recording_or_nothing(path))
    throw Error("will not overwrite " + path + ", which is no recording");
  return File::create(path);
}

}  // namespace

RecordingWriter::RecordingWriter(const std::string& path)
    : file_(create_recording(path)), compressor_(ZSTD_createCCtx(), &ZSTD_freeCCtx) {
  if (!compressor_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
  std::string header(format::kMagic);
  format::append_word(header, format::kVersion);
  file_.write(header);
}

void RecordingWriter::write(const Event& event) {
  encode(event, block_);
  if (block_.size() < kBlockBytes) return;
  finish_writing();
  const SignalsBlocked for_new_thread;
  writing_ = std::async([this, block = std::make_shared<std::string>(std::exchange(block_, {}))] {
    compress_and_write(*block);
  });
}

void RecordingWriter::finish_writing() {
  if (writing_.valid()) writing_.get();
}

void RecordingWriter::flush() {
  finish_writing();
  if (!block_.empty()) compress_and_write(block_);
  block_.clear();
}

void RecordingWriter::compress_and_write(const std::string& block) {
  std::string stored(ZSTD_compressBound(block.size()), '\0');
  const std::size_t size =
      ZSTD_compress2(compressor_.get(), stored.data(), stored.size(), block.data(), block.size());
  if (ZSTD_isError(size) != 0 || std::max(size, block.size()) > format::kMaxBlockBytes) {
    throw Error("cannot write " + file_.path() + ": an event is too large");
  }
  stored.resize(size);
  write_block(stored, block.size());
}

void RecordingWriter::close() {
  flush();
  write_block({}, 0);
}

void RecordingWriter::write_block(std::string_view stored, std::size_t raw_bytes) {
  std::string bytes;
  format::append_word(bytes, stored.size());
  format::append_word(bytes, raw_bytes);
  format::append_word(bytes, format::header_check(stored.size(), raw_bytes));
  file_.write(bytes.append(stored));
}

void write_empty_recording(const std::string& path) {
  // A pipe cannot be started over, so its reader would get this in place of the real one.
  std::error_code absent;
  if (!std::filesystem::is_fifo(path, absent)) RecordingWriter(path).close();
  remove_child_recordings(path);
}

}  // namespace streamsan
