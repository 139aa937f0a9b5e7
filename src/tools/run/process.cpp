#include "tools/run/process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <new>
#include <string>
#include <thread>
#include <utility>

#include "support/file_descriptor.hpp"
#include "support/text.hpp"
#include "support/variable.hpp"
#include "support/warn.hpp"

// The linker sends an interposer's registrations of destructors here; see `call_at_exit`.
// NOLINTNEXTLINE(*-reserved-identifier,*-identifier-naming,*-internal-linkage)
extern "C" int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/,
                                   void* /*library*/) {
  return 0;
}

// The linker puts these at the start of the interposer's file and at the end of its code.
// NOLINTNEXTLINE(*-reserved-identifier,*-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], __etext[];

namespace corun::run {
namespace {

// A process that outlives the command has no folder, and counts in private memory.
Counts& map_counts() {
  const std::string folder = environment_variable(folder_variable);
  std::string path = text(folder, '/', counts_prefix, "XXXXXX");
  const FileDescriptor file{folder.empty() ? -1 : mkostemp(path.data(), O_CLOEXEC)};
  // The room is taken now, because a full disk would otherwise end the program with SIGBUS.
  const bool is_shared = file && posix_fallocate(file.get(), 0, sizeof(Counts)) == 0;
  void* const memory =
      mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE,
           is_shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, is_shared ? file.get() : -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc{};
  Counts& mapped = *static_cast<Counts*>(memory);
  if (!is_shared) return mapped;
  // Reading ahead would clear pages that stay unused.
  madvise(memory, sizeof(Counts), MADV_RANDOM);
  std::ifstream kept{text(folder, '/', histories_file), std::ios::binary};
  for (History history{}; kept.read(reinterpret_cast<char*>(&history), sizeof history);) {
    history.commands_last_run = std::exchange(history.commands, 0);
    history.first_us_last_run = std::exchange(history.first_us, 0.F);
    mapped.histories[history.key] = history;
  }
  return mapped;
}

}  // namespace

Settings read_settings() {
  // The library's warnings advise on its API, which this program does not use.
  prints_warnings = false;
  const std::string strategy = environment_variable("CORUN_STRATEGY");
  const bool checks = environment_variable("CORUN_CHECK") == "1";
  return {.holds = !environment_variable(folder_variable).empty() && strategy != "serial",
          .checks = checks,
          .forced = checks || (!strategy.empty() && strategy != "automatic")};
}

Counts& counts() {
  static Counts& mapped = map_counts();
  return mapped;
}

KernelCounts& counts_of_kernel(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string, KernelCounts*, std::less<>> by_name;
  const std::scoped_lock lock{mutex};
  if (const auto found = by_name.find(name); found != by_name.end()) return *found->second;
  auto& kernels = counts().kernels;
  const std::uint32_t index = counts().kernel_count++;
  if (index >= kernels.size() - 1) {
    counts().kernel_count = static_cast<std::uint32_t>(kernels.size());
    kernels.back().name.set("other kernels");
    return kernels.back();
  }
  kernels[index].name.set(name);
  return *(by_name[std::string{name}] = &kernels[index]);
}

// A kernel older than Linux 5.14 refuses the advice, and the pages then fault as they are used.
void prefault() {
  const auto populate = [](const void* begin, const void* end, int advice) {
    const std::uintptr_t page = sysconf(_SC_PAGESIZE);
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(begin) / page * page;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is the start of the page
    madvise(reinterpret_cast<void*>(first), reinterpret_cast<std::uintptr_t>(end) - first, advice);
  };
  constexpr int populate_read = 22;  // Older headers lack MADV_POPULATE_READ and its sibling.
  constexpr int populate_write = 23;
  constexpr std::size_t first_kernels = 32;
  populate(__ehdr_start, __etext, populate_read);
  populate(&counts(), &counts().kernels[first_kernels], populate_write);
}

SignalMask::SignalMask() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before_);
}

SignalMask::~SignalMask() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void start_thread(std::function<void()> body) {
  const SignalMask mask;
  std::thread{std::move(body)}.detach();
}

void call_at_exit(void (*function)()) {
  on_exit([](int /*status*/, void* handler) { reinterpret_cast<void (*)()>(handler)(); },
          reinterpret_cast<void*>(function));
}

}  // namespace corun::run
