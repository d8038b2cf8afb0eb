#include "ptx/fat_binary.h"

#include <zstd.h>

#include <cstdint>
#include <cstring>
#include <optional>

namespace streamsan::cuda {
namespace {

constexpr std::uint32_t kWrapperMagic = 0x466243b1;
constexpr std::uint32_t kFatMagic = 0xba55ed50;
constexpr std::uint16_t kPtxKind = 1;
constexpr std::uint64_t kLz4Flag = 0x2000;
constexpr std::uint64_t kZstdFlag = 0x8000;
constexpr std::uint64_t kMaxPtxBytes = 1 << 30;

struct FatWrapper {
  std::uint32_t magic;
  std::uint32_t version;
  const void* binary;
};

struct FatHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t bytes;
};

struct FatEntry {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t bytes;
  std::uint32_t compressed_bytes;
  std::uint32_t options;
  std::uint32_t code_version;
  std::uint32_t architecture;
  std::uint64_t name;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t raw_bytes;
};

template <class Value>
Value value_at(const void* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// An LZ4 block is literal bytes and copies of earlier output, in turn.
std::string expand_lz4(std::string_view block, std::size_t raw_bytes) {
  const auto take_byte = [&]() -> std::size_t {
    const std::size_t byte = block.empty() ? 0 : static_cast<unsigned char>(block.front());
    block.remove_prefix(block.empty() ? 0 : 1);
    return byte;
  };
  const auto take_length = [&](std::size_t length) {
    for (std::size_t more = length == 15 ? 255 : 0; more == 255; length += more) more = take_byte();
    return length;
  };
  std::string text;
  while (!block.empty() && text.size() < raw_bytes) {
    const std::size_t token = take_byte();
    const std::size_t length = take_length(token >> 4);
    const std::string_view literal = block.substr(0, length);
    text += literal;
    block.remove_prefix(literal.size());
    const std::size_t low = take_byte();
    const std::size_t distance = low | take_byte() << 8;
    if (distance == 0 || distance > text.size()) break;
    for (std::size_t left = take_length(token & 15) + 4; left > 0; --left)
      text += text[text.size() - distance];
  }
  return text;
}

std::string contents_of(const FatEntry& entry, std::string_view payload) {
  if ((entry.flags & (kLz4Flag | kZstdFlag)) == 0) return std::string(payload);
  if (entry.raw_bytes > kMaxPtxBytes) return {};
  payload = payload.substr(0, entry.compressed_bytes);
  if ((entry.flags & kLz4Flag) != 0) return expand_lz4(payload, entry.raw_bytes);
  std::string text(entry.raw_bytes, '\0');
  const std::size_t size =
      ZSTD_decompress(text.data(), text.size(), payload.data(), payload.size());
  text.resize(ZSTD_isError(size) != 0 ? 0 : size);
  return text;
}

}  // namespace

std::string_view fat_binary_at(const void* image) {
  if (value_at<std::uint32_t>(image) == kWrapperMagic) image = value_at<FatWrapper>(image).binary;
  if (image == nullptr || value_at<std::uint32_t>(image) != kFatMagic) return {};
  const auto header = value_at<FatHeader>(image);
  return {static_cast<const char*>(image), header.header_bytes + header.bytes};
}

std::string ptx_of_fat_binary(std::string_view bytes, unsigned architecture) {
  if (bytes.size() < sizeof(FatHeader)) return {};
  const auto distance = [&](const FatEntry& entry) {
    return entry.architecture <= architecture ? architecture - entry.architecture
                                              : entry.architecture;
  };
  std::optional<FatEntry> best;
  std::string_view payload;
  for (std::uint64_t at = value_at<FatHeader>(bytes.data()).header_bytes;
       at + sizeof(FatEntry) <= bytes.size();) {
    const auto entry = value_at<FatEntry>(&bytes[at]);
    at += entry.header_bytes;
    if (entry.header_bytes == 0 || at > bytes.size() || entry.bytes > bytes.size() - at) break;
    if (entry.kind == kPtxKind && (!best || distance(entry) < distance(*best))) {
      best = entry;
      payload = bytes.substr(at, entry.bytes);
    }
    at += entry.bytes;
  }
  std::string text = best ? contents_of(*best, payload) : "";
  text.resize(std::strlen(text.c_str()));
  return text;
}

}  // namespace streamsan::cuda
