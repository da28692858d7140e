// How a cpu strategy cuts the loop nest of templates/cpu/loops.hip into tasks and packs.
#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "generator/plan/general.hpp"
#include "generator/plan/nest.hpp"
#include "generator/plan/planning.hpp"

namespace hipkiln::plan::cpu {

constexpr int line_bytes = 64;
constexpr std::int64_t least_uncached_bytes = 8 * mib;
// Tasks to aim for where long ones are faster, so that many cores end at nearly the same time.
constexpr std::int64_t wanted_tasks = 256;

// How an operand passes through the scratch: Staging of templates/cpu/tiles.hip.
struct Staging {
  int place = -1;
  int few = 0;
  int side = 1;
  int groups = 1;
};

struct Loops {
  // The axes, innermost first. Lanes lie along `run`; the others may be empty.
  Axis run;
  Axes rows = {};
  Axes items = {};
  Axes columns = {};  // Those that make up the run, where it may have several. Its strides are the first's.
  int lanes = 1;
  // A short axis that fills the gaps between the lanes, and is unrolled: the rows of Columns, or items that
  // Rows takes abreast.
  Axis turns = {};
  bool turns_lie_apart = false;  // They are far from each other instead, and serve as cursors.

  // A task's share of each. What is left of the run or the rows joins the share before, if it is too short.
  std::int64_t run_share = 1;
  std::int64_t row_share = 1;
  std::int64_t item_share = 1;
  std::int64_t least_run = 1;
  std::int64_t least_rows = 1;
  bool has_any_length = false;  // The kernel is to serve other runs too.

  [[nodiscard]] std::int64_t segments() const;
  [[nodiscard]] std::int64_t row_groups() const;
  [[nodiscard]] std::int64_t item_groups() const { return divide_up(points_in(items), item_share); }
  // Whether the length of every segment is a multiple of `elements`.
  [[nodiscard]] bool segments_divide_by(std::int64_t elements) const;
};

// What each skeleton of templates/cpu needs to know beside the loops.

struct Rows {
  bool one_batch = false;  // A sweep is too short to settle on its way.
};

struct Columns {
  bool in_strips = false;
  bool settles_lines = false;     // A window has too many terms for one batch, so each of its lines is one.
  int rows_together = 1;          // That a pack of a strip adds up in registers.
  std::int64_t pack_scratch = 0;  // Bytes for each pack of a strip.
};

struct General {
  Phase phase = {};
  bool streams = false;
  std::int64_t total_bytes = 0;  // The room of a row's totals in the workspace, or of a pack's.
};
struct GeneralRows : Rows, General {};
struct GeneralColumns : Columns, General {};

struct Tiles {
  std::vector<Staging> staging;  // One an operand.
  std::int64_t tiles_ahead = 1;
};

struct Bands {
  std::vector<Staging> staging;
  std::int64_t tile_rows = 0;  // A multiple of `least_rows`.
  std::int64_t widest_window = 0;
  bool rows_start_alike = false;  // At the same place in a line of the output.
};

// Of its table of entries.
struct ListMap {
  int columns = 0;
  int rows = 0;
};

// Where a scan is split, one kernel only saves the totals of each part, and a second starts from them.
struct ScanRows : Rows {
  bool saves = false;
};
struct ScanColumns : Columns {
  bool saves = false;
};

// Each group of rows stands for an owner, which takes the rows whose index falls to it.
struct OwnedRows : Columns {};

// A scatter whose parts each fold into a copy of the tensor's memory.
struct Bins : Rows {
  std::int64_t first = 0;  // The offset of its least element from the one at index 0.
  std::int64_t count = 0;
};

// The `rows` of its loops are all the axes of the order, and the `columns` those of the ranks. Each segment
// of the run is a chunk or a bucket.
struct Sort {
  enum class Phase : std::uint8_t { whole, sample, chunks, buckets };
  // What is sorted. A place goes below its key, and so makes the sort stable.
  enum class Entry : std::uint8_t { key, short_pair, pair, wide_pair };
  Phase phase = Phase::whole;
  Entry entry = Entry::key;
  bool selects = false;  // So few ranks are wanted that most keys are passed over.
  int rank_lanes = 1;
  std::int64_t chunk = 0;
  std::int64_t chunks = 1;
  std::int64_t buckets = 1;
  // In bytes. The keys come first in a row's room, and the rest where these say.
  std::int64_t row_bytes = 0;
  std::int64_t entries_at = 0;
  std::int64_t gathered_at = 0;
  std::int64_t splitters_at = 0;
  std::int64_t ends_at = 0;
};

// One kernel saves the partial results of each part of a reduction, and a second merges them.
struct Split {
  std::int64_t parts = 1;
  bool merges = false;
};

struct Tiling {
  Loops loops;
  std::variant<Rows, Columns, GeneralRows, GeneralColumns, Tiles, Bands, ListMap, ScanRows, ScanColumns,
               OwnedRows, Bins, Sort>
      skeleton = Rows{};
  Split split = {};
  int cursors = 1;         // That move by turns through equal shares of a task's run, or of a strip's rows.
  std::int64_t grain = 1;  // How many tasks are worth handing to another thread.
  std::int64_t scratch_bytes = 0;

