// What a strategy decides, and its making into a kernel.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "generator/plan/gpu/pieces.hpp"
#include "generator/plan/planning.hpp"

namespace hipkiln::plan::gpu {

constexpr int usual_threads = 256;
constexpr int fewest_threads = 64;  // A whole wave on every target.
constexpr int most_threads = 1024;

struct Draft {
  std::string_view strategy;
  std::string_view skeleton;  // The struct in templates/gpu, whose file has its name in lower case.
  Pieces pieces;
  std::vector<std::pair<std::string, std::string>> constants = {};  // The skeleton's own members of Config.
  Geometry geometry = {};                                           // What follows its grid.
  std::int64_t blocks = 1;
  int threads = usual_threads;
  std::int64_t shared_bytes = 0;
  int cluster = 1;
  bool has_cluster_code = false;
  int group = 1;
  int most_block_threads = usual_threads;  // One kernel serves every block up to this size.
  int least_unit_blocks = 0;  // Of that size, for which the compiler must leave registers. With 0 it chooses.
  std::vector<std::pair<std::string, std::string>> details = {};

  template <class Value>
  void set(std::string_view name, const Value& value) {
    constants.emplace_back(name, fmt::to_string(value));
  }
  template <class Value>
  void tell(std::string_view name, const Value& value) {
    details.emplace_back(name, fmt::to_string(value));
  }
};

Kernel make_kernel(const Draft& draft, const Body& body, const Nest& nest, const Planning& planning);

}  // namespace hipkiln::plan::gpu
