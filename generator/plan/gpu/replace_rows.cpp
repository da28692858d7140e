// Plans templates/gpu/replace_rows.hip.
#include <algorithm>

#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int most_block_rows = 32;  // They are the bits of a word.
constexpr int pieces_in_flight = 4;
// Looking at a later row's index costs about a quarter of what moving a piece does.
constexpr int rows_a_piece = 4;

}  // namespace

Proposal propose_replace_rows(const ScatterStage& stage, Planning& planning) {
  // Its threads take pieces as a map's do, but the axes stay apart.
  const Stage& own = *stage.body.stage;
  Body body = make_body(planning.keep({own.program, own.kept | own.reduced}));
  Body by_rows = body;
  by_rows.stage = &own;
  by_rows.kept = own.kept;
  by_rows.reduced = own.reduced;
  Nest nest = make_nest(by_rows);

  const Axes axes = joined(nest.kept, nest.reduced);
  const int full = full_width(nest, axes.front());
  KernelConfig config{.skeleton = {"ReplaceRows", "gpu/replace_rows.hip", true},
                      .pieces = choose_pieces(
                          nest, axes, static_cast<int>(planning.tuned(key::vector, full, 1, full)), false)};
  config.threads = static_cast<int>(planning.tuned(key::block, usual_threads, fewest_threads, usual_threads));
  const std::int64_t rows = points_in(nest.reduced);
  const std::int64_t row_slots = slots_in(nest.kept, config.pieces.width);
  const std::int64_t spread = divide_up(rows * row_slots, planning.target.typical_units);
  const std::int64_t wanted = std::max(
      std::clamp<std::int64_t>(spread, config.threads, std::int64_t{config.threads} * pieces_in_flight),
      rows / rows_a_piece);
  const std::int64_t block_slots = std::min(wanted, (most_block_rows - 1) * row_slots);
  config.blocks = divide_up(rows * row_slots, block_slots);
  config.shared_bytes = most_block_rows * sizeof(std::uint64_t) + sizeof(std::uint32_t) * 2 * usual_threads;

  config.geometry.add_struct("runs", runs_geometry(axes, config.pieces));
  config.geometry.add_divisor("row_slots", row_slots);
  config.geometry.add("rows", rows);
  config.geometry.add("block_slots", block_slots);
  config.set("unroll", pieces_in_flight);
  config.set("outer_rank", axes.size() - 1);
  return Offer(plan_kernel(std::move(config), body, nest, planning));
}

}  // namespace hipkiln::plan::gpu
