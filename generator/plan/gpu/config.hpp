// What a GPU strategy decides about one kernel.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "generator/plan/geometry.hpp"
#include "generator/plan/gpu/whole_pieces.hpp"

namespace hipkiln::plan::gpu {

constexpr int usual_threads = 256;
constexpr int usual_items = 32;     // Columns of a block.
constexpr int fewest_threads = 64;  // A whole wave on every target.
constexpr int most_threads = 1024;

// What a sweep keeps on chip: nothing; in shared memory the inputs that it reads again, or a stretch of short
// rows; or a few pieces a thread in registers.
enum class Chip : std::uint8_t { unused, held, streamed, registers };

// The struct that runs the kernel, and its file in templates/.
struct Skeleton {
  std::string_view type;
  std::string_view file;
  // It calls Step::gather after its loads, and its steps' elements lie as `pieces` says.
  bool gathers_pieces = false;
};

// An array in Config, of a struct whose members are numbers.
struct Table {
  std::string_view type;
  std::string_view name;
  std::vector<Dims> rows = {};
};

struct KernelConfig {
  using Constant = std::variant<bool, std::int64_t, Fit, Chip>;

  Skeleton skeleton;
  Pieces pieces;
  std::vector<std::pair<std::string_view, Constant>> constants = {};  // The skeleton's own members of Config.
  std::vector<Table> tables = {};
  Geometry geometry = {};  // A strategy adds what follows the grid.
  std::int64_t blocks = 1;
  int threads = usual_threads;
  std::int64_t shared_bytes = 0;
  int cluster = 1;
  bool has_cluster_code = false;
  int group = 1;
  int most_block_threads = usual_threads;  // One kernel serves every block up to this size.
  int least_unit_blocks = 0;  // Of that size, for which the compiler must leave registers. With 0 it chooses.
  std::optional<bool> has_wide_indices = {};  // Unless the nest decides.
  bool fetches_lines = false;                 // A load brings its whole line into the cache.
  std::optional<ir::NodeId> memo = {};        // A value that one sweep leaves on chip for later ones.
  std::vector<std::pair<std::string, std::string>> details = {};

  // No strategy sets these.
  int wave_size = 0;
  WholePieces whole = {};
  bool has_next_kernel = false;     // Which may start before this one ends.
  bool has_any_neighbours = false;  // It has the code for overlapping both, whether or not there are any.

  template <class Value>
  void set(std::string_view name, Value value) {
    if constexpr (std::integral<Value> && !std::same_as<Value, bool>) {
      constants.emplace_back(name, static_cast<std::int64_t>(value));
    } else {
      constants.emplace_back(name, value);
    }
  }
  void add_detail(std::string_view name, std::int64_t value) {
    details.emplace_back(name, std::to_string(value));
  }
};

}  // namespace hipkiln::plan::gpu
