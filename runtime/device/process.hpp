// The process that the runtime finds itself in.
#pragma once

#include <mutex>
#include <optional>
#include <string>

namespace hipkiln::device {

// Changes in the child of each fork after the first call. Cheap enough for every launch.
int fork_generation();

// A fork waits for it, so the child finds it free and what it guards whole. Hold one at a time, and don't
// make or destroy another meanwhile.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

// Empty if the variable is unset.
std::string environment(const char* name);

// Nothing if the variable is unset. `things` is what it counts, for the error.
std::optional<int> environment_count(const char* name, const char* things);

// Whether the variable is set to anything but nothing, 0, false, no or off.
bool environment_flag(const char* name);

}  // namespace hipkiln::device
