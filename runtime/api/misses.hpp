// What a machine that compiles nothing does about a kernel that it lacks.
#pragma once

#include <hipkiln/error.hpp>
#include <hipkiln/spec.hpp>

#include <optional>
#include <string>
#include <unordered_set>

#include "runtime/api/recorder.hpp"
#include "runtime/compiler/kernel_store.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/process.hpp"

namespace hipkiln::runtime {

class MissingKernel : public CompileError {
 public:
  MissingKernel(const std::string& message, const plan::Schedule& schedule);

  std::size_t kernels = 0;  // A hash of all that the plan needs.
};

// The spec whose kernels may stand in for this one's. A batch invariant spec has none.
std::optional<Spec> general_form_of(Spec spec);

class Misses {
 public:
  // Without a `recording`, the specs go to a file in the cache folder.
  Misses(const device::Device& device, compiler::KernelStore& store, const std::string& recording);

  // Keeps one spec for each set of kernels, for the next build.
  void record(const Spec& spec, const MissingKernel& miss);
  void warn_of_general_kernels();

  // How the spec differs from the nearest that has kernels here, and the command that builds its own.
  [[nodiscard]] std::string advice_on(const Spec& spec) const;

 private:
  [[nodiscard]] bool has_file() const { return !path_.empty() && !recorder_.has_failed(); }
  [[nodiscard]] std::string build_command(const compiler::Request& request) const;

  const device::Device& device_;
  compiler::KernelStore& store_;
  std::string path_;
  Recorder recorder_;
  device::ForkSafeMutex mutex_;  // For what follows.
  std::unordered_set<std::size_t> recorded_;
  bool has_warned_ = false;
};

}  // namespace hipkiln::runtime
