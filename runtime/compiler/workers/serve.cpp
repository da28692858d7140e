#include "runtime/compiler/workers/serve.hpp"

#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <thread>

namespace hipkiln::compiler {
namespace {

constexpr int parent_check_ms = 200;
constexpr int kept_heap_bytes = 32 << 20;

// Skips the compilers' destructors, which are slow, and unsafe while another thread is compiling.
[[noreturn]] void leave(const std::string& scratch) {
  std::error_code ignored;
  std::filesystem::remove_all(scratch, ignored);
  std::_Exit(0);
}

// The socket alone won't do, since the parent's forked children keep it open. Nor will PR_SET_PDEATHSIG,
// which fires when the thread that started the worker ends.
void watch(pid_t parent, const std::string& scratch) {
  pollfd socket{.fd = worker_socket, .events = POLLRDHUP};
  while (::getppid() == parent && ::poll(&socket, 1, parent_check_ms) <= 0) continue;
  leave(scratch);
}

// A lock or a pipe of the parent's must not stay open here. Before 2.34, glibc can't close them as it spawns.
void close_inherited_descriptors() {
  std::vector<int> inherited;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    inherited.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : inherited) {
    if (descriptor > worker_socket) ::close(descriptor);
  }
}

}  // namespace

void serve_parent(int argc, char** argv, const std::function<Message(const Message&)>& answer) {
  if (argc != 3 || std::to_string(::getppid()) != argv[1]) {
    std::fputs("This program is started by the hipkiln library, and not by hand.\n", stderr);
    std::_Exit(2);
  }
  close_inherited_descriptors();
  // Or each compile faults in the thousands of pages that the last one gave back.
  ::mallopt(M_MMAP_THRESHOLD, kept_heap_bytes);
  ::mallopt(M_TRIM_THRESHOLD, 2 * kept_heap_bytes);
  const std::string scratch = argv[2];
  std::thread(watch, std::stoi(argv[1]), scratch).detach();
  for (Message request; receive_message(worker_socket, request, Deadline::max()) == Transfer::done;) {
    Message reply;
    try {
      reply = answer(request);
    } catch (const std::exception& error) {
      reply = {verb_failed, error.what()};
    }
    std::fflush(nullptr);
    if (send_message(worker_socket, reply, Deadline::max()) != Transfer::done) break;
  }
  leave(scratch);
}

CompileJob read_compile_job(const Message& message) {
  if (message.size() < 4 || message[0] != "compile")
    throw std::runtime_error("unknown request " + message[0]);
  return {.library = message[1],
          .companion = message[2],
          .source = message[3],
          .options = {message.begin() + 4, message.end()}};
}

}  // namespace hipkiln::compiler
