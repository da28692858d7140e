#include "cli/parallel.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <future>
#include <vector>

namespace hipkiln::cli {

int job_count(int jobs) {
  if (jobs > 0) return jobs;
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void parallel_for(std::size_t count, int jobs, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    try {
      for (std::size_t index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> threads(std::min<std::size_t>(count, job_count(jobs)));
  for (auto& thread : threads) thread = std::async(std::launch::async, take_turns);
  for (auto& thread : threads) thread.get();
}

Progress::Progress(std::string verb, std::size_t total)
    : verb_(std::move(verb)), total_(total), on_terminal_(isatty(STDERR_FILENO) != 0) {
  show(fmt::format("{} 0/{}", verb_, total_));
}

Progress::~Progress() { show(""); }

void Progress::advance(const std::function<void()>& print) {
  const std::scoped_lock lock(mutex_);
  if (print) {
    show("");
    print();
    std::fflush(stdout);
  }
  show(fmt::format("{} {}/{}", verb_, ++done_, total_));
}

void Progress::show(std::string_view text) const {
  if (on_terminal_) std::fprintf(stderr, "\r\033[K%.*s", static_cast<int>(text.size()), text.data());
}

}  // namespace hipkiln::cli
