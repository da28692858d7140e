// Shapes row sweeps whose inputs fit in their threads' registers.
#include <algorithm>

#include "generator/plan/gpu/costs.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

// A thread's. With what the compiler keeps of their values, they then fit in 64 registers.
constexpr int most_words = 32;
constexpr int most_elements = 32;
// Each thread of a peeled row also goes through the edges' code, so fewer threads gain more than their
// registers cost.
constexpr int most_peeled_turns = 8;
constexpr int most_peeled_words = 60;
constexpr int most_peeled_memos = 40;
constexpr int most_turns = 12;              // Each is a copy of every sweep's code.
constexpr int most_single_pass_slots = 32;  // With more, a loop's start costs little.
constexpr int most_unrolled_nodes = 4096;
// What a block moves. A unit starts smaller ones too slowly, and larger ones mix reads and writes less well.
constexpr int wanted_block_bytes = 8 * kib;
constexpr int most_lanes = 512;
constexpr double worthwhile_idle_share = 0.15;

// Returns the words of a piece of each.
std::int64_t place_inputs(const Body& body, const Nest& nest, Pieces& pieces, bool with_small_ones) {
  std::int64_t words = 0;
  for (int sweep = 1; sweep < std::ssize(body.steps); sweep += 2) {
    for (const int k : body.steps[sweep].reads) {
      Route& route = pieces.routes[k];
      const bool is_wanted = with_small_ones || nest.is_large(k) || nest.operands[k].sweeps > 1;
      if (route.register_step >= 0 || nest.operands[k].is_position || !is_wanted) continue;
      route.register_step = sweep;
      words += divide_up(std::int64_t{route.is_still ? 1 : pieces.width} * nest.operands[k].bytes(), 4);
    }
  }
  return words;
}

// As few as leave each `turns`. But side by side they should load a line, or as little as a sector where that
// leaves them two turns, or where many would idle in the last turn and narrow elements make that dear.
std::int64_t lanes_for(std::int64_t slots, std::int64_t turns, int width, int element_bytes) {
  const std::int64_t piece_bytes = std::int64_t{width} * element_bytes;
  const std::int64_t all = power_of_two_above(slots);
  const std::int64_t sector = std::min(all, sector_bytes / piece_bytes);
  std::int64_t line = std::min(line_bytes / piece_bytes, std::max(all / 2, sector));
  if (width >= 8 && line > sector && waste(slots, line) > waste(slots, line / 2) + worthwhile_idle_share)
    line /= 2;
  const std::int64_t least = piece_bytes >= vector_bytes / 2 ? line : std::min(line, all / 4);
  return std::max({power_of_two_above(divide_up(slots, turns)), least, std::int64_t{1}});
}

bool finds(const Body& body, ir::Reduction kind) {
  return std::ranges::any_of(body.steps, [&](const Step& step) { return step.finds(kind); });
}

// Registers need a larger cluster than shared memory does, and each of its threads takes part in the merges.
// That pays where they are cheap, and a thread has several inputs in flight.
bool suits_a_cluster(const Body& body, const Nest& nest) {
  return body.sweeps() > 1 && !finds(body, ir::Reduction::moments_mean) &&
         !finds(body, ir::Reduction::exp_sum) &&
         nest.large_input_bytes() > nest.operands[nest.primary].bytes();
}

bool has_many_rows(const SweepShape& shape, const Planning& planning) {
  return shape.item_count > std::int64_t{2} * planning.target.typical_units;
}

struct Sharers {
  std::int64_t lanes = 1;
  std::int64_t parts = 1;
};

// Of a row, so that each thread has about `turns`.
Sharers sharers_of(const SweepShape& shape, std::int64_t turns, const Body& body, const Nest& nest,
                   const Planning& planning) {
  if (nest.has_fixed_order) return {.lanes = shape.team.lanes};
  const std::int64_t lanes =
      lanes_for(shape.slots, turns, shape.pieces.width, nest.operands[nest.primary].bytes());
  const int cluster = planning.is_on(key::cluster, true) ? planning.target.cluster_blocks : 1;
  if (lanes > most_lanes && cluster > 1 && has_many_rows(shape, planning) && suits_a_cluster(body, nest))
    return {usual_threads, std::min<std::int64_t>(divide_up(shape.slots, usual_threads * turns), cluster)};
  return {.lanes = std::min<std::int64_t>(
              planning.tuned(key::lanes, lanes, 1, power_of_two_above(shape.slots)), most_threads)};
}

}  // namespace

