// Plans templates/gpu/list_map.hip.
#include <algorithm>

#include "generator/plan/entry_table.hpp"
#include "generator/plan/gpu/kernel.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

// Twice a plain map's, since a thread loads nothing until it has searched the table.
constexpr int thread_bytes = 32;
constexpr int most_unroll = 8;
constexpr int index_bits = 32;
constexpr int grid_bytes = 4 * index_bits / 8;

}  // namespace

Proposal propose_list_map(const ListEntry& entry, Planning& planning) {
  OrDecline<EntryTable> table = EntryTable::of(entry, grid_bytes);
  if (!table) return table.decline();
  const Nest nest = entry.typical_nest();
  const Axis& run = nest.reduced.front();
  const int width = full_width(nest, run);
  const int usual_unroll = std::clamp(thread_bytes / (width * bytes_in_flight(nest)), 1, most_unroll);
  const std::int64_t unroll = planning.tuned(key::unroll, run.extent > 1 ? usual_unroll : 1);
  const auto threads =
      static_cast<int>(planning.tuned(key::block, usual_threads, fewest_threads, most_threads));

  KernelConfig config{.skeleton = {"ListMap", "gpu/list_map.hip"},
                      .pieces = pieces_of(nest, nest.reduced, width),
                      .threads = threads};
  config.geometry.add_struct("table", table->geometry(index_bits));
  config.set("unroll", unroll);
  config.set("columns", table->columns());
  config.set("rows", table->rows());
  config.add_detail("pieces a thread", unroll);
  KernelPlan plan = plan_kernel(std::move(config), entry.body, nest, planning);
  table->enter(plan.kernel, entry, divide_up(entry.length(), threads * unroll * width));
  return Offer(std::move(plan));
}

}  // namespace hipkiln::plan::gpu
