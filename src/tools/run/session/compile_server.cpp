#include "tools/run/session/compile_server.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>
#include <string>
#include <utility>

#include "kernel/assembly/compiler.hpp"
#include "kernel/fatbin/bytes.hpp"
#include "support/errors.hpp"
#include "support/thread_pool.hpp"
#include "tools/run/compile_protocol.hpp"

namespace corun::run {
namespace {

constexpr unsigned max_seconds_to_compile = 300;

CompileAnswer compile(const CompileRequest& request, const batch::Assemblers& assemblers) try {
  const auto machine_code = std::as_bytes(std::span{request.cubin});
  const fatbin::KernelCode code{.ptx = std::make_shared<ptx::Module>(request.ptx),
                                .target = request.target,
                                .cubin = fatbin::SharedBytes{machine_code},
                                .cubin_options = request.cubin_options};
  const batch::BatchCompiler compiler{code, request.entry, assemblers};
  const auto cubin_for = [&](unsigned max_registers) {
    return std::string{fatbin::as_text(compiler.compile(request.addresses, max_registers))};
  };
  CompileAnswer answer{.why_not_coarsened = compiler.why_not_coarsened(), .cubin = cubin_for(0)};
  // Only the driver can tell whether this one is needed.
  despite_failure([&] { answer.capped_cubin = cubin_for(request.register_ceiling); });
  return answer;
} catch (const batch::Refusal& refusal) {
  return {refusal.what()};
}

/// Waits until fewer compilers run than there are cores to spare. Each locks one byte of the file.
void wait_for_turn(const FileDescriptor& turns) {
  const off_t count = std::clamp(usable_cores() / 2, 1U, 4U);
  struct flock turn {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1
  };
  for (; turn.l_start < count; ++turn.l_start) {
    if (fcntl(turns.get(), F_SETLK, &turn) == 0) return;
  }
  turn.l_start = getpid() % count;  // NOLINT(clang-analyzer-core.DivideZero)
  fcntl(turns.get(), F_SETLKW, &turn);
}

void answer_request(const FileDescriptor& client, const DiskCache& cache,
                    const FileDescriptor& turns) {
  const std::string key = receive_all(client);
  if (const auto cached = cache.find(key)) return send_all(client, answer_is_cached + *cached);
  send_all(client, {&answer_is_compiling, 1});

  // The program may have found another driver than this process would, and with it another
  // compiler.
  const CompileRequest request = CompileRequest::decode(key);
  dlopen(std::filesystem::path{request.driver}
             .replace_filename("libnvidia-ptxjitcompiler.so.1")
             .c_str(),
         RTLD_NOW);
  const batch::Assemblers assemblers = batch::Assemblers::installed();
  // Another toolkit could overturn a refusal.
  const std::string refusal_key = key + assemblers.toolkit_files + "refusal";
  if (const auto refused = cache.find(refusal_key)) return send_all(client, *refused);

  wait_for_turn(turns);
  // Another process of the program may have asked for the same.
  if (const auto cached = cache.find(key)) return send_all(client, *cached);
  alarm(max_seconds_to_compile);
  const CompileAnswer answer = compile(request, assemblers);
  cache.store(answer.refusal.empty() ? key : refusal_key, answer.encode());
  send_all(client, answer.encode());
}

/// Whoever waits for the end of the command's output must not be kept waiting by the server.
void close_all_but(const std::array<int, 3>& kept) {
  const int nothing = open("/dev/null", O_RDWR);
  const int last = std::max(std::ranges::max(kept), STDERR_FILENO);
  for (int number = 0; nothing >= 0 && number <= last; ++number) {
    if (std::ranges::count(kept, number) == 0) dup2(nothing, number);
  }
  closefrom(last + 1);
}

[[noreturn]] void serve(const FileDescriptor& listener, const FileDescriptor& lifeline,
                        const FileDescriptor& turns, const DiskCache& cache) {
  constexpr int niceness = 5;
  setsid();
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + niceness);
  close_all_but({listener.get(), lifeline.get(), turns.get()});
  std::signal(SIGCHLD, SIG_IGN);
  for (;;) {
    std::array<pollfd, 2> events{{{listener.get(), POLLIN}, {lifeline.get(), POLLIN}}};
    TEMP_FAILURE_RETRY(poll(events.data(), events.size(), -1));
    if ((events[0].revents & POLLIN) == 0) _exit(0);
    const FileDescriptor client{accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (!client) _exit(1);
    if (fork() != 0) continue;
    close(listener.get());
    std::signal(SIGCHLD, SIG_DFL);
    despite_failure([&] { answer_request(client, cache, turns); });
    _exit(0);
  }
}

}  // namespace

CompileServer::CompileServer(const std::filesystem::path& folder)
    : folder_{folder}, listener_{CompilerAddress{folder}.listen()} {}

bool CompileServer::start(const DiskCache& cache, const intercept::BlockedSignals& signals) {
  const FileDescriptor listener = std::move(listener_);
  const FileDescriptor turns{
      open((folder_ / "turns").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRWXU)};
  std::array<int, 2> ends{-1, -1};
  const bool has_pipe = pipe2(ends.data(), O_CLOEXEC) == 0;
  const FileDescriptor servers_end{ends[0]};
  lifeline_ = FileDescriptor{ends[1]};
  const pid_t server = has_pipe ? fork() : -1;
  if (server != 0) return server > 0;
  signals.restore();
  serve(listener, servers_end, turns, cache);
}

}  // namespace corun::run
