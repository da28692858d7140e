#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <string>
#include <vector>

#include "runtime/compiler/kernel_store.hpp"

namespace hipkiln::compiler {

// What one request has tried in vain.
class Attempts {
 public:
  explicit Attempts(const Request& request) : request_(request) {}

  // Whether the device takes the code. It isn't asked twice about the same.
  bool loads(const Code& code) {
    if (!request_.load) return true;
    if (std::ranges::count(refused_, code.bytes) > 0) return false;
    try {
      request_.load(code.bytes);
      return true;
    } catch (const DeviceError& error) {
      refused_.push_back(code.bytes);
      add_failure(error.what());
      return false;
    }
  }

  void add_failure(std::string message) { failures_.push_back(std::move(message)); }

  [[noreturn]] void give_up() const {
    const std::string message = fmt::format("{}", fmt::join(failures_, "\n"));
    if (refused_.empty()) throw CompileError(message);
    throw DeviceError(message);
  }

 private:
  const Request& request_;
  std::vector<std::string> refused_;
  std::vector<std::string> failures_;
};

}  // namespace hipkiln::compiler
