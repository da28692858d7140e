// Plans templates/gpu/replace_rows.hip.
#include <algorithm>

#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int buckets = 4096;
constexpr int bucket_bytes = 4;
constexpr int entry_bytes = 24;
constexpr int pieces_in_flight = 2;
constexpr int thread_pieces = 16;
// Each block looks at the later rows' indices, so it should have about as many pieces to move as there are
// rows.
constexpr std::int64_t least_block_slots = 1024;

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
  const std::int64_t rows = points_in(nest.reduced);
  const std::int64_t row_slots = slots_in(nest.kept, config.pieces.width);
  const std::int64_t unit_slots = divide_up(rows * row_slots, planning.target.typical_units);
  const std::int64_t unit_blocks =
      planning.tuned(key::resident, divide_up(unit_slots, std::max(rows, least_block_slots)));
  const std::int64_t wanted = std::max<std::int64_t>(divide_up(unit_slots, unit_blocks), usual_threads);
  const std::int64_t enough_threads =
      power_of_two_above(std::max(wanted / thread_pieces, wanted / row_slots + 2));
  config.threads = static_cast<int>(
      planning.tuned(key::block, std::clamp<std::int64_t>(enough_threads, usual_threads, most_threads)));
  config.most_block_threads = most_threads;
  const std::int64_t block_slots = std::min(wanted, (config.threads - 1) * row_slots);
  config.blocks = divide_up(rows * row_slots, block_slots);
  config.shared_bytes = buckets * bucket_bytes + (config.threads + 1) * entry_bytes;

  config.geometry.add_struct("runs", runs_geometry(axes, config.pieces));
  config.geometry.add_divisor("row_slots", row_slots);
  config.geometry.add("rows", rows);
  config.geometry.add("block_slots", block_slots);
  config.set("unroll", planning.tuned(key::unroll, pieces_in_flight));
  config.set("buckets", buckets);
  config.set("entry_bytes", entry_bytes);
  config.set("outer_rank", axes.size() - 1);
  return Offer(plan_kernel(std::move(config), body, nest, planning));
}

}  // namespace hipkiln::plan::gpu
