#include "runtime/compiler/worker.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "cache/privacy.hpp"
#include "runtime/compiler/workers/serve.hpp"

namespace hipkiln::compiler {
namespace {

namespace fs = std::filesystem;
using cache::Descriptor;

constexpr std::size_t most_output_bytes = 16384;

// hipRTC unpacks a few megabytes of headers and libraries, and fails with an empty log if they don't fit.
constexpr std::uintmax_t least_scratch_bytes = 16 << 20;

// Of the shared library, or of the program where hipkiln is linked into it.
fs::path own_folder() {
  Dl_info info{};
  void* map = nullptr;
  std::array<char, PATH_MAX> origin{};
  std::error_code ignored;
  if (::dladdr1(reinterpret_cast<void*>(&own_folder), &info, &map, RTLD_DL_LINKMAP) != 0 &&
      *static_cast<link_map*>(map)->l_name != '\0' && ::dlinfo(map, RTLD_DI_ORIGIN, origin.data()) == 0) {
    const fs::path library = origin.data() / fs::path(static_cast<link_map*>(map)->l_name).filename();
    return fs::weakly_canonical(library, ignored).parent_path();
  }
  return fs::read_symlink("/proc/self/exe", ignored).parent_path();
}

fs::path default_worker_folder() {
  const fs::path own = own_folder();
  // From bin/ or lib/, from lib/<triplet>/, and from the top of a Python package.
  for (const fs::path& root : {own.parent_path(), own.parent_path().parent_path(), own}) {
    std::error_code ignored;
    if (fs::is_directory(root / "libexec/hipkiln", ignored)) return root / "libexec/hipkiln";
  }
  return own.parent_path() / "libexec/hipkiln";
}

std::string make_scratch() {
  std::string causes;
  for (const char* folder : std::array<const char*, 3>{std::getenv("TMPDIR"), "/tmp", "/dev/shm"}) {
    if (folder == nullptr || *folder == '\0') continue;
    // The last two are the system's, whose owner a container may not know as root.
    if (folder == std::getenv("TMPDIR") && cache::why_exposed(folder)) continue;
    std::string path = fs::absolute(folder) / "hipkiln-worker-XXXXXX";
    std::error_code ignored;
    const fs::space_info space = fs::space(folder, ignored);
    // A file system without a size gives a capacity of 0.
    const bool is_full = space.capacity > 0 && space.available < least_scratch_bytes;
    if (!is_full && ::mkdtemp(path.data()) != nullptr) return path;
    causes += fmt::format("; {}: {}", folder, std::strerror(is_full ? ENOSPC : errno));
  }
  throw CompileError("no temporary folder can be made for the compiler: set TMPDIR" + causes);
}

// Above the numbers that the worker's own descriptors get, which are free in a daemon.
Descriptor moved_up(const Descriptor& descriptor) {
  return Descriptor(::fcntl(descriptor.get(), F_DUPFD_CLOEXEC, worker_socket + 1));
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// Gives errno's value for a failure, or 0.
int spawn(pid_t& pid, std::vector<std::string> arguments, Environment environment, int socket, int output) {
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    const char* equals = std::strchr(*variable, '=');
    if (equals != nullptr) environment.try_emplace(std::string(*variable, equals - *variable), equals + 1);
  }
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.push_back(fmt::format("{}={}", name, value));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, socket, worker_socket);
  // In a process group of its own, a worker doesn't get the Ctrl-C that a Python session survives.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = ::posix_spawn(&pid, arguments[0].c_str(), &actions, &attributes,
                                  pointers_to(arguments).data(), pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

std::string worker_path(const std::string& folder, std::string_view name) {
  return (folder.empty() ? default_worker_folder() : fs::path(folder)) /
         fmt::format("hipkiln-{}-worker", name);
}

bool is_program(const std::string& path) { return ::access(path.c_str(), X_OK) == 0; }

Worker::Worker(std::string path, Environment overrides) : path_(std::move(path)) {
  const auto failure = [&](int cause) {
    return CompileError(fmt::format("can't start {}: {}", path_, std::strerror(cause)));
  };
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw failure(errno);
  socket_ = moved_up(Descriptor(ends[0]));
  const Descriptor far_end = moved_up(Descriptor(ends[1]));
  output_ = moved_up(Descriptor(::memfd_create("hipkiln-worker-output", MFD_CLOEXEC)));
  if (!socket_ || !far_end || !output_) throw failure(EMFILE);
  ::fcntl(output_.get(), F_SETFL, O_APPEND);

  overrides["TMPDIR"] = scratch_ = make_scratch();
  if (const int error = spawn(pid_, {path_, std::to_string(::getpid()), scratch_}, std::move(overrides),
                              far_end.get(), output_.get())) {
    ::rmdir(scratch_.c_str());
    throw failure(error);
  }
}

Worker::~Worker() {
  end();
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
}

Message Worker::ask(const Message& request, std::chrono::milliseconds timeout) {
  if (requests_++ > 0) std::ignore = ::ftruncate(output_.get(), 0);
  const Deadline deadline = in(timeout);
  Message reply;
  Transfer transfer = send_message(socket_.get(), request, deadline);
  if (transfer == Transfer::done) transfer = receive_message(socket_.get(), reply, deadline);
  if (transfer == Transfer::done) return reply;

  std::string fate = end();
  if (transfer == Transfer::malformed) fate = "sent a reply that can't be read";
  if (transfer == Transfer::timed_out) {
    fate = fmt::format("gave no answer in {:g} s, and was ended",
                       std::chrono::duration<double>(timeout).count());
  }
  throw CompileError(fmt::format("{} {}\n{}", fs::path(path_).filename().string(), fate, output()));
}

std::string Worker::output() const {
  std::string text(most_output_bytes, '\0');
  text.resize(std::max<ssize_t>(::pread(output_.get(), text.data(), text.size(), 0), 0));
  return text;
}

bool Worker::is_ready() const {
  pollfd socket{.fd = socket_.get(), .events = POLLIN};
  return pid_ != 0 && ::poll(&socket, 1, 0) == 0;
}

std::string Worker::end() {
  const pid_t pid = std::exchange(pid_, 0);
  if (pid == 0) return {};
  // A program that reaps all its children may have reaped this one, and the number may be another's by now.
  int status = 0;
  pid_t reaped = ::waitpid(pid, &status, WNOHANG);
  if (reaped == 0) {
    ::kill(-pid, SIGKILL);
    reaped = static_cast<pid_t>(TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0)));
  }
  if (reaped != pid) return "crashed";
  if (WIFSIGNALED(status)) return fmt::format("crashed ({})", ::strsignal(WTERMSIG(status)));
  return fmt::format("ended with status {}", WEXITSTATUS(status));
}

}  // namespace hipkiln::compiler
