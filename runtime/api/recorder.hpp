// HIPKILN_RECORD: the distinct specs that a program uses, as a spec file for `hipkiln build`.
#pragma once

#include <hipkiln/spec.hpp>

#include <atomic>
#include <string>
#include <unordered_set>

namespace hipkiln::runtime {

class Recorder {
 public:
  // Records nothing if `path` is empty. A warning gives `purpose` after it.
  Recorder(std::string path, std::string purpose);

  // The file is a whole JSON array after each call, and many processes may share it. Trouble with it is one
  // warning, and never fails the op.
  void record(const Spec& spec);
  [[nodiscard]] bool has_failed() const { return has_warned_; }

 private:
  std::string path_;
  std::string purpose_;
  std::unordered_set<std::string> seen_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace hipkiln::runtime