  // Null unless it is that skeleton, or one that derives from it.
  template <class Skeleton>
  [[nodiscard]] const Skeleton* as() const {
    return std::visit(
        []<class Own>(const Own& own) -> const Skeleton* {
          if constexpr (std::derived_from<Own, Skeleton>) return &own;
          return nullptr;
        },
        skeleton);
  }
  template <class Skeleton>
  [[nodiscard]] bool is() const {
    return as<Skeleton>() != nullptr;
  }

  // These answer for every skeleton.
  [[nodiscard]] bool in_strips() const { return is<Columns>() && as<Columns>()->in_strips; }
  [[nodiscard]] int rows_together() const { return is<Columns>() ? as<Columns>()->rows_together : 1; }
  [[nodiscard]] bool only_saves() const {
    return (is<ScanRows>() && as<ScanRows>()->saves) || (is<ScanColumns>() && as<ScanColumns>()->saves);
  }
  [[nodiscard]] std::span<const Staging> staging() const;
  [[nodiscard]] bool is_staged(std::size_t operand) const {
    return !staging().empty() && staging()[operand].place >= 0;
  }
};

// Without the axis of extent 1 that stands for none.
Axes real_axes(std::span<const Axis> axes);

// The size of the widest value that a pack holds. Even steps count only where they too run on packs.
int widest_value(const Body& body, bool with_even_steps);
// The same of all steps, without the values that are computed only once for a pack along `run`.
int widest_along(const Axis& run, const Body& body);

// Whether the primary operand is denser along a kept axis than along any reduced one.
bool kept_is_innermost(const Nest& nest);
// How far apart the primary operand's elements lie along the axis. The greatest number if they don't move.
std::int64_t spacing(const Axis& axis, const Nest& nest);

// Adds a last operand for `bytes` of the workspace, which stands still in all the loops.
void add_workspace(std::int64_t bytes, Loops& loops, Nest& nest, Planning& planning);

// As many as fill one or two cache lines with the widest value, and fit in the run.
int lanes_along(const Axis& run, const Nest& nest, int widest, const Planning& planning);

// Those of a general kernel, which has one lane where they don't fit.
int general_lanes(int widest);

// With lanes along the innermost swept axis, and no shares yet.
Loops loops_along_rows(const Body& body, const Nest& nest, const Planning& planning);

// Whether the first sweep neither stores nor finds a position.
bool only_adds_up(const Body& body);

// Whether a point moves enough bytes to hide its arithmetic.
bool is_bound_by_memory(const Body& body, const Nest& nest);

// How many points make a task that is worth handing to another thread.
std::int64_t task_points(const Body& body, const Nest& nest, const Planning& planning);

// How many cursors should share a stretch of this many points.
int cursors_over(std::int64_t points, const Nest& nest, const Planning& planning);

// Whether `axis` fills the gaps between the lanes of each swept input that has any, and some input does.
bool goes_in_turns(const Axis& axis, const Axis& run, const Nest& nest);

bool is_also_read(const Operand& output, const Nest& nest);

// Equal shares of `extent`, multiples of `unit` and of about `most` or less.
std::int64_t even_share(std::int64_t extent, std::int64_t most, std::int64_t unit = 1);

}  // namespace hipkiln::plan::cpu
