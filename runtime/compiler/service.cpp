#include "runtime/compiler/service.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <hipkiln/error.hpp>

#include <array>
#include <cstring>
#include <thread>

#include "cache/entry.hpp"
#include "cache/privacy.hpp"
#include "runtime/compiler/service_client.hpp"

namespace hipkiln::compiler {
namespace {

using cache::Descriptor;

// "compile", backend, maker, target, name and source come before the options.
constexpr int job_fields = 6;

template <typename Value>
bool is_ready(const std::future<Value>& future, std::chrono::milliseconds wait = {}) {
  return future.wait_for(wait) == std::future_status::ready;
}

Descriptor listen_at(const std::string& path) {
  const auto failure = [&](std::string_view why) {
    return FileError(fmt::format("can't serve at {}: {}", path, why));
  };
  const std::optional<sockaddr_un> address = socket_address(path);
  if (!address) throw failure("a socket's path has at most 107 bytes");
  const auto* name = reinterpret_cast<const sockaddr*>(&*address);

  const std::string folder_path = path.substr(0, path.rfind('/') + 1) + '.';
  if (const auto why = cache::make_unexposed(folder_path)) throw failure(*why);
  // Of several services that start together, one binds and the others then find it.
  const Descriptor folder(::open(folder_path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!folder) throw failure(std::strerror(errno));
  ::flock(folder.get(), LOCK_EX);

  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (struct stat old{}; ::lstat(path.c_str(), &old) == 0) {
    if (!S_ISSOCK(old.st_mode)) throw failure("a file that is no socket is there");
    if (old.st_uid != ::geteuid()) throw failure("another user's socket is there");
    if (::connect(socket.get(), name, sizeof *address) == 0 || errno != ECONNREFUSED) {
      throw failure("a service is running there already");
    }
    ::unlink(path.c_str());
  }
  // On Linux the file gets the mode that the socket has, so it is never open to others.
  if (::fchmod(socket.get(), 0600) != 0 || ::bind(socket.get(), name, sizeof *address) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    throw failure(std::strerror(errno));
  }
  ::flock(folder.get(), LOCK_UN);
  return socket;
}

}  // namespace

Service::Service(const StoreOptions& options)
    : path_(options.service_socket),
      listener_(listen_at(path_)),
      stop_event_(::eventfd(0, EFD_CLOEXEC)),
      pool_(options) {}

Service::~Service() { close_socket(); }

void Service::close_socket() {
  if (listener_) ::unlink(path_.c_str());
  listener_ = {};
}

void Service::stop() const { ::eventfd_write(stop_event_.get(), 1); }

void Service::run() {
  while (true) {
    std::array<pollfd, 2> watched{
        {{.fd = listener_.get(), .events = POLLIN}, {.fd = stop_event_.get(), .events = POLLIN}}};
    if (::poll(watched.data(), watched.size(), -1) < 0) continue;
    if (watched[1].revents != 0) break;
    clients_.remove_if([](const std::future<void>& client) { return is_ready(client); });
    Descriptor client(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    // Out of descriptors: those waiting are taken when others have finished.
    if (!client && errno != EAGAIN) std::this_thread::sleep_for(heartbeat);
    if (!client || !peer_is_this_user(client)) continue;
    clients_.push_back(std::async(std::launch::async, [this, socket = std::move(client)]() mutable {
      serve(Descriptor(std::move(socket)));
    }));
  }
  close_socket();
}

void Service::serve(const Descriptor& client) {
  const auto send = [&](const Message& reply) { send_message(client.get(), reply, in(service_patience)); };
  Message request;
  if (receive_message(client.get(), request, in(service_patience)) != Transfer::done) return;
  if (request[0] == "status") {
    send(status());
  } else if (request[0] == "stop") {
    stop();
    send({verb_ok});
  } else if (request[0] == "compile" && request.size() >= job_fields) {
    std::future<Message> reply = std::async(std::launch::async, [&] { return compile(request); });
    while (!is_ready(reply, heartbeat)) send({verb_working});
    send(reply.get());
  } else {
    send({verb_failed, "unknown request"});
  }
}

Message Service::compile(const Message& request) {
  const int number = request[1].size() == 1 ? request[1][0] - '0' : -1;
  if (number < 0 || number > static_cast<int>(Backend::sim)) return {verb_failed, "unknown backend"};
  const Job job{static_cast<Backend>(number),
                request[3],
                request[4],
                request[5],
                {request.begin() + job_fields, request.end()}};
  const cache::EntryId wanted{job.key(), request[2]};
  std::optional<std::string> failure;
  for (const Toolchain& tools : pool_.toolchains(job.backend)) {
    const cache::EntryId id{wanted.key, tools.identity};
    if (!tools.is_installed() || !wanted.accepts(id)) continue;
    ++active_;
    try {
      auto [code, is_first] = flights_.run(id.key + id.maker, [&] { return pool_.compile(job, tools); });
      ++(is_first ? compiled_ : joined_);
      --active_;
      return {verb_ok, cache::encode({id, job.target, job.name, std::move(code)})};
    } catch (const CompileError& error) {
      failure = error.what();
      --active_;
    }
  }
  ++(failure ? failed_ : declined_);
  return {verb_failed, failure.value_or("the service doesn't have the client's compiler")};
}

// Names and whole numbers, in turn.
Message Service::status() const {
  const auto uptime =
      std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - start_);
  const std::array<std::pair<const char*, std::int64_t>, 9> facts{
      {{"pid", ::getpid()},
       {"uptime_s", uptime.count()},
       {"jobs", pool_.capacity()},
       {"workers_started", pool_.workers_started()},
       {"active", active_},
       {"compiled", compiled_},
       {"joined", joined_},
       {"declined", declined_},
       {"failed", failed_}}};
  Message reply{verb_ok};
  for (const auto& [name, value] : facts) reply.insert(reply.end(), {name, std::to_string(value)});
  return reply;
}

}  // namespace hipkiln::compiler
