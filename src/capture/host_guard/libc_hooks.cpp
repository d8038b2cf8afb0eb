#include "capture/host_guard/libc_hooks.h"

#include <dlfcn.h>
#include <linux/aio_abi.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <forward_list>

#include "capture/emit.h"
#include "capture/host_guard/host_faults.h"
#include "capture/host_guard/import_tables.h"
#include "capture/host_guard/pages.h"
#include "capture/host_guard/raw_accesses.h"

// What _FORTIFY_SOURCE calls instead.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-redundant-declaration)
extern "C" ssize_t __read_chk(int, void*, size_t, size_t);
extern "C" ssize_t __pread_chk(int, void*, size_t, off_t, size_t);
extern "C" size_t __fread_chk(void*, size_t, size_t, size_t, FILE*);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-redundant-declaration)

namespace streamsan {
namespace {

class Buffers {
 public:
  void add(const void* data, std::size_t bytes, Mode mode) {
    const auto begin = reinterpret_cast<Address>(data);
    if (may_be_pinned({begin, begin + bytes})) buffers_.emplace_front(data, bytes, mode);
  }
  void add_parts(const iovec* parts, std::size_t count, Mode mode) {
    if (parts == nullptr || count > IOV_MAX) return;
    for (const iovec& part : std::span(parts, count)) add(part.iov_base, part.iov_len, mode);
  }

