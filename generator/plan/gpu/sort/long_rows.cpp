// Plans a radix sort: templates/gpu/sort_count.hip, and then sort_pass.hip for each byte of a key.
#include <algorithm>
#include <array>

#include "generator/plan/gpu/kernel.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/sort/sorting.hpp"
#include "generator/plan/gpu/sort/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr std::int64_t digits = 256;
constexpr int pass_threads = 512;
constexpr int few_keys = 4;        // A thread's, where latency counts.
constexpr int many_keys = 16;      // A tile then has a whole line of keys for each digit.
constexpr int thread_bytes = 128;  // Of keys and places, in registers.
constexpr std::int64_t most_narrow_count = std::int64_t{1} << 30;  // A notice takes two bits of its word.

// The operand whose dense rows are the keys, which the first pass can then read where they are. Or -1.
int plain_input(const SortStage& stage) {
  const auto& [body, nest] = stage;
  const ir::NodeId key = body.steps[1].writes.front().value;
  if (!ir::as_affine_load(body.program().nodes[key])) return -1;
  const int k = body.operand_of[key];
  // The only pass would write over keys that other blocks have yet to read.
  const bool may_be_overwritten = nest.operands[k].bytes() == 1 && !body.program().in_place.empty();
  return !nest.is_general && nest.operands[k].bounds.empty() && is_dense(nest.reduced, k) &&
                 !may_be_overwritten
             ? k
             : -1;
}

class RadixSort {
 public:
  RadixSort(const SortStage& stage, Planning& planning)
      : stage_(stage),
        planning_(planning),
        sizes_(stage),
        input_(plain_input(stage)),
        count_bytes_(sizes_.length > most_narrow_count ? 8 : 4),
        place_bytes_(stage.body.sort.places >= 0 ? count_bytes_ : 0) {
    choose_shape();
    lay_out_scratch();
  }

  [[nodiscard]] Offer offer() const {
    Offer offer(counting_kernel());
    for (int pass = 0; pass < passes(); ++pass) offer.kernels.push_back(pass_kernel(pass));
    return offer;
  }

 private:
  [[nodiscard]] int passes() const { return sizes_.key_bytes; }
  [[nodiscard]] std::int64_t points() const { return sizes_.rows * sizes_.length; }
  [[nodiscard]] std::int64_t tiles() const { return divide_up(sizes_.length, threads_ * keys_); }
  [[nodiscard]] std::int64_t shared_bytes() const {
    return threads_ / planning_.target.wave_size * digits * 4 + (digits + 32) * count_bytes_ +
           threads_ * keys_ * (sizes_.key_bytes + place_bytes_);
  }

  // A unit overlaps one block's waits with the others' work. Narrow keys alone take 40 registers, and
  // others 64.
  [[nodiscard]] std::int64_t resident_blocks() const {
    const bool is_light = place_bytes_ == 0 && sizes_.key_bytes <= 4;
    const std::int64_t fitting = std::min(
        unit_threads / threads_, std::max<std::int64_t>(1, planning_.target.shared_bytes / shared_bytes()));
    return std::min(planning_.tuned(key::resident, (is_light ? 1536 : 1024) / threads_), fitting);
  }

  void choose_shape() {
    const std::int64_t units = planning_.target.typical_units;
    const bool is_large = stage_.nest.is_general || points() >= units * pass_threads * many_keys;
    const std::int64_t fitting_keys =
        std::min(many_keys, thread_bytes / (std::max(4, sizes_.key_bytes) + place_bytes_));
    threads_ = planning_.tuned(key::block, pass_threads, digits, most_threads);
    keys_ = planning_.tuned(key::unroll, is_large ? fitting_keys : few_keys);
    while (shared_bytes() > planning_.target.shared_bytes) keys_ /= 2;

    counted_keys_ = is_large && input_ >= 0 ? fitting_keys : few_keys;
    // A row's first tile adds up the parts' tables while all others wait, so a row has at most one for each
    // unit.
    parts_ = std::min(
        {divide_up(sizes_.length, most_threads * counted_keys_), units, divide_up(4 * units, sizes_.rows)});
  }

