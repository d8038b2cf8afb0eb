#include "capture/hand_offs/pthread_hooks.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "capture/hand_offs/thread_roles.h"
#include "capture/host_guard/import_tables.h"
#include "capture/inputs/hand_offs.h"
#include "capture/results.h"

namespace streamsan {
namespace {

HandOffId end_of_thread(pthread_t thread) { return HandOffId{thread}; }

// Its destructor also runs for pthread_exit, which unwinds the stack.
class RunningThread {
 public:
  explicit RunningThread(const ThreadStart& start) { start.begin(); }
  RunningThread(const RunningThread&) = delete;
  RunningThread& operator=(const RunningThread&) = delete;
  ~RunningThread() {
    hand_off_destroyed(
        end_of_thread(pthread_self()));  // an earlier thread's, which had this handle
    hand_off_released(end_of_thread(pthread_self()));
  }
};

struct ThreadRoutine {
  void* (*function)(void*);
  void* argument;
  ThreadStart start;
};

void* run_thread_routine(void* owned) {
  const ThreadRoutine routine = *std::unique_ptr<ThreadRoutine>(static_cast<ThreadRoutine*>(owned));
  const RunningThread running(routine.start);
  return routine.function(routine.argument);
}

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                  void* argument) {
  auto* routine = new (std::nothrow) ThreadRoutine{function, argument};
  if (routine == nullptr) return pthread_create(thread, attributes, function, argument);
  const int result = pthread_create(thread, attributes, &run_thread_routine, routine);
  if (result != 0) std::unique_ptr<ThreadRoutine>(routine)->start.cancel();
  return result;
}

template <auto kCall, class... Rest>
int join_thread(pthread_t thread, Rest... rest) {
  const int result = kCall(thread, rest...);
  if (result == 0) hand_off_acquired(end_of_thread(thread));
  return result;
}

// The CUDA runtime is often linked into the executable, and its mutexes are recursive.
bool hands_off(const pthread_mutex_t* mutex) {
  constexpr int kTypeBits = 3;
  return (mutex->__data.__kind & kTypeBits) != PTHREAD_MUTEX_RECURSIVE;
}
bool hands_off(const pthread_rwlock_t* /*lock*/) { return true; }

template <auto kCall, class Lock, class... Rest>
int take_lock(Lock* lock, Rest... rest) {
  const int result = kCall(lock, rest...);
  if ((result == 0 || result == EOWNERDEAD) && hands_off(lock))
    hand_off_acquired(hand_off_at(lock));
  return result;
}

template <auto kCall, class Lock>
int give_lock(Lock* lock) {
  if (hands_off(lock)) hand_off_released(hand_off_at(lock));
  return kCall(lock);
}

template <auto kCall, class Object>
int destroy_object(Object* object) {
  hand_off_destroyed(hand_off_at(object));
  return kCall(object);
}

template <auto kCall, class... Rest>
int wait_for_condition(pthread_cond_t* condition, pthread_mutex_t* mutex, Rest... rest) {
  hand_off_released(hand_off_at(mutex));
  const int result = kCall(condition, mutex, rest...);
  hand_off_acquired(hand_off_at(mutex));
  return result;
}

int wait_at_barrier(pthread_barrier_t* barrier) {
  hand_off_released(hand_off_at(barrier));
  const int result = pthread_barrier_wait(barrier);
  hand_off_acquired(hand_off_at(barrier));
  return result;
}

void add_pthread_hooks(ImportReplacer::Replacements& hooks) {
  const auto add = [&](std::string_view name, auto* function) {
    hooks[name] = reinterpret_cast<void*>(function);
  };
  using Mutex = pthread_mutex_t;
  using SharedMutex = pthread_rwlock_t;
  using Time = const timespec*;
  add("pthread_create", &create_thread);
  add("pthread_join", &join_thread<pthread_join, void**>);
  add("pthread_tryjoin_np", &join_thread<pthread_tryjoin_np, void**>);
  add("pthread_timedjoin_np", &join_thread<pthread_timedjoin_np, void**, Time>);
  add("pthread_mutex_lock", &take_lock<pthread_mutex_lock, Mutex>);
  add("pthread_mutex_trylock", &take_lock<pthread_mutex_trylock, Mutex>);
  add("pthread_mutex_timedlock", &take_lock<pthread_mutex_timedlock, Mutex, Time>);
  add("pthread_mutex_clocklock", &take_lock<pthread_mutex_clocklock, Mutex, clockid_t, Time>);
  add("pthread_mutex_unlock", &give_lock<pthread_mutex_unlock, Mutex>);
  add("pthread_mutex_destroy", &destroy_object<pthread_mutex_destroy, Mutex>);
  add("pthread_rwlock_rdlock", &take_lock<pthread_rwlock_rdlock, SharedMutex>);
  add("pthread_rwlock_wrlock", &take_lock<pthread_rwlock_wrlock, SharedMutex>);
  add("pthread_rwlock_tryrdlock", &take_lock<pthread_rwlock_tryrdlock, SharedMutex>);
  add("pthread_rwlock_trywrlock", &take_lock<pthread_rwlock_trywrlock, SharedMutex>);
  add("pthread_rwlock_unlock", &give_lock<pthread_rwlock_unlock, SharedMutex>);
  add("pthread_rwlock_destroy", &destroy_object<pthread_rwlock_destroy, SharedMutex>);
  add("pthread_cond_wait", &wait_for_condition<pthread_cond_wait>);
  add("pthread_cond_timedwait", &wait_for_condition<pthread_cond_timedwait, Time>);
  add("pthread_cond_clockwait", &wait_for_condition<pthread_cond_clockwait, clockid_t, Time>);
  add("pthread_barrier_wait", &wait_at_barrier);
}

#ifdef __GLIBCXX__
// The parts of libstdc++'s threads that are not inlined into the executable.

constexpr char kStartThread[] =
    "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE";
constexpr char kMakeFutureResult[] = "_ZNSt13__future_base12_Result_baseC2Ev";

// std::thread::_State is private from GCC 13 on, but an explicit instantiation may name it.
auto* std_thread_state();
template <class State>
struct NamesStdThreadState {
  friend auto* std_thread_state() { return static_cast<State*>(nullptr); }
};
template struct NamesStdThreadState<std::thread::_State>;
using StdThreadState = std::remove_pointer_t<decltype(std_thread_state())>;

// NOLINTBEGIN(readability-identifier-naming)
class FollowedState final : public StdThreadState {
 public:
  FollowedState(std::unique_ptr<StdThreadState> state, ThreadStart start)
      : state_(std::move(state)), start_(start) {}
  void _M_run() override {
    const RunningThread running(start_);
    std::exchange(state_, nullptr)->_M_run();
  }

