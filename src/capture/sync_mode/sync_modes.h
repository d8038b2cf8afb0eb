#pragma once

// Which threads want to hear of syncs. Nothing can be raised where a sync is seen, so it becomes a
// note in the mailbox of the thread that is responsible.

#include <pthread.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "events/events.h"
#include "streamsan/sync_mode.h"

namespace streamsan {

class ThreadState;

struct SyncPolicy {
  SyncMode mode = SyncMode::allow;
  bool allow_explicit = false;
};

struct SyncNote {
  SyncMode mode = SyncMode::warn;
  std::string op;
  std::string advice;
  std::optional<Frame> site;
  std::uint64_t key = 0;  // the same for the same message; zero if that is unknown

  [[nodiscard]] std::string message() const;
};

struct Mailbox {
  pthread_t owner = pthread_self();
  std::mutex mutex;
  std::vector<SyncNote> notes;
};

// One thread's own policy, and its notes.
class ThreadSyncMode {
 public:
  // None leaves the thread to the process's.
  [[nodiscard]] const std::optional<SyncPolicy>& policy() const { return policy_; }
  std::optional<SyncPolicy> exchange_policy(std::optional<SyncPolicy> policy) {
    return std::exchange(policy_, policy);
  }
  // Call on that thread, which becomes the owner.
  const std::shared_ptr<Mailbox>& mailbox() {
    if (!mailbox_) mailbox_ = std::make_shared<Mailbox>();
    return mailbox_;
  }

 private:
  std::optional<SyncPolicy> policy_;
  std::shared_ptr<Mailbox> mailbox_;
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

// Python's part.
class SyncNotifier {
 public:
  virtual ~SyncNotifier() = default;
  // Whether a warning with this key would be dropped as a repeat.
  virtual bool is_muted(std::uint64_t key) = 0;
  // A note has been left for the thread.
  virtual void notify(pthread_t owner) = 0;
};
void set_sync_notifier(SyncNotifier* notifier);

void set_process_policy(SyncPolicy policy);
SyncPolicy process_policy();
// Returns the former one. None leaves the thread to the process's.
std::optional<SyncPolicy> exchange_thread_policy(std::optional<SyncPolicy> policy);
// Null if no thread wants to hear of syncs.
std::shared_ptr<void> carry_sync_context();
std::vector<SyncNote> take_sync_notes();

bool wants_sync_note(ThreadState& thread, bool hidden);
void post_sync_note(ThreadState& thread, const HostBlocked& sync, const std::string& op);

}  // namespace streamsan
