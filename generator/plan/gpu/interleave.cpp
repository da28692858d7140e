// Plans templates/gpu/interleave.hip.
#include <algorithm>
#include <cstdlib>

#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int most_planes = 8;
constexpr int most_elements = 64;  // A thread's, which are all unrolled.
constexpr int fewest_pieces = 32;  // Of the long axis: a shorter one would leave most threads idle.

struct Candidate {
  Axes axes;  // The long one, the skinny one, and the rest.
  std::vector<int> packed = {};

  [[nodiscard]] const Axis& along() const { return axes[0]; }
  [[nodiscard]] const Axis& skinny() const { return axes[1]; }
};

// Some large operands must be packed and some be planes, and none anything else.
std::optional<Candidate> candidate_for(const Nest& nest, std::size_t along, std::size_t skinny) {
  if (nest.reduced[skinny].extent > most_planes) return std::nullopt;
  Candidate candidate{{nest.reduced[along], nest.reduced[skinny]}};
  for (std::size_t a = 0; a < nest.reduced.size(); ++a) {
    if (a != along && a != skinny) candidate.axes.push_back(nest.reduced[a]);
  }
  bool has_planes = false;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (!nest.is_large(k)) continue;
    const std::int64_t step = candidate.along().strides[k];
    if (candidate.skinny().strides[k] == 1 && step == candidate.skinny().extent &&
        nest.operands[k].bounds.empty()) {
      candidate.packed.push_back(k);
    } else if (std::abs(step) == 1) {
      has_planes = true;
    } else if (step != 0) {
      return std::nullopt;
    }
  }
  if (!has_planes || candidate.packed.empty()) return std::nullopt;
  return candidate;
}

std::optional<Pieces> aligned_pieces(const Nest& nest, const Candidate& candidate, int width) {
  if (candidate.along().extent % width != 0) return std::nullopt;
  Axes axes = candidate.axes;
  for (const int k : candidate.packed) {
    axes[0].strides[k] = 1;
    axes[1].strides[k] = 0;
  }
  Pieces pieces = pieces_of(nest, axes, width);
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const bool must_align = width > 1 && nest.is_large(k) && axes[0].strides[k] != 0;
    if (must_align && pieces.routes[k].access != Access::aligned) return std::nullopt;
  }
  for (const int k : candidate.packed) pieces.routes[k].access = Access::special;
  return pieces;
}

OrDecline<KernelConfig> config_for(const Nest& nest, const Candidate& candidate, const Planning& planning) {
  int largest = 1;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (nest.is_large(k)) largest = std::max(largest, nest.operands[k].bytes());
  }
  const std::int64_t planes = candidate.skinny().extent;
  const std::int64_t widest =
      std::min<std::int64_t>(vector_bytes / largest, power_of_two_below(most_elements / planes));
  std::optional<Pieces> pieces;
  for (auto width = static_cast<int>(planning.tuned(key::vector, widest, 1, widest));
       !pieces && width * largest >= 4 && width >= 1; width /= 2) {
    if (candidate.along().extent / width >= fewest_pieces) pieces = aligned_pieces(nest, candidate, width);
  }
  if (!pieces) return Decline{"its planes are too short or misaligned for vectors"};

  KernelConfig config{.skeleton = {"Interleave", "gpu/interleave.hip"}, .pieces = std::move(*pieces)};
  int staged_bytes = 0;
  for (const int k : candidate.packed) {
    if (!nest.operands[k].written) continue;
    config.pieces.routes[k].on_chip = staged_bytes;
    staged_bytes += nest.operands[k].bytes();
  }
  const std::int64_t count = candidate.along().extent / config.pieces.width;
  std::int64_t threads = usual_threads;
  while (threads > fewest_threads && waste(count, threads) > 0.25) threads /= 2;
  config.threads = static_cast<int>(planning.tuned(key::block, threads, fewest_threads, usual_threads));
  config.shared_bytes = config.threads * planes * config.pieces.width * staged_bytes;
  if (config.shared_bytes > planning.target.shared_bytes) return Decline{"it needs too much shared memory"};

  const std::span batch = std::span(candidate.axes).subspan(2);
  const std::int64_t blocks_per_run = divide_up(count, config.threads);
  config.blocks = blocks_per_run * points_in(batch);
  config.geometry.add("pieces", count);
  config.geometry.add_divisor("blocks_per_run", blocks_per_run);
  config.geometry.add_array("step", candidate.along().strides);
  config.geometry.add_array("plane_step", candidate.skinny().strides);
  config.geometry.add_axes("batch", batch, nest.operands.size());
  config.set("planes", planes);
  config.set("threads", config.threads);
  config.set("batch_rank", batch.size());
  config.set("flushes", staged_bytes > 0);
  config.add_detail("planes", planes);
  return config;
}

}  // namespace

Proposal propose_interleave(const MapStage& map, Planning& planning) {
  const Nest& nest = map.nest;
  if (map.body.has_conditional_write()) return Decline{"a store is conditional"};
  if (const auto decline = planning.veto(key::interleave)) return *decline;
  Decline decline{"its operands aren't a few planes, packed on one side and apart on the other"};
  for (std::size_t other = 1; other < nest.reduced.size(); ++other) {
    for (const auto& candidate : {candidate_for(nest, 0, other), candidate_for(nest, other, 0)}) {
      if (!candidate) continue;
      OrDecline<KernelConfig> config = config_for(nest, *candidate, planning);
      if (config) return Offer(plan_kernel(std::move(*config), map.body, nest, planning));
      decline = config.decline();
    }
  }
  return decline;
}

}  // namespace hipkiln::plan::gpu
