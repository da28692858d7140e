// Plans templates/gpu/sweep.hip. A SweepShape says how a sweep is shared among threads; rows.cpp and
// columns.cpp choose one, and sweep.cpp makes its kernels.
#pragma once

#include <cstdint>
#include <string_view>

#include "generator/plan/gpu/fold.hpp"
#include "generator/plan/gpu/kernel.hpp"
#include "generator/plan/gpu/team.hpp"
#include "generator/plan/proposal.hpp"

namespace hipkiln::plan::gpu {

// Four blocks that hold this much share a unit, so that some load while others merge or store.
constexpr std::int64_t usual_held_kib = 52;
constexpr int most_portable_cluster = 8;
// A unit's, of a split reduction of columns: each costs a merge and a set of totals.
constexpr std::int64_t resident_column_blocks = 4;
constexpr std::int64_t small_stage_bytes = 8 * mib;  // Below it, launches cost more than a poor shape.

// The second kernel of a split reduction.
constexpr std::string_view finish_strategy = "finish";

struct SweepShape {
  Pieces pieces;
  Team team;
  std::int64_t item_count = 1;  // Rows, or pieces of columns.
  std::int64_t slots = 1;       // Of one item.
  std::int64_t unroll = 1;
  std::int64_t parts = 1;        // The blocks that share an item.
  bool parts_alternate = false;  // They take its slots in turn, and not a stretch each.
  bool is_crossed = false;       // See SweepOrder.
  Chip chip = Chip::unused;
  std::int64_t held_turns = 0;
  std::int64_t register_turns = 0;      // For which registers have room. With 0 the sweeps are loops.
  std::int64_t sure_turns = 0;          // Those of them in which every lane has a piece.
  std::optional<ir::NodeId> memo = {};  // Held beside the inputs.
  std::int64_t rounds = 1;
  std::optional<Folds> folds = {};
  Decline unstreamed = {};                                   // Why rows aren't Chip::streamed,
  Decline unkept = {"one pass reads its inputs only once"};  // why they aren't in Chip::registers,
  Decline unheld = unkept;                                   // and why they aren't Chip::held.

  [[nodiscard]] std::int64_t turns() const { return divide_up(slots, parts * team.lanes); }
  [[nodiscard]] std::int64_t item_blocks() const { return divide_up(item_count, team.items * rounds); }
  [[nodiscard]] std::int64_t blocks() const { return item_blocks() * parts; }
  [[nodiscard]] bool overflows() const { return chip == Chip::held && held_turns < turns(); }
  [[nodiscard]] bool is_on_chip() const { return chip != Chip::unused && !overflows(); }
  // Whether blocks leave partial results for a second kernel.
  [[nodiscard]] bool is_split() const { return team.total_bytes > 0 && (parts > team.cluster || folds); }
  [[nodiscard]] Decline unsplit() const {
    return {parts > 1 ? "a cluster merges the partial results" : "each result is left to one block"};
  }
};

SweepShape shape_rows(const Body& body, const Nest& nest, bool is_crossed, const Planning& planning);
SweepShape shape_columns(const Body& body, const Nest& nest, bool is_crossed, const Planning& planning);
// Moves short dense rows as one stretch a block, or says why not.
std::optional<Decline> stream_rows(SweepShape& shape, const Body& body, const Nest& nest,
                                   const Planning& planning);
// For rows whose inputs are held: their unrolling, and a memo if there is room in `budget` bytes.
void finish_holding(SweepShape& shape, const Body& body, const Nest& nest, std::int64_t budget,
                    const Planning& planning);
// Gives the rows of several sweeps a team that has them in its registers, or says why not.
std::optional<Decline> keep_in_registers(SweepShape& shape, const Body& body, const Nest& nest,
                                         const Planning& planning);
// Gives the inputs a place in registers. Returns the most turns for which there is room.
std::int64_t place_in_registers(Pieces& pieces, const Body& body, const Nest& nest);
// The most columns of a piece whose totals a thread has registers for.
std::int64_t widest_column_piece(const Body& body, const Nest& nest);

// One kernel, or two where the parts of an item don't run together. `swept` is `nest`, or its folding.
Offer offer_sweep(const SweepShape& shape, const Body& body, Nest swept, const Nest& nest,
                  Planning& planning);
// Makes a stretch of the workspace the last operand. Its offset is the flat index over the kept axes.
void add_workspace(Nest& nest, std::int64_t offset, std::int64_t bytes);
// Merges the totals that `parts` blocks have left at the start of the stage's workspace.
KernelPlan finishing_kernel(const Body& body, Nest nest, std::int64_t parts, Planning& planning,
                            const Folds& folds = {});

// What follows is common to rows and columns.

// Whether a stage's arithmetic takes about as long as its memory does.
bool is_bound_by_arithmetic(const Body& body, const Nest& nest);
int swept_bytes(const Nest& nest);  // A point, of all large operands.
// The bytes of a piece of each; a narrow one counts as a vector, since it takes as long.
std::int64_t slot_cost(const Nest& nest, const Pieces& pieces);
std::int64_t choose_unroll(const Nest& nest, const SweepShape& shape, const Planning& planning);
// At most `unroll` pieces of a row a batch, and fewer where a variance needs that.
std::int64_t accurate_row_unroll(std::int64_t unroll, int width, const Body& body);
// The bytes that one block should move, of a sweep that moves `bytes` in all.
std::int64_t block_bytes(std::int64_t bytes, const Planning& planning);
// Gives the inputs that several sweeps read a place on chip. Returns their bytes a point.
int place_held_inputs(const Nest& nest, Pieces& pieces, const Planning& planning);
// Sets `held_turns` to as many as fit in `budget` bytes.
void hold_inputs(SweepShape& shape, int held_bytes, std::int64_t budget, const Planning& planning);
// For the totals of the parts. With the results that stages pass on, it stays within 2% of the input or 1 MB.
std::int64_t workspace_budget(const Nest& nest);
// Sets `parts`, and makes them a cluster where that saves the second kernel.
void split(SweepShape& shape, std::int64_t parts, const Nest& nest, const Planning& planning);

}  // namespace hipkiln::plan::gpu
