#include "gil.hpp"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <thread>

namespace hipkiln::python {
namespace {

namespace nb = nanobind;
using namespace std::chrono_literals;

// The GIL guards both.
int unsettled_calls = 0;  // Those that are outside a WithoutGil.
bool is_settling = false;

// Inlined into a destructor, it would terminate before its cleanup ran.
[[gnu::noinline]] void take_gil_or_stop(PyThreadState* thread) {
  const auto stop = [](PyThreadState*) {
    while (true) pause();
  };
  std::unique_ptr<PyThreadState, decltype(stop)> if_unwound(thread);
  PyEval_RestoreThread(thread);
  std::ignore = if_unwound.release();
}

void let_others_run() {
  PyThreadState* const thread = PyEval_SaveThread();
  std::this_thread::sleep_for(1ms);
  take_gil_or_stop(thread);
}

void stay_while_settling() {
  while (is_settling) let_others_run();
}

// The stable ABI can't list the interpreter's threads, but sys lists those that are running Python code.
bool is_alone() {
  try {
    const nb::object frames = nb::handle(PySys_GetObject("_current_frames"))();
    frames.attr("pop")(PyThread_get_thread_ident(), nb::none());
    return unsettled_calls == 0 && nb::len(frames) == 0;
  } catch (const std::exception&) {
    return false;  // An audit hook may refuse.
  }
}

void settle_calls() {
  // PyTorch aborts too if a thread is ended while it frees a tensor, so one between two calls gets to the
  // next.
  constexpr auto shortest = 20ms;
  // A call may be stuck in the caller's own code, such as an iterator, and no daemon may hold up the exit.
  constexpr auto longest = 2s;
  if (is_alone()) return;
  const auto start = std::chrono::steady_clock::now();
  is_settling = true;
  while (std::chrono::steady_clock::now() - start < (unsettled_calls > 0 ? longest : shortest))
    let_others_run();
  is_settling = false;
}

}  // namespace

InsideCall::InsideCall() {
  stay_while_settling();
  ++unsettled_calls;
}

InsideCall::~InsideCall() {
  --unsettled_calls;
  stay_while_settling();
}

WithoutGil::WithoutGil() {
  --unsettled_calls;
  thread_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  take_gil_or_stop(thread_);
  ++unsettled_calls;
}

// Other exit handlers let threads run, and may need them to. So this waits for the moment after the last one,
// when atexit drops their arguments.
void settle_calls_at_exit() {
  const nb::capsule settles_when_dropped(&is_settling, [](void*) noexcept { settle_calls(); });
  nb::module_::import_("atexit").attr("register")(nb::builtins()["id"], settles_when_dropped);
  pthread_atfork(nullptr, nullptr, [] {
    unsettled_calls = 0;
    is_settling = false;
  });
}

}  // namespace hipkiln::python