 private:
  std::unique_ptr<StdThreadState> state_;
  ThreadStart start_;
};
// NOLINTEND(readability-identifier-naming)

// Looked up in advance, as that takes the loader's lock.
void (*libstdcxx_start_thread)(std::thread*, std::unique_ptr<StdThreadState>, void (*)()) = nullptr;
void (*libstdcxx_make_future_result)(void*) = nullptr;

void start_std_thread(std::thread* thread, std::unique_ptr<StdThreadState> state,
                      void (*dependency)()) {
  const ThreadStart start;
  try {
    libstdcxx_start_thread(thread, std::make_unique<FollowedState>(std::move(state), start),
                           dependency);
  } catch (...) {
    start.cancel();
    throw;
  }
}

void join_std_thread(std::thread* thread) {
  const pthread_t handle = thread->native_handle();
  thread->join();
  hand_off_acquired(end_of_thread(handle));
}

void wait_for_std_condition(std::condition_variable* condition,
                            std::unique_lock<std::mutex>& lock) {
  hand_off_released(hand_off_at(lock.mutex()));
  condition->wait(lock);
  hand_off_acquired(hand_off_at(lock.mutex()));
}

// A future that is ready is read with no call at all.
void make_future_result(void* result) {
  static std::atomic_flag is_noted;
  stop_following_threads();
  if (!is_noted.test_and_set())
    add_note(
        "the program uses std::future, whose hand-offs are not seen, so its threads share one host "
        "clock");
  libstdcxx_make_future_result(result);
}

void add_libstdcxx_hooks(ImportReplacer::Replacements& hooks) {
  const auto add = [&](const char* name, auto& original, auto* replacement) {
    original = reinterpret_cast<decltype(replacement)>(dlsym(RTLD_DEFAULT, name));
    if (original != nullptr) hooks[name] = reinterpret_cast<void*>(replacement);
  };
  add(kStartThread, libstdcxx_start_thread, &start_std_thread);
  add(kMakeFutureResult, libstdcxx_make_future_result, &make_future_result);
  hooks["_ZNSt6thread4joinEv"] = reinterpret_cast<void*>(&join_std_thread);
  hooks["_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"] =
      reinterpret_cast<void*>(&wait_for_std_condition);
}
#else
void add_libstdcxx_hooks(ImportReplacer::Replacements& /*hooks*/) {}
#endif

bool is_in_executable(const void* function) {
  Dl_info info{};
  link_map* object = nullptr;
  // An executable that is not position-independent has an address for some imports too.
  Elf64_Sym* symbol = nullptr;
  dladdr1(function, &info, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT);
  if (symbol != nullptr && symbol->st_shndx == SHN_UNDEF) return false;
  return dladdr1(function, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0 &&
         object->l_name[0] == '\0';
}

bool is_executable(std::string_view object) { return object.empty(); }
bool is_libpython(std::string_view object) { return object.starts_with("libpython"); }

}  // namespace

void follow_interpreter_threads(const void* interpreter, std::vector<std::uint64_t> running) {
  ImportReplacer({{"pthread_create", reinterpret_cast<void*>(&create_thread)}},
                 is_in_executable(interpreter) ? &is_executable : &is_libpython)
      .update();
  follow_running_threads(std::move(running));
}

void follow_native_threads() {
  // The hooks allocate, so they must not run inside an allocator that is part of the executable.
  if (is_in_executable(dlsym(RTLD_DEFAULT, "malloc"))) {
    return add_note(
        "the executable has an allocator of its own, so its mutexes are not hooked, and its "
        "threads share one host clock");
  }
  ImportReplacer::Replacements hooks;
  add_pthread_hooks(hooks);
  add_libstdcxx_hooks(hooks);
  ImportReplacer(std::move(hooks), &is_executable).update();
  follow_running_threads({static_cast<std::uint64_t>(getpid())});
}

}  // namespace streamsan
