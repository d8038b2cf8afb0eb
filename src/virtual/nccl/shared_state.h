#pragma once

#include <array>
#include <atomic>
#include <map>

#include "events/collective.h"
#include "nccl/abi.h"
#include "virtual/device/shared_file.h"

namespace streamsan::virtual_nccl {

using virtual_gpu::SharedFile;

// Makes the shared memory of a new communicator. This process must live until all have joined.
nccl::UniqueId new_unique_id();
// Once they have. Does nothing for an id of another process.
void release_unique_id(const nccl::UniqueId& id);

// One rank's view of a communicator's shared memory, which begins as zeros. Not thread-safe.
// Failures throw Error.
class SharedState {
 public:
  struct Block {
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
  };
  // A rank's input to one operation.
  struct Message {
    std::atomic<std::uint64_t> posted;  // the operation's number, from 1
    CollectiveSpec spec;
    Block block;
    // The ranks share the work of a large all-reduce, chunk by chunk, in rank 0's block.
    std::atomic<std::uint64_t> claimed_chunks;
    std::atomic<std::uint64_t> reduced_chunks;
  };
  struct Member {
    std::atomic<std::uint32_t> claims;
    std::atomic<bool> has_joined;
    std::atomic<bool> is_gone;
    SharedFile::Address doorbell;
    std::array<char, 1024> reason;  // why it is gone
    std::array<char, 4096> step_log;
    // A rank that has ended one collective knows that all have ended the one before.
    std::array<Message, 2> collectives;
    std::atomic<std::uint64_t> shrinks;
    nccl::UniqueId shrunk_id;
  };
  struct Mailbox {
    std::atomic<std::uint64_t> received;
    std::array<Message, kBufferedSends + 1> messages;
  };

  SharedState(const nccl::UniqueId& id, std::uint32_t size);
  SharedState(const SharedState&) = delete;
  SharedState& operator=(const SharedState&) = delete;
  ~SharedState();

  [[nodiscard]] Member& member(std::uint32_t rank) const;
  [[nodiscard]] Mailbox& mailbox(std::uint32_t sender, std::uint32_t receiver) const;

  // Blocks are their taker's to reuse. Null bytes for one without any.
  Block take_block(std::uint64_t bytes);
  void give_back(Block block);
  std::byte* bytes_of(Block block);

 private:
  struct Header {
    std::atomic<std::uint32_t> size;
    std::atomic<std::uint64_t> block_bytes;
  };

  SharedFile file_;
  std::uint32_t size_;
  std::uint64_t table_bytes_;
  Header* header_;
  std::multimap<std::uint64_t, Block> idle_;  // by size
  std::map<std::uint64_t, std::pair<std::byte*, std::uint64_t>> mappings_;
};

}  // namespace streamsan::virtual_nccl
