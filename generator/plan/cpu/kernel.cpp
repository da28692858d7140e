#include "generator/plan/cpu/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "generator/plan/arguments.hpp"
#include "generator/plan/cpu/keys.hpp"

namespace hipkiln::plan::cpu {
namespace {

// A shorter row gains nothing from being walked backwards, and a longer one outruns its prefetches.
constexpr int least_reversed_bytes = 4 * line_bytes;
constexpr int most_reversed_bytes = 4 * kib;

Dims in_bytes(Dims strides, const Nest& nest) {
  for (std::size_t k = 0; k < strides.size(); ++k) {
    if (!nest.operands[k].is_position) strides[k] *= nest.operands[k].bytes();
  }
  return strides;
}

Geometry cut_geometry(std::int64_t length, std::int64_t step, std::int64_t count) {
  Geometry cut;
  cut.add("length", length);
  cut.add("step", step);
  cut.add_divisor("count", count);
  return cut;
}

Geometry walk_geometry(Axes axes, std::int64_t share, std::int64_t shares, const Nest& nest) {
  Geometry walk;
  walk.add_struct("cut", cut_geometry(points_in(axes), share, shares));
  for (Axis& axis : axes) axis.strides = in_bytes(axis.strides, nest);
  walk.add_axes("axes", axes, nest.operands.size());
  return walk;
}

Dims prefetch_distances(const Routes& routes, Prefetch Route::* prefetch, std::int64_t Prefetch::* distance) {
  Dims distances;
  for (const Route& route : routes) distances.push_back(route.*prefetch.*distance);
  return distances;
}

// What some skeletons take ahead of their loops.
Geometry own_geometry(const Tiling& tiling) {
  Geometry geometry;
  if (const General* general = tiling.as<General>()) {
    geometry.add_struct("phase", general->phase.geometry());
    geometry.add("streams", general->streams ? 1 : 0);
  } else if (const Bins* bins = tiling.as<Bins>()) {
    geometry.add("first_bin", bins->first);
    geometry.add("bins", bins->count);
    geometry.add("merges", tiling.split.merges ? 1 : 0);
  } else if (const Sort* sort = tiling.as<Sort>()) {
    geometry.add("phase", static_cast<int>(sort->phase));
    geometry.add("chunk", sort->chunk);
    geometry.add("chunks", sort->chunks);
    geometry.add("buckets", sort->buckets);
    geometry.add("row_bytes", sort->row_bytes);
    geometry.add("entries_at", sort->entries_at);
    geometry.add("gathered_at", sort->gathered_at);
    geometry.add("splitters_at", sort->splitters_at);
    geometry.add("ends_at", sort->ends_at);
  }
  return geometry;
}

Geometry geometry_of(const Tiling& tiling, const Nest& nest, const Routes& routes) {
  const Loops& loops = tiling.loops;
  const auto* tiles = std::get_if<Tiles>(&tiling.skeleton);
  Geometry geometry = own_geometry(tiling);
  geometry.add_struct("run", cut_geometry(loops.run.extent, loops.run_share, loops.segments()));
  geometry.add_array("stride", in_bytes(loops.run.strides, nest));
  geometry.add_array("turn_stride", loops.turns.extent > 1 ? in_bytes(loops.turns.strides, nest)
                                                           : Dims(nest.operands.size()));
  geometry.add_struct("rows", walk_geometry(loops.rows, loops.row_share, loops.row_groups(), nest));
  geometry.add_struct("items", walk_geometry(loops.items, loops.item_share, loops.item_groups(), nest));
  geometry.add_struct("columns", walk_geometry(loops.columns, loops.run_share, loops.segments(), nest));
  geometry.add_array("ahead[0][0]", prefetch_distances(routes, &Route::prefetch, &Prefetch::ahead));
  geometry.add_array("ahead[0][1]", prefetch_distances(routes, &Route::prefetch, &Prefetch::last_ahead));
  geometry.add_array("ahead[1][0]", prefetch_distances(routes, &Route::lone_prefetch, &Prefetch::ahead));
  geometry.add_array("ahead[1][1]", prefetch_distances(routes, &Route::lone_prefetch, &Prefetch::last_ahead));
  geometry.add("tiles_ahead", tiles ? tiles->tiles_ahead : 1);
  geometry.add("parts", tiling.split.parts);
  return geometry;
}

// Whether rows are short, and have no pack that must follow the one that it overlaps.
bool is_reversible(const Loops& loops, const Nest& nest) {
  const std::int64_t bytes =
      std::min(loops.run.extent, loops.run_share) * nest.operands[nest.primary].bytes();
  return loops.segments_divide_by(loops.lanes) && bytes >= least_reversed_bytes &&
         bytes <= most_reversed_bytes;
}

// Whether another kernel of its strategy answers for the stage's bytes.
bool only_helps(const Tiling& tiling) {
  const Sort* sort = tiling.as<Sort>();
  return tiling.split.merges || tiling.only_saves() ||
         (sort && (sort->phase == Sort::Phase::sample || sort->phase == Sort::Phase::buckets));
}

std::optional<bool> tuned_one_stretch(const Planning& planning) {
  const bool is_tuned = planning.is_tuned(key::one_stretch) || planning.is_tuned(key::cursors) ||
                        planning.is_tuned(key::prefetch_pages);
  return is_tuned ? std::optional(planning.is_on(key::one_stretch, false)) : std::nullopt;
}

std::vector<std::pair<std::string, std::string>> details_of(const Tiling& tiling, const Routes& routes) {
  const Loops& loops = tiling.loops;
  std::vector<std::pair<std::string, std::string>> details{
      {"task", fmt::format("{} x {} x {}", std::min(loops.item_share, points_in(loops.items)),
                           std::min(loops.row_share, points_in(loops.rows)),
                           std::min(loops.run_share, loops.run.extent))}};
  if (tiling.is<Bands>()) details.emplace_back("order", "bands");
  if (tiling.is<OwnedRows>()) details.emplace_back("owners", std::to_string(loops.row_groups()));
  if (const Sort* sort = tiling.as<Sort>(); sort && sort->phase != Sort::Phase::whole) {
    details.emplace_back("chunks", std::to_string(sort->chunks));
    details.emplace_back("buckets", std::to_string(sort->buckets));
  }
  if (tiling.cursors > 1) details.emplace_back("cursors", std::to_string(tiling.cursors));
  if (any_streams(routes)) details.emplace_back("stores", "streaming");
  if (tiling.split.parts > 1)
    details.emplace_back(tiling.split.merges ? "merged parts" : "parts", std::to_string(tiling.split.parts));
  return details;
}

}  // namespace

KernelPlan plan_kernel(Tiling tiling, const Body& body, const Nest& nest, const Planning& planning) {
  Loops& loops = tiling.loops;
  Routes routes = routes_of(tiling, body, nest, planning);
  if (nest.is_general) {
    loops.has_any_length = true;
    pad(loops.rows, tiling.is<General>() ? general_rank(body) : 1, nest.operands.size());
    pad(loops.items, general_rank(body), nest.operands.size());
  }
  const bool is_map = body.stage->reduced == 0;
  Axes all_axes{loops.run};
  all_axes.insert(all_axes.end(), loops.rows.begin(), loops.rows.end());
  all_axes.insert(all_axes.end(), loops.items.begin(), loops.items.end());

  Kernel kernel{.grid_x = loops.segments() * loops.row_groups() * loops.item_groups(),
                .block = static_cast<int>(tiling.grain),
                .shared_bytes = static_cast<int>(tiling.scratch_bytes),
                .kept_extents = extents_of(is_map ? all_axes : nest.kept),
                .reduced_extents = is_map ? Dims{} : extents_of(nest.reduced),
                .vector_width = loops.lanes,
                .access_bytes = loops.lanes * nest.operands[nest.primary].bytes(),
                .index_bits = 64,
                .bytes_moved = only_helps(tiling) ? 0 : nest.bytes_moved(),
                .details = details_of(tiling, routes)};
  Geometry geometry = geometry_of(tiling, nest, routes);
  Borders borders = borders_of(body, nest);
  if (borders.has_geometry) geometry.add_struct("edges", edges_of(body, nest, loops));
  write_arguments(kernel, body, nest.operands, geometry, max_argument_bytes);
  std::vector<Variation> variations = variations_in(tiling, body, borders);
  const bool reverses_rows = any_streams(routes) && is_reversible(loops, nest);
  return {.kernel = std::move(kernel),
          .body = body,
          .nest = nest,
          .config = KernelConfig{.tiling = std::move(tiling),
                                 .routes = std::move(routes),
                                 .borders = std::move(borders),
                                 .variations = std::move(variations),
                                 .geometry = std::move(geometry),
                                 .may_go_backwards = planning.is_on(key::backwards, true),
                                 .reverses_rows = reverses_rows,
                                 .one_stretch = tuned_one_stretch(planning)}};
}

}  // namespace hipkiln::plan::cpu