 private:
  std::forward_list<SystemCallBuffer> buffers_;
};

template <auto kCall, Mode kMode, class Data, class... Rest>
ssize_t with_buffer(int file, Data* data, std::size_t bytes, Rest... rest) {
  const SystemCallBuffer buffer(data, bytes, kMode);
  return kCall(file, data, bytes, rest...);
}

template <auto kCall, Mode kMode, class... Rest>
ssize_t with_parts(int file, const iovec* parts, int count, Rest... rest) {
  Buffers buffers;
  buffers.add_parts(parts, count, kMode);
  return kCall(file, parts, count, rest...);
}

template <auto kCall, Mode kMode, class Message>
ssize_t with_message(int socket, Message* message, int flags) {
  Buffers buffers;
  if (message != nullptr) buffers.add_parts(message->msg_iov, message->msg_iovlen, kMode);
  return kCall(socket, message, flags);
}

template <auto kCall, Mode kMode, class Data>
std::size_t with_items(Data* data, std::size_t size, std::size_t count, FILE* file) {
  const SystemCallBuffer buffer(data, size * count, kMode);
  return kCall(data, size, count, file);
}

std::size_t checked_fread(void* data, std::size_t room, std::size_t size, std::size_t count,
                          FILE* file) {
  const SystemCallBuffer buffer(data, size * count, Mode::write);
  return __fread_chk(data, room, size, count, file);
}

ssize_t fill_with_random(void* data, std::size_t bytes, unsigned flags) {
  const SystemCallBuffer buffer(data, bytes, Mode::write);
  return getrandom(data, bytes, flags);
}

// libaio's, which gives minus the error. The kernel takes hold of the pages during the call.
int submit_async_io(aio_context_t context, long count, iocb** requests) {
  Buffers buffers;
  for (long i = 0; requests != nullptr && i < count; ++i) {
    const iocb& request = *requests[i];
    const auto kind = request.aio_lio_opcode;
    const Mode mode = kind == IOCB_CMD_PREAD || kind == IOCB_CMD_PREADV ? Mode::write : Mode::read;
    if (kind == IOCB_CMD_PREAD || kind == IOCB_CMD_PWRITE)
      buffers.add(reinterpret_cast<const void*>(request.aio_buf), request.aio_nbytes, mode);
    if (kind == IOCB_CMD_PREADV || kind == IOCB_CMD_PWRITEV)
      buffers.add_parts(reinterpret_cast<const iovec*>(request.aio_buf), request.aio_nbytes, mode);
  }
  const long result = syscall(SYS_io_submit, context, count, requests);
  return result < 0 ? -errno : static_cast<int>(result);
}

int set_action(int number, const struct sigaction* action, struct sigaction* old) {
  return number == SIGSEGV ? exchange_fault_action(action, old) : sigaction(number, action, old);
}

sighandler_t set_handler(int number, sighandler_t handler) {
  if (number != SIGSEGV) return signal(number, handler);
  struct sigaction action{};
  struct sigaction old{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  return exchange_fault_action(&action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

std::map<std::string_view, void*> libc_replacements() {
  std::map<std::string_view, void*> all;
  const auto add = [&](std::initializer_list<std::string_view> names, auto* function) {
    for (const std::string_view name : names) all[name] = reinterpret_cast<void*>(function);
  };
  constexpr Mode kOut = Mode::read;
  constexpr Mode kIn = Mode::write;
  add({"write"}, &with_buffer<write, kOut, const void>);
  add({"pwrite", "pwrite64"}, &with_buffer<pwrite, kOut, const void, off_t>);
  add({"send"}, &with_buffer<send, kOut, const void, int>);
  add({"sendto"}, &with_buffer<sendto, kOut, const void, int, const sockaddr*, socklen_t>);
  add({"writev"}, &with_parts<writev, kOut>);
  add({"pwritev", "pwritev64"}, &with_parts<pwritev, kOut, off_t>);
  add({"pwritev2", "pwritev64v2"}, &with_parts<pwritev2, kOut, off_t, int>);
  add({"sendmsg"}, &with_message<sendmsg, kOut, const msghdr>);
  add({"fwrite"}, &with_items<fwrite, kOut, const void>);
  add({"fwrite_unlocked"}, &with_items<fwrite_unlocked, kOut, const void>);

  add({"read"}, &with_buffer<read, kIn, void>);
  add({"__read_chk"}, &with_buffer<__read_chk, kIn, void, size_t>);
  add({"pread", "pread64"}, &with_buffer<pread, kIn, void, off_t>);
  add({"__pread_chk", "__pread64_chk"}, &with_buffer<__pread_chk, kIn, void, off_t, size_t>);
  add({"recv"}, &with_buffer<recv, kIn, void, int>);
  add({"recvfrom"}, &with_buffer<recvfrom, kIn, void, int, sockaddr*, socklen_t*>);
  add({"readv"}, &with_parts<readv, kIn>);
  add({"preadv", "preadv64"}, &with_parts<preadv, kIn, off_t>);
  add({"preadv2", "preadv64v2"}, &with_parts<preadv2, kIn, off_t, int>);
  add({"recvmsg"}, &with_message<recvmsg, kIn, msghdr>);
  add({"fread"}, &with_items<fread, kIn, void>);
  add({"fread_unlocked"}, &with_items<fread_unlocked, kIn, void>);
  add({"__fread_chk"}, &checked_fread);

  add({"getrandom"}, &fill_with_random);
  add({"io_submit"}, &submit_async_io);
  add({"sigaction"}, &set_action);
  add({"signal"}, &set_handler);
  return all;
}

ImportReplacer& io_hooks() {
  static auto* const kHooks = new ImportReplacer(libc_replacements());
  return *kHooks;
}

// A fault in a thread that blocks SIGSEGV kills the process, whatever the handler.
template <auto kCall>
int set_mask(int how, const sigset_t* signals, sigset_t* old) {
  if (signals == nullptr || how == SIG_UNBLOCK) return kCall(how, signals, old);
  sigset_t blockable = *signals;
  sigdelset(&blockable, SIGSEGV);
  return kCall(how, &blockable, old);
}

ImportReplacer& mask_hooks() {
  static auto* const kHooks =
      new ImportReplacer({{"pthread_sigmask", reinterpret_cast<void*>(&set_mask<pthread_sigmask>)},
                          {"sigprocmask", reinterpret_cast<void*>(&set_mask<sigprocmask>)}});
  return *kHooks;
}

void* find_symbol(void* library, const char* name) {
  const auto hook = io_hooks().replacements().find(name);
  const void* libcs = hook != io_hooks().replacements().end() ? dlsym(RTLD_DEFAULT, name) : nullptr;
  void* found = dlsym(library, name);
  return libcs != nullptr && found == libcs ? hook->second : found;
}

ImportReplacer& lookup_hooks() {
  static auto* const kHooks = new ImportReplacer({{"dlsym", reinterpret_cast<void*>(&find_symbol)}},
                                                 &calls_foreign_functions);
  return *kHooks;
}

std::atomic<bool> hooks_io{false};

}  // namespace

// Elsewhere, what dlsym finds can depend on who calls it. Python may have ctypes built in.
bool calls_foreign_functions(std::string_view object) {
  return object.empty() || object.starts_with("libpython") || object.starts_with("_ctypes") ||
         object.starts_with("_cffi_backend");
}

void hook_libc() noexcept {
  when_active([](ThreadState&) {
    if (switches.any(Switches::guards)) hooks_io = true;
    if (!hooks_io) return;
    mask_hooks().update();
    io_hooks().update();
  });
}

void prepare_libc_hooks() noexcept {
  when_active([](ThreadState&) {
    mask_hooks().update();
    lookup_hooks().update();
    if (hooks_io) io_hooks().update();
  });
}

}  // namespace streamsan
