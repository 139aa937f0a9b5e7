#include "intercept/child.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <system_error>

namespace corun::intercept {
namespace {

std::vector<char*> pointers(std::vector<std::string>& strings) {
  std::vector<char*> result;
  result.reserve(strings.size() + 1);
  for (std::string& string : strings) result.push_back(string.data());
  result.push_back(nullptr);
  return result;
}

/// What /proc says about a process.
struct Process {
  pid_t parent = 0;
  std::uint64_t start = 0;
};

/// Returns nothing if the process has ended.
std::optional<Process> look_up(pid_t id) {
  std::string line;
  std::getline(std::ifstream{"/proc/" + std::to_string(id) + "/stat"}, line, '\0');
  std::istringstream fields{line.substr(line.rfind(')') + 1)};  // The name may hold anything.
  Process process;
  char state = 0;
  fields >> state >> process.parent;
  constexpr int fields_between = 17;
  std::string skipped;
  for (int i = 0; i < fields_between; ++i) fields >> skipped;
  if (!(fields >> process.start) || state == 'Z') return {};
  return process;
}

std::map<pid_t, Process> all_processes() {
  std::map<pid_t, Process> processes;
  std::error_code error;
  for (std::filesystem::directory_iterator at{"/proc", error}, end; !error && at != end;
       at.increment(error)) {
    const std::string name = at->path().filename();
    pid_t id = 0;
    std::from_chars(name.data(), name.data() + name.size(), id);
    if (id <= 0) continue;
    if (const auto process = look_up(id)) processes[id] = *process;
  }
  return processes;
}

}  // namespace

CannotStart::CannotStart(const std::string& program, int error)
    : std::runtime_error{"cannot start " + program + ": " + std::generic_category().message(error)},
      status{error == ENOENT ? 127 : 126} {}

BlockedSignals::BlockedSignals() {
  sigemptyset(&blocked_);
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGXFSZ, SIGCHLD}) {
    sigaddset(&blocked_, signal);
  }
  pthread_sigmask(SIG_BLOCK, &blocked_, &mask_before_);
  // If SIGCHLD were ignored, the program's exit status would be lost.
  const struct sigaction by_default {};
  sigaction(SIGCHLD, &by_default, &on_child_before_);
}

BlockedSignals::~BlockedSignals() {
  while (take({})) {
  }
  restore();
}

std::optional<siginfo_t> BlockedSignals::take(std::chrono::milliseconds timeout) const {
  const timespec time{timeout.count() / 1000, timeout.count() % 1000 * 1'000'000};
  siginfo_t signal{};
  if (sigtimedwait(&blocked_, &signal, &time) < 0) return {};
  return signal;
}

void BlockedSignals::restore() const {
  sigaction(SIGCHLD, &on_child_before_, nullptr);
  pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

Child::Child(std::vector<std::string> command, const Environment& environment, bool quiet_stdout,
             const BlockedSignals& signals) {
  const std::vector<char*> arguments = pointers(command);
  std::vector<std::string> entries = environment.entries();
  const std::vector<char*> variables = pointers(entries);
  // This copies no memory, and the child can leave its errno here. posix_spawn would do the same,
  // but cannot hand on an ignored SIGCHLD or run a script that names no interpreter.
  volatile int error = 0;
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
  const pid_t id = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (id == 0) {
    signals.restore();
    if (quiet_stdout) dup2(STDERR_FILENO, STDOUT_FILENO);
    execvpe(arguments.front(), arguments.data(), variables.data());
    error = errno;
    _exit(127);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
  if (id < 0) throw CannotStart{command.front(), errno};
  id_ = id;
  if (error != 0) {
    waitpid(id_, nullptr, 0);
    throw CannotStart{command.front(), error};
  }
}

void Child::forward(const siginfo_t& signal) const {
  const int number = signal.si_signo;
  if (status_ || number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ) return;
  if (signal.si_code == SI_KERNEL) {
    // A terminal signals the whole process group, but tells only the leader when it hangs up.
    const bool only_here = number == SIGALRM || (number == SIGHUP && getsid(0) == getpid());
    if (!only_here && getpgid(id_) == getpgrp()) return;
  } else if (signal.si_pid == id_) {
    return;
  }
  kill(id_, number);
}

std::optional<int> Child::poll() {
  int status = 0;
  if (!status_ && waitpid(id_, &status, WNOHANG) == id_) status_ = status;
  return status_;
}

ProcessTreeKiller::ProcessTreeKiller(pid_t program)
    : processes_{{program, look_up(program).value_or(Process{}).start}} {}

bool ProcessTreeKiller::signal_if_due() {
  constexpr std::array signals{SIGINT, SIGTERM, SIGKILL};
  constexpr std::chrono::seconds grace{2};
  const auto now = std::chrono::steady_clock::now();
  if (now >= next_signal_) {
    if (signals_sent_ == signals.size()) return false;
    add_descendants();
    for (const auto& [id, start] : processes_) kill(id, signals[signals_sent_]);
    ++signals_sent_;
    next_signal_ = now + grace;
  }
  std::erase_if(processes_, [](const auto& member) {
    const auto process = look_up(member.first);
    return !process || process->start != member.second;
  });
  return !processes_.empty();
}

void ProcessTreeKiller::add_descendants() {
  const std::map<pid_t, Process> all = all_processes();
  for (bool grew = true; grew;) {
    grew = false;
    for (const auto& [id, process] : all) {
      if (processes_.contains(process.parent)) grew |= processes_.emplace(id, process.start).second;
    }
  }
}

}  // namespace corun::intercept
