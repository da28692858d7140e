#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <csignal>
#include <memory>
#include <thread>

#include "cli/commands/commands.hpp"
#include "cli/json.hpp"
#include "cli/options.hpp"
#include "runtime/compiler/service.hpp"
#include "runtime/compiler/service_client.hpp"

namespace hipkiln::cli {
namespace {

struct Arguments {
  std::string socket;
  int jobs = 0;
  bool status = false;
  bool stop = false;
  bool json = false;
};

// The first SIGINT or SIGTERM lets the compiles finish, and a second ends the process.
class StopOnSignal {
 public:
  explicit StopOnSignal(const compiler::Service& service) {
    service_ = &service;
    handle([](int) {
      handle(SIG_DFL);
      service_.load()->stop();
    });
  }
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;
  ~StopOnSignal() { handle(SIG_DFL); }

 private:
  static void handle(void (*handler)(int)) {
    std::signal(SIGINT, handler);
    std::signal(SIGTERM, handler);
  }

  static inline std::atomic<const compiler::Service*> service_;
};

compiler::Message ask(const std::string& socket, const char* verb) {
  std::optional<compiler::Message> reply = compiler::ask_service(socket, {verb});
  if (!reply) throw FileError(fmt::format("no service answers at {}", socket));
  return std::move(*reply);
}

void print_status(const std::string& socket, bool json) {
  const compiler::Message reply = ask(socket, "status");
  Json::Object facts{{"socket", socket}};
  if (!json) fmt::print("{:<16} {}\n", "socket", socket);
  for (std::size_t index = 1; index + 1 < reply.size(); index += 2) {
    facts.emplace_back(reply[index], std::stoll(reply[index + 1]));
    if (!json) fmt::print("{:<16} {}\n", reply[index], reply[index + 1]);
  }
  if (json) print_json(std::move(facts));
}

// Returns once the socket is free, so that a script can start the next service at once.
void stop(const std::string& socket) {
  ask(socket, "stop");
  const compiler::Deadline deadline = compiler::in(compiler::service_patience);
  while (compiler::connect_to_service(socket) && compiler::Deadline::clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void serve(const compiler::StoreOptions& options) {
  compiler::Service service(options);
  const StopOnSignal signals(service);
  fmt::print("Serving at {}, {} compiles at a time\n", options.service_socket, service.capacity());
  std::fflush(stdout);
  service.run();
}

Exit run(const Arguments& arguments) {
  auto options = compiler::StoreOptions::from_environment();
  if (!arguments.socket.empty()) options.service_socket = arguments.socket;
  if (arguments.jobs > 0) options.workers = arguments.jobs;
  if (options.service_socket.empty())
    throw SpecError("HIPKILN_SERVICE is off, or there is no HOME for the socket: give --socket");
  if (arguments.status) print_status(options.service_socket, arguments.json);
  if (arguments.stop) stop(options.service_socket);
  if (!arguments.status && !arguments.stop) serve(options);
  return Exit::success;
}

}  // namespace

Command serve_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {.name = "serve",
          .summary = "Keep warm compilers for this user's processes on this machine",
          .options = {{"--socket", &arguments->socket,
                       "The socket's path (default: HIPKILN_SERVICE, or in a folder of this user's own)"},
                      {"-j,--jobs", &arguments->jobs, "Compiles at a time (default: one a core, up to 16)"},
                      {"--status", &arguments->status, "Print the running service's counters"},
                      {"--stop", &arguments->stop, "Stop the running service"},
                      json_option(arguments->json)},
          .run = [arguments] { return run(*arguments); }};
}

}  // namespace hipkiln::cli
