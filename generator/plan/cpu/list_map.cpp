// Plans templates/cpu/list_map.hip.
#include <algorithm>

#include "generator/plan/arguments.hpp"
#include "generator/plan/cpu/keys.hpp"
#include "generator/plan/cpu/strategies.hpp"
#include "generator/plan/entry_table.hpp"

namespace hipkiln::plan::cpu {
namespace {

constexpr int index_bits = 64;
// However short an entry is, a task for it takes as long as this fraction of a whole one.
constexpr std::int64_t most_tasks_a_grain = 64;

// Streaming and prefetching several pages at a time pay only in long entries, and the kernel is also for
// short ones.
Routes routes_for_any_length(const Tiling& tiling, const Body& body, const Nest& nest,
                             const Planning& planning) {
  Tuning tuning = planning.tuning;
  tuning[std::string(key::stream.name)] = 0;
  tuning[std::string(key::prefetch_pages.name)] = 1;
  return routes_of(tiling, body, nest, {.target = planning.target, .tuning = tuning});
}

}  // namespace

Proposal propose_list_map(const ListEntry& entry, Planning& planning) {
  Nest nest = entry.typical_nest();
  OrDecline<EntryTable> table =
      EntryTable::of(entry, static_cast<int>(1 + nest.operands.size()) * index_bits / 8);
  if (!table) return table.decline();
  Tiling tiling{.loops = loops_along_rows(entry.body, nest, planning),
                .skeleton = ListMap{.columns = table->columns(), .rows = table->rows()}};
  Loops& loops = tiling.loops;
  loops.run_share = round_up(task_points(entry.body, nest, planning), std::max(loops.lanes, line_bytes));
  Routes routes = routes_for_any_length(tiling, entry.body, nest, planning);

  Dims ahead;
  for (const Route& route : routes) ahead.push_back(route.prefetch.ahead);
  Geometry geometry;
  geometry.add("share", loops.run_share);
  geometry.add_array("ahead", ahead);
  geometry.add_struct("table", table->geometry(index_bits));
  Kernel kernel{.block = static_cast<int>(
                    std::clamp<std::int64_t>(loops.run_share / entry.length(), 1, most_tasks_a_grain)),
                .vector_width = loops.lanes,
                .access_bytes = loops.lanes * nest.operands[nest.primary].bytes(),
                .index_bits = index_bits};
  write_arguments(kernel, entry.body, nest.operands, geometry, max_argument_bytes);
  table->enter(kernel, entry, divide_up(entry.length(), loops.run_share));
  Borders borders = borders_of(entry.body, nest);
  return Offer({.kernel = std::move(kernel),
                .body = entry.body,
                .nest = std::move(nest),
                .config = KernelConfig{.tiling = std::move(tiling),
                                       .routes = std::move(routes),
                                       .borders = std::move(borders),
                                       .geometry = std::move(geometry),
                                       .one_stretch = true}});
}

}  // namespace hipkiln::plan::cpu
