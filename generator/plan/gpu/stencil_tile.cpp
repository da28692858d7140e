#include "generator/plan/gpu/stencil_tile.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <set>

#include "generator/ir/queries.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/pieces.hpp"
#include "generator/plan/unroll.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int longest_whole_axis = 4;  // Channels of a pixel, or the halves of a pair.
constexpr int crossed_side =
    4;  // Along the output. A vector of the input times this is what the registers hold.
constexpr int most_rows = 8;
constexpr int wanted_bytes = 16;            // In flight, for each thread.
constexpr int most_loaded_bytes = 400;      // They take registers. Single bytes may go on to the next limit.
constexpr int most_loads = 512;             // Their values take more, once they are widened.
constexpr int most_loads_on_amd = 128;      // Beyond it, hipRTC takes so many that few waves share a unit.
constexpr int most_nodes = 4096;            // This bounds a kernel's compile time,
constexpr int most_copied_nodes = 1 << 16;  // and this the time to plan it.
constexpr double least_saving = 0.08;       // Of a point's loads, for twice the tile.
constexpr double most_waste = 0.15;         // Of threads' points, past the end of an axis.

std::int64_t points_of(const Dims& tile) {
  return std::accumulate(tile.begin(), tile.end(), std::int64_t{1}, std::multiplies{});
}

// What a thread does with one choice of tile.
struct Cost {
  Dims tile;
  std::int64_t nodes = 0;
  std::int64_t loads = 0;  // Of elements of large inputs.
  std::int64_t loaded_bytes = 0;
  double all_loads = 0;  // Of all threads.
};

bool saves(const Cost& cost, const Cost& other) {
  return cost.all_loads < (1 - least_saving) * other.all_loads;
}

bool has_registers(const Cost& cost, const Target& target) {
  if (target.vendor == Vendor::amd && cost.loads > most_loads_on_amd) return false;
  return cost.loaded_bytes <= std::max<std::int64_t>(most_loaded_bytes, cost.loads);
}

// Nothing beyond the limits.
std::optional<Cost> cost_of(const Body& body, const Nest& nest, Dims tile) {
  if (points_of(tile) * std::ssize(body.first_sweep().nodes) > most_copied_nodes) return std::nullopt;
  std::set<ir::TensorId> large;
  for (const ir::NodeId id : body.first_sweep().nodes) {
    const auto* load = std::get_if<ir::Load>(&body.program().nodes[id].op);
    if (load && nest.is_large(body.operand_of[id])) large.insert(load->tensor);
  }
  const Stage stage = unroll(body, nest, tile);
  Cost cost{.tile = std::move(tile), .nodes = std::ssize(stage.program.nodes)};
  for (const ir::Node& node : stage.program.nodes) {
    const auto* load = std::get_if<ir::Load>(&node.op);
    if (!load || !large.contains(load->tensor)) continue;
    ++cost.loads;
    cost.loaded_bytes += size_of(node.type);
  }
  if (cost.nodes > most_nodes || cost.loads > most_loads) return std::nullopt;
  cost.all_loads =
      static_cast<double>(cost.loads) * static_cast<double>(points_in(stage.program, stage.kept));
  return cost;
}

// The most elements, up to a vector's, to which all rows of the output are aligned.
std::int64_t row_alignment(const Nest& nest) {
  const Operand& output = nest.operands[nest.primary];
  std::int64_t start = output.offset;
  for (const Operand& operand : nest.operands) {
    if (move_together(operand, output)) start = std::min(start, operand.offset);
  }
  std::int64_t elements = std::gcd<std::int64_t>(vector_bytes / output.bytes(), start);
  for (const Axis& axis : std::span(nest.reduced).subspan(first_long_axis(nest) + 1))
    elements = std::gcd(elements, axis.strides[nest.primary]);
  return elements;
}

// The points that fill a vector of the widest operand that varies along the axis.
std::int64_t points_a_vector(const Nest& nest, const Axis& axis) {
  int largest = nest.operands[nest.primary].bytes();
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (nest.is_large(k) && axis.strides[k] != 0) largest = std::max(largest, nest.operands[k].bytes());
  }
  return vector_bytes / largest;
}

// As many points as fill an aligned store, or a word at least.
std::int64_t run_length(const Nest& nest, const Axis& along) {
  const std::int64_t elements =
      std::max<std::int64_t>(row_alignment(nest), 4 / nest.operands[nest.primary].bytes());
  return std::min(points_a_vector(nest, along), elements / std::gcd(elements, along.strides[nest.primary]));
}