std::int64_t place_in_registers(Pieces& pieces, const Body& body, const Nest& nest) {
  // A small stage waits for each load that starts late.
  const std::int64_t words = place_inputs(body, nest, pieces, nest.bytes_moved() <= small_stage_bytes);
  if (words == 0) return 0;
  const std::int64_t by_code = most_unrolled_nodes / ((swept_nodes(body) + 1) * pieces.width);
  if (!pieces.peeled)
    return std::min<std::int64_t>({most_elements / pieces.width, most_words / words, by_code});
  const int elements = value_worth_keeping(body, size_of(DType::f32)) ? most_peeled_memos : 2 * most_elements;
  return std::min<std::int64_t>(
      {most_peeled_turns, elements / pieces.width, most_peeled_words / words, by_code});
}

std::optional<Decline> keep_in_registers(SweepShape& shape, const Body& body, const Nest& nest,
                                         const Planning& planning) {
  Pieces pieces = shape.pieces;
  const std::int64_t fitting = std::min<std::int64_t>(most_turns, place_in_registers(pieces, body, nest));
  if (const auto decline = first_of({{shape.is_crossed, "its operands' layouts cross"},
                                     {fitting == 0, "it has no input that fits in registers"}}))
    return decline;
  const std::int64_t units = planning.target.typical_units;
  const std::int64_t to_fill_the_chip = divide_up(shape.item_count * shape.slots, units * most_threads);
  const std::int64_t wanted =
      planning.is_tuned(key::unroll) ? planning.tuned(key::unroll, 1) : std::min(to_fill_the_chip, fitting);
  const int element_bytes = nest.operands[nest.primary].bytes();
  const auto [lanes, parts] = sharers_of(shape, wanted, body, nest, planning);
  const std::int64_t turns = divide_up(shape.slots, lanes * parts);
  if (turns > std::max(fitting, wanted) || shape.parts > 1) return Decline{"its rows are too long"};
  const bool is_heavy = pieces.peeled && finds(body, ir::Reduction::moments_mean);  // In registers.
  const bool is_few_vectors =
      !pieces.peeled && pieces.width * element_bytes == vector_bytes && shape.slots <= most_single_pass_slots;
  if (const auto decline = planning.veto(
          key::keep, {{nest.reduced.size() > 1,
                       "a row of several axes grows with the batch, and each length would be another kernel"},
                      {body.sweeps() == 1 && !is_few_vectors, "one pass over its rows is as fast in a loop"},
                      {lanes > (is_heavy ? most_lanes / 2 : most_lanes) &&
                           (has_many_rows(shape, planning) || pieces.peeled),
                       "too few of its blocks would share a unit"}}))
    return decline;

  // One pass only reads, and so has nothing to mix.
  const std::int64_t enough =
      power_of_two_below(std::int64_t{body.sweeps() == 1 ? 2 : 1} * wanted_block_bytes /
                         (turns * pieces.width * swept_bytes(nest)));
  const std::int64_t spread = power_of_two_below(shape.item_count * lanes / units);
  const std::int64_t threads = planning.tuned(
      key::block, std::clamp<std::int64_t>(std::min(enough, spread), fewest_threads, usual_threads));
  shape.pieces = std::move(pieces);
  shape.chip = Chip::registers;
  shape.team.lanes = lanes;
  shape.team.items = parts > 1 ? 1 : std::max<std::int64_t>(threads / lanes, 1);
  shape.team.cluster = shape.parts = parts;
  shape.parts_alternate = true;
  shape.register_turns = turns;
  shape.sure_turns = turns - 1;
  shape.unroll = 1;
  if (planning.is_on(key::memo, true)) shape.memo = value_worth_keeping(body, size_of(DType::f32));
  return std::nullopt;
}

Proposal propose_register_rows(const ReducingStage& stage, Planning& planning) {
  if (const auto decline = stage.rules_out(Direction::rows)) return *decline;
  if (stage.shape.chip != Chip::registers) return stage.shape.unkept;
  return stage.offer(planning);
}

}  // namespace hipkiln::plan::gpu
