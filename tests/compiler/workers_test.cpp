// The pool of worker processes: crashes, hangs, forks, and their end.
#include <fcntl.h>

#include <array>
#include <future>
#include <set>

#include "cache/descriptor.hpp"
#include "compiler/site.hpp"

namespace hipkiln::testing {
namespace {

TEST_CASE_FIXTURE(Site, "a worker that fails, crashes or hangs gives its log, and the next compile works") {
  std::string orders;
  std::string cause;
  SUBCASE("fails") { orders = "fail line-3-is-wrong", cause = "line-3-is-wrong"; }
  SUBCASE("crashes") { orders = "crash", cause = "crashed (Aborted)"; }
  SUBCASE("babbles") { orders = "babble", cause = "a reply that can't be read"; }
  SUBCASE("hangs") {
    orders = "await " + scratch / "never", cause = "gave no answer in 2 s";
    options.compile_timeout = 2s;
  }
  KernelStore store(options);
  CHECK(origin_of(store, scripted("say earlier-words")) == Origin::worker);
  const std::string message =
      message_of<CompileError>([&] { store.get(scripted("say last-words " + orders)); });
  CHECK_MENTIONS(message, cause);
  CHECK_MENTIONS(message, "last-words");
  CHECK_MENTIONS(message, "kernel scripted for gfx90a");
  CHECK(message.find("earlier-words") == std::string::npos);
  CHECK(origin_of(store, scripted()) == Origin::worker);
  CHECK(store.counters().failures == 1);
  CHECK(entries().size() == 2);
}

TEST_CASE_FIXTURE(Site, "a worker doesn't keep the program's pipes open") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe2(ends.data(), O_NONBLOCK) == 0);
  const cache::Descriptor reader(ends[0]);
  KernelStore store(options);
  CHECK(origin_of(store, scripted()) == Origin::worker);
  ::close(ends[1]);
  char byte = 0;
  CHECK(::read(reader.get(), &byte, 1) == 0);
}

TEST_CASE_FIXTURE(Site, "a worker that was killed while idle is replaced unnoticed") {
  KernelStore store(options);
  CHECK(origin_of(store, scripted("first")) == Origin::worker);
  const pid_t worker = compiles().at(0);
  ::kill(worker, SIGKILL);
  // As a program does that reaps all its children.
  REQUIRE(::waitpid(worker, nullptr, 0) == worker);
  CHECK(origin_of(store, scripted("second")) == Origin::worker);
}

TEST_CASE_FIXTURE(Site, "as many compiles run at once as the pool has places") {
  options.workers = 3;
  KernelStore store(options);
  std::vector<std::future<bool>> threads(12);
  for (int number = 0; auto& thread : threads) {
    thread = std::async(std::launch::async, [&store, request = gated(std::to_string(number++))] {
      return is_right(store.get(request), request);
    });
  }
  await_compiles(3);
  open_gate();
  for (auto& thread : threads) CHECK(thread.get());
  const std::vector<pid_t> workers = compiles();
  CHECK(workers.size() == 12);
  CHECK(std::set(workers.begin(), workers.end()).size() == 3);
}

TEST_CASE_FIXTURE(Site, "a worker outlives the thread that started it, but not its store") {
  {
    KernelStore store(options);
    std::thread([&] { store.get(scripted("first")); }).join();
    store.get(scripted("second"));
    CHECK(store.counters().workers_started == 1);
  }
  CHECK(has_ended(compiles().at(0)));
  CHECK(fs::is_empty(scratch / "tmp"));
}

TEST_CASE_FIXTURE(Site, "no worker outlives its parent") {
  bool is_busy = false;
  bool has_forked = false;
  SUBCASE("idle") {}
  SUBCASE("in a compile") { is_busy = true; }
  SUBCASE("with its socket open in a forked process") { is_busy = has_forked = true; }
  Child parent([&] {
    KernelStore store(options);
    store.get(scripted());
    if (has_forked && ::fork() == 0) {
      eventually([&] { return !fs::exists(scratch / "tmp"); });
      ::_exit(0);
    }
    write_file(scratch / "ready", "");
    if (is_busy) store.get(gated());
    return ::pause() == 0;
  });
  REQUIRE(eventually([&] { return fs::exists(scratch / "ready"); }));
  await_compiles(is_busy ? 2 : 1);
  const pid_t worker = compiles().at(0);
  REQUIRE(!has_ended(worker));
  parent.kill();
  CHECK(eventually([&] { return has_ended(worker); }));
  CHECK(fs::is_empty(scratch / "tmp"));
}

TEST_CASE_FIXTURE(Site, "a store works on both sides of a fork, even one in the middle of a compile") {
  options.workers = 1;
  std::optional<KernelStore> store(options);
  store->get(giving(1));
  auto thread = std::async(std::launch::async, [&] { return store->get(gated()); });
  await_compiles(1);
  Child child([&] {
    const bool has_compiled = answer_of(store->get(giving(2))) == 2;
    open_gate();
    const Code awaited = store->get(gated());
    store.reset();
    return has_compiled && is_right(awaited, gated()) && !awaited.was_compiled();
  });
  CHECK(child.succeeds());
  open_gate();
  CHECK(is_right(thread.get(), gated()));
  CHECK(answer_of(store->get(giving(3))) == 3);
  CHECK(store->counters().workers_started == 2);
}

TEST_CASE_FIXTURE(Site, "workers serve a daemon, which has no standard streams and ignores its children") {
  CHECK(Child([&] {
          for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(stream);
          std::signal(SIGCHLD, SIG_IGN);
          KernelStore store(options);
          const std::string crash =
              message_of<CompileError>([&] { store.get(scripted("say last-words crash")); });
          return crash.find("last-words") != std::string::npos && answer_of(store.get(giving(6))) == 6;
        }).succeeds());
}

}  // namespace
}  // namespace hipkiln::testing
