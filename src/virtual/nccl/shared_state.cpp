#include "virtual/nccl/shared_state.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <bit>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/immortal.h"

namespace streamsan::virtual_nccl {
namespace {

constexpr std::uint64_t kSmallestBlock = 64 << 10;  // and a multiple of every page size

struct IdContents {
  std::array<char, 16> mark{"streamsan"};
  SharedFile::Address file;
  std::uint64_t time = 0;
};

struct OpenIds {
  std::mutex mutex;
  std::map<decltype(nccl::UniqueId::bytes), SharedFile> files;
};

SharedFile open_file(const nccl::UniqueId& id) {
  IdContents contents;
  const auto mark = contents.mark;
  std::memcpy(static_cast<void*>(&contents), id.bytes.data(), sizeof contents);
  if (contents.mark != mark)
    throw Error("the unique id is not from ncclGetUniqueId on the virtual GPU");
  return SharedFile::open(contents.file);
}

}  // namespace

nccl::UniqueId new_unique_id() {
  SharedFile file = SharedFile::create("streamsan-nccl");
  const IdContents contents{.file = file.address(), .time = nanoseconds_now()};
  nccl::UniqueId id;
  std::memcpy(id.bytes.data(), &contents, sizeof contents);
  const std::lock_guard lock(immortal<OpenIds>().mutex);
  immortal<OpenIds>().files.emplace(id.bytes, std::move(file));
  return id;
}

void release_unique_id(const nccl::UniqueId& id) {
  const std::lock_guard lock(immortal<OpenIds>().mutex);
  immortal<OpenIds>().files.erase(id.bytes);
}

SharedState::SharedState(const nccl::UniqueId& id, std::uint32_t size)
    : file_(open_file(id)),
      size_(size),
      table_bytes_(
          ((sizeof(Header) + size * (sizeof(Member) + size * sizeof(Mailbox))) / kSmallestBlock +
           1) *
          kSmallestBlock) {
  file_.grow(table_bytes_);
  header_ = static_cast<Header*>(file_.map(0, table_bytes_));
  std::uint32_t agreed = 0;
  if (header_->size.compare_exchange_strong(agreed, size) || agreed == size) return;
  munmap(header_, table_bytes_);
  throw Error(fmt::format("this rank counts {} ranks, and another {}", size, agreed));
}

SharedState::~SharedState() {
  munmap(header_, table_bytes_);
  for (const auto& [offset, mapping] : mappings_) munmap(mapping.first, mapping.second);
}

SharedState::Member& SharedState::member(std::uint32_t rank) const {
  return reinterpret_cast<Member*>(header_ + 1)[rank];
}

SharedState::Mailbox& SharedState::mailbox(std::uint32_t sender, std::uint32_t receiver) const {
  return reinterpret_cast<Mailbox*>(&member(size_))[std::size_t{sender} * size_ + receiver];
}

SharedState::Block SharedState::take_block(std::uint64_t bytes) {
  if (bytes == 0) return {};
  if (const auto fitting = idle_.lower_bound(bytes); fitting != idle_.end())
    return idle_.extract(fitting).mapped();
  for (const auto& [size, outgrown] : std::exchange(idle_, {}))
    file_.discard(outgrown.offset, size);
  Block block{.bytes = std::bit_ceil(std::max(bytes, kSmallestBlock))};
  block.offset = table_bytes_ + header_->block_bytes.fetch_add(block.bytes);
  file_.grow(block.offset + block.bytes);
  return block;
}

void SharedState::give_back(Block block) {
  if (block.bytes > 0) idle_.emplace(block.bytes, block);
}

std::byte* SharedState::bytes_of(Block block) {
  if (block.bytes == 0) return nullptr;
  auto known = mappings_.find(block.offset);
  if (known == mappings_.end()) {
    auto* memory = static_cast<std::byte*>(file_.map(block.offset, block.bytes));
    known = mappings_.try_emplace(block.offset, memory, block.bytes).first;
  }
  return known->second.first;
}

}  // namespace streamsan::virtual_nccl