  void lay_out_scratch() {
    SortScratch scratch;
    scratch.add(std::int64_t{4} * passes());
    notices_ = scratch.add(sizes_.rows * tiles() * digits * count_bytes_);
    cleared_bytes_ = scratch.bytes();
    tables_ = scratch.add(sizes_.rows * parts_ * passes() * digits * 4);
    // Pass p writes side p % 2, but the last writes the results. Keys that are computed start on side 1.
    for (int side = 0; side < 2; ++side) {
      const bool is_written = side < passes() - 1;
      if (is_written || (side == 1 && input_ < 0))
        key_sides_[side] = scratch.add(points() * sizes_.key_bytes);
      if (is_written) place_sides_[side] = scratch.add(points() * place_bytes_);
    }
    nest_ = scratch.take(stage_, planning_);
  }

  [[nodiscard]] KernelConfig config_for(Skeleton skeleton, std::int64_t threads, std::int64_t keys) const {
    KernelConfig config = sort_config(skeleton, stage_);
    config.threads = static_cast<int>(threads);
    config.set("threads", threads);
    config.set("unroll", keys);
    config.set("input", input_);
    config.add_detail("keys a thread", keys);
    return config;
  }

  [[nodiscard]] KernelPlan counting_kernel() const {
    KernelConfig config = config_for({"CountDigits", "gpu/sort_count.hip"}, most_threads, counted_keys_);
    config.blocks = sizes_.rows * parts_;
    config.shared_bytes = passes() * digits * 4;
    config.geometry.add_divisor("parts", parts_);
    config.geometry.add("cleared_vectors", cleared_bytes_ / vector_bytes);
    config.geometry.add("tables", tables_);
    config.geometry.add("copied_keys", key_sides_[1]);
    KernelPlan plan = plan_kernel(std::move(config), stage_.body, nest_, planning_);
    plan.kernel.bytes_moved = bytes_of_step(stage_, 1) + (input_ < 0 ? points() * sizes_.key_bytes : 0);
    return plan;
  }

  [[nodiscard]] KernelPlan pass_kernel(int pass) const {
    const bool is_last = pass == passes() - 1;
    KernelConfig config = config_for({"RadixPass", "gpu/sort_pass.hip"}, threads_, keys_);
    config.blocks = sizes_.rows * tiles();
    config.shared_bytes = shared_bytes();
    if (planning_.target.vendor == Vendor::nvidia)
      config.least_unit_blocks = static_cast<int>(resident_blocks());
    config.set("count_bytes", count_bytes_);
    config.set("is_last", is_last);
    config.geometry.add_divisor("tiles", tiles());
    config.geometry.add("pass", pass);
    config.geometry.add("ahead", planning_.is_on(key::prefetch, true)
                                     ? std::int64_t{planning_.target.typical_units} * pass_threads * keys_
                                     : 0);
    config.geometry.add("parts", parts_);
    config.geometry.add("notices", notices_);
    config.geometry.add("tables", tables_);
    config.geometry.add("keys_before", key_sides_[1 - pass % 2]);
    config.geometry.add("places_before", place_sides_[1 - pass % 2]);
    config.geometry.add("keys_after", key_sides_[pass % 2]);
    config.geometry.add("places_after", place_sides_[pass % 2]);
    config.add_detail("byte of the keys", pass);
    KernelPlan plan = plan_kernel(std::move(config), stage_.body, nest_, planning_);
    plan.kernel.bytes_moved =
        points() * (sizes_.key_bytes + (pass > 0 ? place_bytes_ : 0)) +
        (is_last ? bytes_of_step(stage_, 3) : points() * (sizes_.key_bytes + place_bytes_));
    return plan;
  }

  const SortStage& stage_;
  Planning& planning_;
  SortSizes sizes_;
  int input_;
  int count_bytes_;
  int place_bytes_;
  std::int64_t threads_ = 0;  // Of a pass's block.
  std::int64_t keys_ = 0;     // Of each of them.
  std::int64_t counted_keys_ = 0;
  std::int64_t parts_ = 0;
  std::int64_t cleared_bytes_ = 0;
  std::int64_t notices_ = 0;  // These are parts of the scratch space.
  std::int64_t tables_ = 0;
  std::array<std::int64_t, 2> key_sides_{};
  std::array<std::int64_t, 2> place_sides_{};
  Nest nest_;
};

}  // namespace

Proposal propose_sort_long_rows(const SortStage& stage, Planning& planning) {
  return RadixSort(stage, planning).offer();
}

}  // namespace hipkiln::plan::gpu
