#include "generator/plan/gpu/scan/relay.hpp"

#include <algorithm>
#include <ranges>

#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int counter_bytes = 128;
constexpr int line_words = 16;
constexpr int most_digit_bits = 6;
constexpr int unit_blocks = 4;  // That run at once.

std::int64_t digits_for(std::int64_t count, int digit_bits) {
  return divide_up(log2_of(power_of_two_above(count)), digit_bits);
}

// The places of spans that one lane looks at, one after another.
std::int64_t share_for(const ScanShape& shape, int digit_bits) {
  return divide_up(digits_for(shape.tiles(), digit_bits) << digit_bits, shape.lanes);
}

// The radix with the fewest trips to memory in a row: a lane's own, and one for each level that a total
// climbs among the tiles that run at once.
int choose_digit_bits(const ScanShape& shape, const Target& target) {
  const std::int64_t running =
      std::min(shape.tiles(), divide_up(std::int64_t{unit_blocks} * target.typical_units,
                                        shape.has_fixed_order ? 1 : shape.item_blocks()));
  return std::ranges::min(std::views::iota(1, most_digit_bits + 1), {},
                          [&](int bits) { return share_for(shape, bits) + digits_for(running, bits); });
}

}  // namespace

Geometry relay_geometry(const ScanShape& shape, std::int64_t ticket_offset, const Target& target) {
  const int digit_bits = choose_digit_bits(shape, target);
  Geometry relay;
  relay.add("digit_bits", digit_bits);
  relay.add("levels", digits_for(shape.tiles(), digit_bits));
  relay.add("share", share_for(shape, digit_bits));
  relay.add("ticket_offset", ticket_offset);
  return relay;
}

std::int64_t relay_bytes(const ScanShape& shape) {
  const std::int64_t posts = round_up(shape.item_blocks() * shape.tiles() * shape.items, line_words);
  return counter_bytes + posts * 2 * shape.item_columns() * shape.total_bytes;
}

KernelPlan clearing_kernel(std::int64_t offset, std::int64_t bytes, bool is_general, Planning& planning) {
  constexpr DType word = DType::i32;
  const std::int64_t words = bytes / size_of(word);
  const ir::AxisSet all = ir::axis_bit(0);
  const Stage& stage = planning.keep(
      {.program =
           {.label = "clear",
            .specialize = is_general ? Specialize::general : Specialize::layout,
            .tensors = {{.dtype = word, .shape = {words}, .strides = {1}, .offset = offset / size_of(word)}},
            .extents = {words},
            .nodes = {{.type = word, .op = ir::Constant{std::int64_t{0}}}},
            .stores = {{{.index = {{.terms = {{.axis = 0}}}}}, all}}},
       .kept = all});
  // The tunings are the scan's.
  const Tuning none;
  Planning untuned{.target = planning.target, .tuning = none};
  if (is_general) return std::move(propose_general_rows(GeneralStage(stage), untuned)->kernels.front());
  MapStage map{.body = make_body(stage)};
  map.nest = make_nest(map.body);
  map.walk = walk_of(map.nest, untuned);
  return std::move(propose_map(map, untuned)->kernels.front());
}

}  // namespace hipkiln::plan::gpu
