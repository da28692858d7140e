// Plans templates/gpu/general.hip.
#include "generator/plan/general.hpp"

#include <algorithm>
#include <cstdlib>

#include "generator/plan/gpu/costs.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int most_thread_total_bytes = 96;  // In registers.
constexpr int most_kept_values = 32;         // Of all a thread's columns.
constexpr int batch_elements = 16;           // A variance is centred on the first of them.
constexpr int thread_bytes = 96;             // In flight.
constexpr int most_batch_nodes = 1024;       // More only take longer to compile.
constexpr double most_waste = 0.3;           // Of the elements of an axis's pieces.
constexpr int row_turns = 4;
constexpr int map_batches = 4;
constexpr std::int64_t most_narrow_count = std::int64_t{1} << 30;  // It may be overshot by a few blocks.
constexpr int least_unit_blocks = 4;  // Left to itself, the assembler takes up to twice the registers.
constexpr int blocks_a_unit = 8;
constexpr std::int64_t least_part_bytes = std::int64_t{32} * kib;

// These two shape the source, so they go by the dtypes and the arithmetic alone.
int width_for(const Body& body, bool columns) {
  const bool has_narrow = std::ranges::any_of(body.operands, [](const Operand& operand) {
    return operand.sweeps > 0 && !operand.is_position && operand.bytes() < 4;
  });
  const std::int64_t width = has_narrow ? 8 : 4;
  if (!columns) return static_cast<int>(width);
  return static_cast<int>(power_of_two_below(
      std::min<std::int64_t>({width, most_thread_total_bytes / std::max(body.total_bytes(), 1),
                              most_kept_values / (std::ssize(body.carried) + 1)})));
}

int unroll_for(const Body& body, int width, bool columns) {
  std::int64_t bytes = 1;
  for (std::size_t sweep = 1; sweep < body.steps.size(); sweep += 2) {
    std::int64_t own = 0;
    for (const int k : body.steps[sweep].reads) own += body.operands[k].bytes();
    bytes = std::max(bytes, own);
  }
  return static_cast<int>(power_of_two_below(
      std::min<std::int64_t>({columns ? 4 : batch_elements / width, thread_bytes / width / bytes,
                              most_batch_nodes / width / (swept_nodes(body) + 1)})));
}

// Whether operand k's pieces along axis `a` would be vectors.
bool has_vectors(const Nest& nest, const Axis& along, int k, int width) {
  const Operand& operand = nest.operands[k];
  const int unit = std::min(width, vector_bytes / operand.bytes());
  const auto keeps_alignment = [&](const Axis& axis) {
    return &axis == &along || axis.strides[k] % unit == 0;
  };
  return along.strides[k] == 1 && operand.alignment >= unit * operand.bytes() && operand.offset % unit == 0 &&
         std::ranges::all_of(nest.kept, keeps_alignment) &&
         std::ranges::all_of(nest.reduced, keeps_alignment);
}

// The axis along which a large input runs, if that isn't the first.
std::optional<std::size_t> crossing_axis(const Axes& axes, const Nest& nest, int width) {
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (!nest.is_large(k) || nest.operands[k].written || std::abs(axes.front().strides[k]) < width) continue;
    for (std::size_t a = 1; a < axes.size(); ++a) {
      if (std::abs(axes[a].strides[k]) == 1 && waste(axes[a].extent, width) <= most_waste) return a;
    }
  }
  return std::nullopt;
}

std::size_t first_long_axis(const Axes& axes, int width) {
  return std::ranges::min_element(
             axes, {}, [&](const Axis& axis) { return std::max(waste(axis.extent, width), most_waste); }) -
         axes.begin();
}

class GeneralSweep {
 public:
  GeneralSweep(const GeneralStage& stage, bool columns, Planning& planning)
      : body_(stage.body),
        nest_(stage.nest),
        planning_(planning),
        width_(width_for(body_, columns)),
        unroll_(unroll_for(body_, width_, columns)),
        team_{
            .columns = columns, .totals_per_item = columns ? width_ : 1, .total_bytes = body_.total_bytes()} {
    cut_into_pieces();
    columns ? share_columns() : share_rows();
    split();
  }

  Offer offer() {
    const std::vector<Phase> phases = phases_of(body_, parts_);
    if (phases.size() > 1) nest_.operands.back().offset = planning_.take_scratch((parts_ + 1) * part_bytes());
    Offer offer(kernel_for(phases.front()));
    for (const Phase& phase : std::span(phases).subspan(1)) offer.kernels.push_back(kernel_for(phase));
    return offer;
  }

