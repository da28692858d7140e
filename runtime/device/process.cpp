#include "runtime/device/process.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <strings.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <set>

namespace hipkiln::device {
namespace {

struct Mutexes {
  std::mutex guard;
  std::set<std::mutex*> all;
};

// Never destroyed: a Context may be a global itself.
Mutexes& mutexes() {
  static Mutexes* const known = new Mutexes;
  return *known;
}

void lock_all() {
  mutexes().guard.lock();
  for (std::mutex* mutex : mutexes().all) mutex->lock();
}

void unlock_all() {
  for (std::mutex* mutex : mutexes().all) mutex->unlock();
  mutexes().guard.unlock();
}

}  // namespace

ForkSafeMutex::ForkSafeMutex() {
  [[maybe_unused]] static const int registered = pthread_atfork(lock_all, unlock_all, unlock_all);
  const std::lock_guard lock(mutexes().guard);
  mutexes().all.insert(this);
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::lock_guard lock(mutexes().guard);
  mutexes().all.erase(this);
}

int fork_generation() {
  static std::atomic<int> generation = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::optional<int> environment_count(const char* name, const char* things) {
  const std::string text = environment(name);
  if (text.empty()) return std::nullopt;
  int count = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, count);
  if (parsed.ec != std::errc{} || parsed.ptr != end || count < 0)
    throw SpecError(fmt::format("{} is \"{}\", but must be a number of {}", name, text, things));
  return count;
}

bool environment_flag(const char* name) {
  const std::string value = environment(name);
  return std::ranges::none_of(std::array{"", "0", "false", "no", "off"},
                              [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; });
}

}  // namespace hipkiln::device