Dims first_tile(const Nest& nest, const Planning& planning) {
  const Axes& axes = nest.reduced;
  const std::size_t along = first_long_axis(nest);
  Dims tile(axes.size(), 1);
  for (std::size_t a = 0; a < along; ++a) tile[a] = axes[a].extent;
  std::int64_t run = run_length(nest, axes[along]);
  // Planes on one side are loaded as vectors, however the other side packs them.
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const std::optional<std::size_t> packed = packed_axis(nest, k);
    if (!packed) continue;
    tile[*packed] = axes[*packed].extent;
    run = std::max(run, std::gcd<std::int64_t>(
                            vector_bytes / nest.operands[k].bytes() / (tile[*packed] % 2 == 0 ? 2 : 1),
                            axes[along].extent));
  }
  // Where threads follow an input, the output's own axis is the next, and a tile takes a little of both.
  if (along + 1 < axes.size() && axes[along + 1].strides[nest.primary] < axes[along].strides[nest.primary]) {
    run = points_a_vector(nest, axes[along]);
    tile[along + 1] = std::min<std::int64_t>({run, crossed_side, power_of_two_below(axes[along + 1].extent)});
  }
  tile[along] = std::min(planning.tuned(key::vector, run), power_of_two_below(axes[along].extent));
  return tile;
}

// Each round doubles the axis along which points share the most, or else gives a thread more to load.
std::optional<Cost> with_rows(const Body& body, const Nest& nest, const Dims& first,
                              const Planning& planning) {
  const Axes& axes = nest.reduced;
  const std::size_t along = first_long_axis(nest);
  std::optional<Cost> chosen = cost_of(body, nest, first);
  Dims last = first;
  // Stores of less than a word fill their sectors by turns, which must follow soon.
  const int wanted =
      row_alignment(nest) * nest.operands[nest.primary].bytes() < 4 ? wanted_bytes / 2 : wanted_bytes;
  for (std::int64_t rows = 2; chosen && rows <= planning.tuned(key::unroll, most_rows); rows *= 2) {
    std::optional<Cost> best;
    for (std::size_t a = along + 1; a < std::min(axes.size(), along + 3); ++a) {
      Dims doubled = last;
      doubled[a] *= 2;
      if (waste(axes[a].extent, doubled[a]) > most_waste) continue;
      std::optional<Cost> cost = cost_of(body, nest, std::move(doubled));
      if (cost && (!best || saves(*cost, *best))) best = std::move(cost);
    }
    if (!best) break;
    last = best->tile;
    const bool gains = saves(*best, *chosen) && has_registers(*best, planning.target);
    if (gains || chosen->loaded_bytes < wanted || planning.is_tuned(key::unroll)) chosen = std::move(best);
  }
  return chosen;
}

}  // namespace

bool move_together(const Operand& a, const Operand& b) {
  const auto kind_of = [](const Operand& x) {
    return std::tie(x.buffer, x.dtype, x.written, x.is_position, x.is_sign, x.strides);
  };
  return kind_of(a) == kind_of(b);
}

std::size_t first_long_axis(const Nest& nest) {
  const Axes& axes = nest.reduced;
  std::size_t along = 0;
  while (along + 1 < axes.size() && points_in(std::span(axes).first(along + 1)) <= longest_whole_axis)
    ++along;
  return along;
}

std::optional<std::size_t> packed_axis(const Nest& nest, int k) {
  const std::int64_t step = nest.reduced[first_long_axis(nest)].strides[k];
  for (std::size_t a = 0; a < nest.reduced.size() && nest.is_large(k) && step <= longest_whole_axis; ++a) {
    if (nest.reduced[a].strides[k] == 1 && nest.reduced[a].extent == step && step > 1) return a;
  }
  return std::nullopt;
}

std::optional<Dims> choose_stencil_tile(const Body& body, const Nest& nest, const Planning& planning) {
  const std::size_t along = first_long_axis(nest);
  Dims tile = first_tile(nest, planning);
  std::optional<Cost> chosen;
  for (; !chosen && tile[along] > 0; tile[along] /= 2) chosen = with_rows(body, nest, tile, planning);
  if (!chosen) return std::nullopt;
  // Where a row is all that a thread has room for, half of one may let it share far more.
  if (tile[along] > 0 && 2 * chosen->loaded_bytes > most_loaded_bytes && !planning.is_tuned(key::vector)) {
    std::optional<Cost> halved = with_rows(body, nest, tile, planning);
    if (halved && halved->all_loads < chosen->all_loads * 2 / 3) chosen = std::move(halved);
  }
  return std::move(chosen->tile);
}

}  // namespace hipkiln::plan::gpu
