#include "generator/plan/cpu/routes.hpp"

#include <algorithm>
#include <cstdlib>

#include "generator/plan/cpu/keys.hpp"

namespace hipkiln::plan::cpu {
namespace {

// Up to here, loading whole vectors and shuffling them beats loading each lane.
constexpr int longest_step = 8;
constexpr int most_zipped = 4;
// Smaller operands are likely to be in the cache already.
constexpr std::int64_t least_prefetched_bytes = mib;
// Without prefetches, the cases of bench/workloads/speed.json take about a fifth longer.
constexpr int usual_prefetch_bytes = 4 * kib;
// Several stretches keep the memory busy as they are. With a quarter of the lead each, they were a fifth
// slower.
constexpr int shared_lead_divisor = 16;
// Below this, the next op may well find the output in the last-level cache.
constexpr std::int64_t least_streamed_bytes = 32 * mib;
constexpr int page_bytes = 4 * kib;
// For all the large operands together.
constexpr int usual_prefetched_pages = 8;
constexpr int least_unbroken_bytes = 512 * kib;
// Gaps up to this share of a stretch are worth prefetching with it.
constexpr double most_prefetched_gaps = 1.0 / 16;
// Two items must fit in a core's share of the last-level cache.
constexpr std::int64_t most_overlapped_bytes = 4 * mib;
constexpr int stream_alignment = 16;
// The lines at the ends of a stretch may be streamed in part, which is slow.
constexpr int least_stretch_bytes = kib;
// A shorter row has too few whole lines to pay for its two ends.
constexpr int least_shifted_bytes = 256;
// From here the ends cost less than streaming a stretch that starts within a line, which is a quarter slower.
constexpr int long_row_bytes = 2 * kib;

std::optional<int> step_of(const Operand& operand, std::int64_t stride, int lanes) {
  if (operand.is_position) return operand.is_sign && stride == 0 ? std::optional(0) : std::nullopt;
  if (lanes == 1) return 0;
  const bool is_near = stride >= -1 && stride <= (operand.written ? 1 : longest_step);
  return is_near ? std::optional(static_cast<int>(stride)) : std::nullopt;
}

// The distance to what is read `lead` bytes later, as `axes` are walked.
std::int64_t distance_ahead(const Axes& axes, int k, int bytes, std::int64_t lead) {
  std::int64_t passed = bytes;
  std::int64_t distance = 0;
  for (const Axis& axis : axes) {
    if (axis.strides[k] == 0) continue;
    if (passed * axis.extent > lead) distance = divide_up(lead, passed) * axis.strides[k] * bytes;
    // What is fetched past an axis's end is wasted, so a short one leaves the lead to the next.
    if (passed * axis.extent >= 8 * lead) break;
    passed *= axis.extent;
  }
  return distance;
}

// Whether the turns fill the gaps between operand k's lanes.
bool is_interleaved(const Loops& loops, int k) {
  return loops.turns.extent > 1 && loops.run.strides[k] == loops.turns.extent;
}

std::int64_t prefetch_distance(const Tiling& tiling, int k, int bytes, std::int64_t lead) {
  const Loops& loops = tiling.loops;
  Axes walked{loops.run};
  if (tiling.in_strips()) walked.front().extent = std::min(loops.run.extent, loops.run_share);
  if (tiling.rows_together() > 1) {
    const std::int64_t rows =
        std::max<std::int64_t>(tiling.rows_together(), lead / (walked.front().extent * bytes));
    return rows * loops.rows.front().strides[k] * bytes;
  }
  if (is_interleaved(loops, k)) lead = divide_up(lead, loops.turns.extent);
  if (loops.row_share > 1) walked.insert(walked.end(), loops.rows.begin(), loops.rows.end());
  walked.insert(walked.end(), loops.items.begin(), loops.items.end());
  return distance_ahead(walked, k, bytes, lead);
}

// Of each large input.
std::int64_t stretches_at_a_time(const Tiling& tiling) {
  const Loops& loops = tiling.loops;
  if (loops.turns_lie_apart) return loops.turns.extent;
  const bool rows_go_together = tiling.is<Columns>() && !tiling.in_strips() && loops.turns.extent == 1;
  return rows_go_together ? points_in(loops.rows) : tiling.cursors;
}

// How many elements of operand k lie one after another, as the run, the rows and the items are walked. A gap
// counts among them if it is at most `gaps` of what precedes it.
std::int64_t dense_elements(const Loops& loops, int k, double gaps = 0) {
  std::int64_t stretch = loops.run.extent;
  for (const Axes* axes : {&loops.rows, &loops.items}) {
    for (const Axis& axis : *axes) {
      const std::int64_t gap = axis.strides[k] - stretch;
      if (gap < 0 || static_cast<double>(gap) > gaps * static_cast<double>(stretch)) return stretch;
      stretch = axis.strides[k] * axis.extent;
    }
  }
  return stretch;
}

// How many of them a task visits in that order.
std::int64_t stretch_of(const Loops& loops, int k) {
  return loops.segments() > 1 ? loops.run_share : dense_elements(loops, k);
}

// The same over a thread's tasks, which go through segments first, then groups of rows, then of items.
std::int64_t unbroken_elements(const Loops& loops, int k) {
  const bool has_one_row = std::min(loops.row_share, points_in(loops.rows)) == 1;
  const bool has_one_item = std::min(loops.item_share, points_in(loops.items)) == 1;
  if (loops.segments() > 1 && !(has_one_row && has_one_item)) return loops.run_share;
  if (!has_one_item && loops.row_groups() > 1) {
    const bool items_follow = has_one_row && loops.items.front().strides[k] == loops.run.extent;
    return loops.run.extent * (items_follow ? std::min(loops.item_share, loops.items.front().extent) : 1);
  }
  return dense_elements(loops, k, most_prefetched_gaps);
}

// Three operands in one sweep keep the memory busy as they are. With 8 pages each, they measured a quarter
// slower.
int pages_for_each_operand(const Body& body, const Nest& nest) {
  int large = 0;
  for (int k = 0; k < std::ssize(nest.operands); ++k) large += nest.is_large(k) ? 1 : 0;
  return large > 2 && body.sweeps() == 1 ? 1 : usual_prefetched_pages / std::max(1, large);
}

// Prefetching several pages at a time pays in a long stretch, unless the core is busy anyway: with short
// runs, or with widening elements that it does more with than add up.
bool gains_from_pages(const Loops& loops, const Body& body, const Operand& operand, int k) {
  if (operand.bytes() < widest_value(body, false) && !only_adds_up(body)) return false;
  if (is_interleaved(loops, k)) {
    return !operand.written &&
           loops.run.extent * loops.turns.extent * operand.bytes() >= least_unbroken_bytes;
  }
  return !operand.written && loops.run.strides[k] == 1 && loops.run.extent >= 4 * std::int64_t{loops.lanes} &&
         unbroken_elements(loops, k) * operand.bytes() >= least_unbroken_bytes;
}

// The last of several sweeps finds its input in the cache. It fetches the next item's instead, so that
// reading and writing overlap.
bool fetches_next_item(const Tiling& tiling, const Nest& nest, int k, std::int64_t lead) {
  const Loops& loops = tiling.loops;
  const Operand& operand = nest.operands[k];
  if (!tiling.is<Rows>() || operand.written || operand.sweeps < 2 || loops.items.empty()) return false;
  const std::int64_t points = loops.run.extent * points_in(loops.rows);
  return loops.items.front().strides[k] != 0 && points * operand.bytes() > lead &&
         points * nest.large_input_bytes() <= most_overlapped_bytes;
}

// Whether every pack of operand k starts on a multiple of `stream_alignment`.
bool has_aligned_packs(const Loops& loops, const Operand& operand, int k) {
  const auto is_aligned = [&](std::int64_t elements) {
    return elements * operand.bytes() % stream_alignment == 0;
  };
  const auto rows_are_aligned = [&](const Axis& axis) { return is_aligned(axis.strides[k]); };
  return operand.alignment >= stream_alignment && is_aligned(operand.offset) &&
         loops.segments_divide_by(stream_alignment / operand.bytes()) &&
         (loops.turns.extent == 1 || rows_are_aligned(loops.turns)) &&
         std::ranges::all_of(loops.rows, rows_are_aligned) &&
         std::ranges::all_of(loops.items, rows_are_aligned);
}

// Whether a row's packs may start wherever operand k has a line. With totals, their bits would then depend on
// its address.
bool can_shift_packs(const Tiling& tiling, const Body& body, const Operand& operand, int k) {
  const Step& last = body.steps.end()[-2];
  return !tiling.is<Columns>() && last.totals.empty() && last.writes.size() == 1 &&
         last.writes.front().operand == k && operand.sweeps == 1 && operand.alignment >= operand.bytes();
}

// Streaming stores pay only where they fill whole lines, one after another.
Streaming streaming_of(const Tiling& tiling, const Body& body, const Nest& nest, int k) {
  const Loops& loops = tiling.loops;
  const Operand& operand = nest.operands[k];
  const int pack_bytes = loops.lanes * operand.bytes();
  if (loops.run.strides[k] != 1 || body.has_conditional_write() || pack_bytes % stream_alignment != 0 ||
      is_also_read(operand, nest)) {
    return Streaming::none;
  }
  if (tiling.is<Bands>())
    return can_shift_packs(tiling, body, operand, k) ? Streaming::inner : Streaming::none;
  const bool is_aligned = has_aligned_packs(loops, operand, k);
  const bool goes_row_by_row =
      !tiling.is<Columns>() ||
      (tiling.in_strips() && (tiling.rows_together() == 1 || body.steps.end()[-2].totals.empty()));
  const bool is_stretch =
      is_aligned && goes_row_by_row && stretch_of(loops, k) * operand.bytes() >= least_stretch_bytes;
  const std::int64_t row_bytes = std::min(loops.run.extent, loops.run_share) * operand.bytes();
  if (can_shift_packs(tiling, body, operand, k) &&
      row_bytes >= (is_stretch ? long_row_bytes : least_shifted_bytes))
    return Streaming::inner;
  if (is_stretch) return Streaming::stretch;
  const bool packs_are_lines =
      pack_bytes % line_bytes == 0 && loops.segments_divide_by(line_bytes / operand.bytes());
  return is_aligned && packs_are_lines ? Streaming::lines : Streaming::none;
}

// Operand k and the outputs of its step that fill its gaps, if it is the first of them.
std::vector<int> zipped_with(const Tiling& tiling, const Body& body, const Nest& nest, int k) {
  const Loops& loops = tiling.loops;
  const Operand& first = nest.operands[k];
  const std::int64_t count = loops.run.strides[k];
  if (!first.written || count < 2 || count > most_zipped || loops.lanes == 1 || loops.turns.extent > 1 ||
      !tiling.staging().empty() || tiling.is<Sort>() || body.has_conditional_write())
    return {};
  const auto writes_it = [&](const Step& step) {
    return std::ranges::count(step.writes, k, &Write::operand) > 0;
  };
  const std::vector<Write>& writes = std::ranges::find_if(body.steps, writes_it)->writes;
  std::vector<int> zipped;
  for (int place = 0; place < count; ++place) {
    const auto next = std::ranges::find_if(writes, [&](const Write& write) {
      const Operand& other = nest.operands[write.operand];
      return other.buffer == first.buffer && other.dtype == first.dtype && other.strides == first.strides &&
             other.offset == first.offset + place;
    });
    if (next == writes.end()) return {};
    zipped.push_back(next->operand);
  }
  return zipped;
}

// They are streamed where they make one long stretch of whole packs.
void zip_outputs(Routes& routes, const Tiling& tiling, const Body& body, const Nest& nest, bool streams) {
  const Loops& loops = tiling.loops;
  for (int k = 0; k < std::ssize(routes); ++k) {
    const std::vector<int> zipped = zipped_with(tiling, body, nest, k);
    if (zipped.empty()) continue;
    const Operand& first = nest.operands[k];
    const int count = static_cast<int>(zipped.size());
    for (const int member : zipped) routes[member] = {.step = count, .zipped = zipped};
    Loops dense = loops;
    dense.run.extent *= count;
    dense.run_share *= count;
    if (streams && tiling.is<Rows>() && loops.segments_divide_by(loops.lanes) && !is_also_read(first, nest) &&
        loops.lanes * first.bytes() % stream_alignment == 0 && has_aligned_packs(dense, first, k) &&
        stretch_of(dense, k) * first.bytes() >= least_stretch_bytes)
      routes[k].streaming = Streaming::stretch;
  }
}

// Strides are tested at each access, and all that is swept is prefetched, if only by a distance of 0.
Routes general_routes(const Tiling& tiling, const Nest& nest) {
  Routes routes(nest.operands.size());
  for (int k = 0; k < std::ssize(routes); ++k) {
    const Operand& operand = nest.operands[k];
    if (operand.sweeps == 0 || operand.is_position || tiling.is<Sort>()) continue;
    Route& route = routes[k];
    route.prefetched_pages = 1;
    const std::int64_t ahead =
        nest.is_large(k) ? prefetch_distance(tiling, k, operand.bytes(), usual_prefetch_bytes) : 0;
    route.prefetch = route.lone_prefetch = {ahead, ahead};
  }
  return routes;
}

}  // namespace

Routes routes_of(const Tiling& tiling, const Body& body, const Nest& nest, const Planning& planning) {
  if (nest.is_general) return general_routes(tiling, nest);
  const Loops& loops = tiling.loops;
  const std::int64_t lead = planning.tuned(key::prefetch_bytes, usual_prefetch_bytes);
  const bool streams = planning.is_on(key::stream, nest.bytes_moved() >= least_streamed_bytes);
  const std::int64_t pages = planning.tuned(key::prefetch_pages, pages_for_each_operand(body, nest));
  const std::int64_t stretches = stretches_at_a_time(tiling);
  Routes routes(nest.operands.size());
  for (int k = 0; k < std::ssize(routes); ++k) {
    const Operand& operand = nest.operands[k];
    Route& route = routes[k];
    route.step = tiling.is_staged(k) ? 1 : step_of(operand, loops.run.strides[k], loops.lanes);
    // The results of a reduction over a few rows are a good part of its traffic.
    const bool is_large_result = tiling.is<Columns>() && !tiling.in_strips() && operand.written &&
                                 operand.sweeps == 0 && operand.footprint >= least_streamed_bytes / 4;
    // Both kernels of Bins have one source.
    const bool is_idle = tiling.is<Sort>() || (tiling.split.merges && !tiling.is<Bins>()) ||
                         (operand.written && tiling.only_saves());
    if (is_idle || (!nest.is_large(k) && !is_large_result)) continue;
    if (operand.written && streams && !tiling.is_staged(k))
      route.streaming = streaming_of(tiling, body, nest, k);
    if (route.streaming == Streaming::stretch || lead == 0 || operand.footprint < least_prefetched_bytes)
      continue;
    // An owner skips most rows.
    if (tiling.is<OwnedRows>() && loops.row_groups() > 1) continue;
    if (route.step.value_or(0) == 0 || (operand.written && is_also_read(operand, nest))) continue;
    route.prefetched_pages = 1;
    // A line that is prefetched and then streamed is slow.
    const bool has_ends = route.step == 1 && route.streaming == Streaming::none && !tiling.is_staged(k);
    if (!tiling.staging().empty()) {
      route.fetches_ends = has_ends;  // Tiles work out their own distances.
      continue;
    }
    const bool overlaps = fetches_next_item(tiling, nest, k, lead) && planning.is_on(key::overlap, true);
    const auto leading_by = [&](std::int64_t ahead) {
      return Prefetch{ahead, overlaps ? loops.items.front().strides[k] * operand.bytes() : ahead};
    };
    const auto lead_among = [&](std::int64_t count) {
      const std::int64_t bytes = count > 1 ? divide_up(lead, shared_lead_divisor) : lead;
      return leading_by(prefetch_distance(tiling, k, operand.bytes(), bytes));
    };
    route.lone_prefetch = lead_among(tiling.cursors > 1 ? 1 : stretches);
    if (stretches == 1 && gains_from_pages(loops, body, operand, k) && pages > 1) {
      route.prefetched_pages = static_cast<int>(pages);
      route.prefetch = leading_by(pages * page_bytes + lead / 4);
    } else {
      route.prefetch = lead_among(stretches);
      route.fetches_ends = has_ends && unbroken_elements(loops, k) <= loops.run.extent;
    }
  }
  zip_outputs(routes, tiling, body, nest, streams);
  return routes;
}

bool any_streams(const Routes& routes) {
  return std::ranges::any_of(routes, [](const Route& route) { return route.streaming != Streaming::none; });
}

}  // namespace hipkiln::plan::cpu