 private:
  [[nodiscard]] std::int64_t items() const { return points_in(kept_); }
  [[nodiscard]] std::int64_t slots() const { return points_in(reduced_); }
  [[nodiscard]] std::int64_t item_blocks() const { return divide_up(items(), team_.items); }
  [[nodiscard]] std::int64_t total_room() const { return power_of_two_above(team_.total_bytes); }
  [[nodiscard]] std::int64_t part_bytes() const {
    return body_.sweeps() * items() * team_.totals_per_item * total_room();
  }

  // A piece's elements are neighbours where that gives vectors, or whole sectors of a transposed input.
  // Otherwise neighbouring threads have the neighbours.
  void cut_into_pieces() {
    const Axes& own = team_.columns ? nest_.kept : nest_.reduced;
    const std::optional<std::size_t> crossing = crossing_axis(own, nest_, width_);
    const std::size_t a = crossing.value_or(first_long_axis(own, width_));
    const bool is_close =
        crossing || (nest_.gathered_bytes == 0 && has_vectors(nest_, own[a], nest_.primary, width_));
    length_ = own[a].extent;
    const bool has_spare_axis = own.size() < general_rank(body_);
    // A long row goes by tiles, so that a block reads one stretch of memory at a time.
    const bool is_tiled =
        has_spare_axis && !is_close && !team_.columns && length_ > std::int64_t{4} * usual_threads * width_;
    spread_ = is_close ? 1 : is_tiled ? usual_threads : divide_up(length_, width_);

    nest_.operands.push_back({.dtype = DType::i64, .is_position = true});
    nest_.operands.push_back({.buffer = workspace_buffer, .dtype = DType::u8});
    for (Axes* axes : {&nest_.kept, &nest_.reduced}) {
      for (Axis& axis : *axes) axis.strides.insert(axis.strides.end(), {&axis == &own[a] ? 1 : 0, 0});
    }
    kept_ = nest_.kept;
    reduced_ = nest_.reduced;
    Axes& cut = team_.columns ? kept_ : reduced_;
    cut[a].extent = divide_up(length_, width_);
    for (std::int64_t& stride : cut[a].strides) {
      step_.push_back(stride * spread_);
      if (is_close) stride *= width_;
    }
    if (is_tiled) {
      Axis tiles{divide_up(length_, spread_ * width_), step_};
      for (std::int64_t& stride : tiles.strides) stride *= width_;
      cut[a].extent = spread_;
      cut.insert(cut.begin() + static_cast<std::ptrdiff_t>(a) + 1, tiles);
    }
    if (crossing) take_input_first(cut, a, has_spare_axis);
    for (Axes* axes : {&kept_, &reduced_}) {
      std::erase_if(*axes, [](const Axis& axis) { return axis.extent == 1; });
      pad(*axes, general_rank(body_), nest_.operands.size());
    }
  }

  // Pairs of threads share the input's sectors, and the next blocks its lines.
  static void take_input_first(Axes& axes, std::size_t a, bool has_spare_axis) {
    const auto input = axes.begin() + static_cast<std::ptrdiff_t>(a);
    std::rotate(axes.begin() + 1, input, input + 1);
    if (has_spare_axis && axes[1].extent % 2 == 0) axes.insert(axes.begin(), split_off(axes[1], 2));
  }

  void share_rows() {
    const std::int64_t to_fill_the_chip =
        std::int64_t{planning_.target.typical_units} * unit_threads / items();
    const std::int64_t wanted =
        std::max({divide_up(slots(), row_turns), to_fill_the_chip, std::int64_t{line_bytes / vector_bytes}});
    team_.lanes = std::min<std::int64_t>(power_of_two_above(std::min(wanted, slots())), usual_threads);
    team_.items = usual_threads / team_.lanes;
  }

  void share_columns() {
    const std::int64_t few_lanes = power_of_two_below(slots() / (2 * std::int64_t{unroll_}));
    team_.items = std::min(std::max<std::int64_t>(usual_items, usual_threads / few_lanes),
                           std::min<std::int64_t>(power_of_two_above(items()), usual_threads));
    team_.lanes = usual_threads / team_.items;
  }

