#pragma once

// Which threads want to hear of syncs. Nothing can be raised where a sync is seen, so it becomes a
// note in the mailbox of the thread that is responsible.

#include <pthread.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/events.h"
#include "streamsan/sync_mode.h"

namespace streamsan {

struct ThreadState;

struct SyncPolicy {
  SyncMode mode = SyncMode::allow;
  bool allow_explicit = false;
};

struct SyncNote {
  SyncMode mode = SyncMode::warn;
  std::string op;
  std::string advice;
  std::optional<Frame> site;

  [[nodiscard]] std::string message() const;
};

struct Mailbox {
  pthread_t owner = pthread_self();
  std::mutex mutex;
  std::vector<SyncNote> notes;
};

// What a thread hands on to those that run its backward pass.
struct SyncContext {
  std::optional<SyncPolicy> policy;
  std::shared_ptr<Mailbox> mailbox;
  bool runs_python = false;
};

// The framework's part: it names the ops, and carries a context to its own threads.
class SyncFramework {
 public:
  virtual ~SyncFramework() = default;
  virtual void name_ops(bool wanted) = 0;
  // For as long as the result lives.
  virtual std::shared_ptr<void> carry(SyncContext context) = 0;
  virtual const SyncContext* carried() = 0;
};
void set_sync_framework(SyncFramework* framework);

// Called after a note was left for a thread that runs Python. Null removes it.
void set_doorbell(void (*ring)(pthread_t owner));

void set_process_policy(SyncPolicy policy);
SyncPolicy process_policy();
// Gives the former one. None leaves the thread to the process's.
std::optional<SyncPolicy> exchange_thread_policy(std::optional<SyncPolicy> policy);
// Null if no thread wants to hear of syncs.
std::shared_ptr<void> carry_sync_context();
std::vector<SyncNote> take_sync_notes();

bool wants_sync_note(ThreadState& thread, bool hidden);
void post_sync_note(ThreadState& thread, const HostBlocked& sync, const std::string& op);

}  // namespace streamsan