  void split() {
    const std::int64_t batches = divide_up(slots(), team_.lanes * unroll_);
    const std::int64_t units = planning_.target.typical_units;
    // A thread's start takes as many instructions as a batch.
    std::int64_t parts = std::max(divide_up(batches, map_batches), std::min(batches, blocks_a_unit * units));
    if (team_.total_bytes > 0) {
      // Parts read their inputs from memory in every sweep, and take two launches for each.
      const bool fills_the_chip = item_blocks() >= (body_.sweeps() > 1 ? 2 : 4) * units;
      const std::int64_t block_bytes = nest_.bytes_moved() / item_blocks();
      parts = fills_the_chip || block_bytes < 2 * least_part_bytes * body_.sweeps()
                  ? 1
                  : std::min(blocks_a_unit * units / item_blocks(), block_bytes / least_part_bytes);
    }
    part_slots_ = divide_up(batches, planning_.tuned(key::parts, std::min(parts, batches), 1, batches)) *
                  team_.lanes * unroll_;
    parts_ = divide_up(slots(), part_slots_);
  }

  [[nodiscard]] bool has_wide_geometry() const {
    std::int64_t most = std::max({items(), slots(), length_});
    for (const Axis& axis : joined(joined(kept_, reduced_), {{.strides = step_}})) {
      for (const std::int64_t stride : axis.strides) most = std::max(most, std::abs(stride));
    }
    return most > most_narrow_count;
  }

  [[nodiscard]] KernelPlan kernel_for(const Phase& phase) const {
    // The few items of a split stage need many lanes each to merge their parts.
    Team team = team_;
    if (phase.merges) {
      team.lanes = std::min<std::int64_t>(power_of_two_above(divide_up(parts_, row_turns)), usual_threads);
      team.items = usual_threads / team.lanes;
    }
    const std::int64_t blocks = divide_up(items(), team.items);
    KernelConfig config{.skeleton = {"General", "gpu/general.hip"},
                        .pieces = {.width = width_},
                        .blocks = blocks * (phase.merges ? 1 : parts_),
                        .shared_bytes = team.shared_bytes(planning_.target)};
    for (const Operand& operand : nest_.operands)
      config.pieces.routes.push_back({operand.is_position ? Access::position : Access::special});
    Geometry& geometry = config.geometry;
    geometry.add_struct("team", team.geometry(planning_.target, 0));
    geometry.add_struct("phase", phase.geometry());
    geometry.add_axes("kept", kept_, nest_.operands.size());
    geometry.add_axes("reduced", reduced_, nest_.operands.size());
    geometry.add_array("step", step_);
    geometry.add_divisor("spread", spread_);
    geometry.add("length", length_);
    geometry.add("items", items());
    geometry.add("slots", slots());
    geometry.add("part_slots", part_slots_);
    geometry.add_divisor("item_blocks", blocks);
    config.set("columns", team.columns);
    config.set("unroll", unroll_);
    config.set("kept_rank", kept_.size());
    config.set("reduced_rank", reduced_.size());
    config.set("total_bytes", total_room());
    config.set("scatters", !body_.first_sweep().scatters.empty());
    config.add_detail("threads each", team.lanes);
    config.add_detail("blocks each", phase.merges ? 1 : parts_);
    config.add_detail("elements apart", spread_);
    if (planning_.target.vendor == Vendor::nvidia) config.least_unit_blocks = least_unit_blocks;
    config.has_wide_indices = has_wide_geometry();
    KernelPlan plan = plan_kernel(std::move(config), body_, nest_, planning_);
    if (phase.step > 1 || phase.merges) plan.kernel.bytes_moved = 0;
    return plan;
  }

  const Body& body_;
  Nest nest_;
  Planning& planning_;
  int width_;
  int unroll_;
  Team team_;
  Axes kept_;  // These count pieces.
  Axes reduced_;
  Dims step_;
  std::int64_t length_ = 1;
  std::int64_t spread_ = 1;
  std::int64_t parts_ = 1;
  std::int64_t part_slots_ = 1;
};

}  // namespace

Proposal propose_general_columns(const GeneralStage& stage, Planning& planning) {
  if (stage.body.stage->reduced == 0) return Decline{"it reduces nothing"};
  if (!planning.is_on(key::columns, is_better_across(stage.nest, width_for(stage.body, false))))
    return Decline{"it goes along rows"};
  return GeneralSweep(stage, true, planning).offer();
}

Proposal propose_general_rows(const GeneralStage& stage, Planning& planning) {
  return GeneralSweep(stage, false, planning).offer();
}

}  // namespace hipkiln::plan::gpu
