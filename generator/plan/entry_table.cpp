#include "generator/plan/entry_table.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>
#include <tuple>

#include "generator/plan/arguments.hpp"
#include "generator/plan/numbers.hpp"

namespace hipkiln::plan {
namespace {

// What follows the addresses in EntryTable::Row.
struct Extent {
  std::int32_t length = 0;
  std::int32_t first_share = 0;
};

// The `first_share` of a row that has no entry, which a search never reaches.
constexpr std::int32_t no_share = std::numeric_limits<std::int32_t>::max();

// With fewer, no launch would be saved.
constexpr int fewest_rows = 2;

std::size_t row_bytes(std::size_t columns) { return columns * sizeof(void*) + sizeof(Extent); }

// The table of a kernel that has one entry.
struct Layout {
  explicit Layout(const Kernel& kernel)
      : start(kernel.pointers.front().position),
        pitch(row_bytes(kernel.pointers.size())),
        rows((kernel.arguments.size() - start) / pitch) {}

  [[nodiscard]] std::size_t extent_at(std::size_t row) const {
    return start + (row + 1) * pitch - sizeof(Extent);
  }

  std::size_t start;
  std::size_t pitch;
  std::size_t rows;
};

// Kernels with equal keys differ only in their rows.
auto key_of(const Kernel& kernel, std::size_t step) {
  std::vector<std::tuple<int, bool, DType>> bindings;
  bindings.reserve(kernel.scalars.size());
  for (const ScalarSlot& slot : kernel.scalars)
    bindings.emplace_back(slot.binding.scalar, slot.binding.is_complement, slot.binding.precision);
  const std::string_view common(reinterpret_cast<const char*>(kernel.arguments.data()), Layout(kernel).start);
  return std::tuple(step, common, std::string_view(kernel.definition), std::move(bindings));
}

// A batch that is being filled.
class OpenBatch {
 public:
  OpenBatch(const Kernel& first, std::size_t leader, std::size_t step)
      : batch_{.kernel = first, .leader = leader, .step = step}, layout_(first) {
    Kernel& kernel = batch_.kernel;
    kernel.definition = {};
    kernel.pointers.clear();
    kernel.grid_x = kernel.bytes_moved = 0;
  }

  [[nodiscard]] bool has_room_for(const Kernel& entry, const Target& target) const {
    const std::int64_t shares = batch_.kernel.grid_x + entry.grid_x;
    return rows_ < layout_.rows && shares < no_share &&
           (target.vendor == Vendor::cpu || target.can_launch(shares, 1, entry.block, 0));
  }

  void add(const Kernel& entry, ir::TensorId first_buffer) {
    Kernel& kernel = batch_.kernel;
    for (const auto& [position, buffer, byte_offset] : entry.pointers)
      kernel.pointers.push_back({position + rows_ * layout_.pitch, first_buffer + buffer, byte_offset});
    Extent extent;
    std::memcpy(&extent, &entry.arguments[layout_.extent_at(0)], sizeof extent);
    extent.first_share = static_cast<std::int32_t>(kernel.grid_x);
    std::memcpy(&kernel.arguments[layout_.extent_at(rows_++)], &extent, sizeof extent);
    kernel.grid_x += entry.grid_x;
    kernel.bytes_moved += entry.bytes_moved;
    grains_ += static_cast<double>(entry.grid_x) / entry.block;
  }

  [[nodiscard]] Batch close(const Target& target) && {
    Kernel& kernel = batch_.kernel;
    if (target.vendor == Vendor::cpu)
      kernel.block = std::max(1, static_cast<int>(static_cast<double>(kernel.grid_x) / grains_));
    return std::move(batch_);
  }

 private:
  Batch batch_;
  Layout layout_;
  std::size_t rows_ = 0;
  double grains_ = 0;  // On the cpu: how many times its work is worth handing to another thread.
};

}  // namespace

OrDecline<EntryTable> EntryTable::of(const ListEntry& entry, int other_bytes) {
  if (const std::optional<Decline> objection = entry.objection()) return *objection;
  EntryTable table;
  std::map<std::pair<ir::TensorId, std::int64_t>, int> columns;
  for (const Operand& operand : entry.nest.operands) {
    const std::int64_t byte_offset = operand.offset * operand.bytes();
    const auto [column, is_new] = columns.try_emplace({operand.buffer, byte_offset}, table.columns());
    if (is_new) table.addresses_.push_back({.buffer = operand.buffer, .byte_offset = byte_offset});
    table.column_of_.push_back(column->second);
  }
  Kernel without_geometry;
  write_arguments(without_geometry, entry.body, entry.nest.operands, {},
                  std::numeric_limits<std::size_t>::max());
  // The cpu allows more, but would gain little from it, and each entry's plan holds a whole table.
  const std::int64_t room = std::int64_t{max_gpu_argument_bytes} - std::ssize(without_geometry.arguments) -
                            other_bytes - std::ssize(table.column_of_) * std::int64_t{sizeof(std::int64_t)};
  table.rows_ = static_cast<int>(room / static_cast<std::int64_t>(row_bytes(table.columns())));
  if (table.rows_ < fewest_rows) return Decline{"its operands leave no room for a table"};
  return table;
}

Geometry EntryTable::geometry(int index_bits) const {
  const int index_bytes = index_bits / 8;
  Dims column = column_of_;
  column.resize(round_up(std::ssize(column), std::int64_t{sizeof(void*)} / index_bytes));
  Geometry table;
  table.add_array("column", column);
  table.add_array("row", Dims(rows_ * row_bytes(columns()) / index_bytes));
  return table;
}

void EntryTable::enter(Kernel& kernel, const ListEntry& entry, std::int64_t shares) const {
  kernel.pointers = addresses_;
  for (std::size_t position = kernel.arguments.size() - rows_ * row_bytes(columns());
       PointerSlot & slot : kernel.pointers)
    slot.position = std::exchange(position, position + sizeof(void*));
  const Layout layout(kernel);
  for (std::size_t row = 0; row < layout.rows; ++row) {
    const Extent extent = row == 0 ? Extent{.length = static_cast<std::int32_t>(entry.length())}
                                   : Extent{.first_share = no_share};
    std::memcpy(&kernel.arguments[layout.extent_at(row)], &extent, sizeof extent);
  }
  kernel.grid_x = shares;
  kernel.kept_extents = extents_of(entry.nest.reduced);
  kernel.bytes_moved = entry.nest.bytes_moved();
  kernel.details.emplace_back("entries a launch", std::to_string(rows_));
}

bool can_join(const Schedule& schedule) {
  return std::ranges::all_of(schedule.kernels,
                             [](const Kernel& kernel) { return kernel.strategy == list_strategy; });
}

std::vector<Batch> join_entries(std::span<const PlacedEntry> entries, const Target& target) {
  // Sorted by step first, so that each entry's kernels keep their order.
  std::map<decltype(key_of({}, 0)), std::vector<OpenBatch>> groups;
  std::map<const Kernel*, std::vector<OpenBatch>*> group_of;  // Spares most entries comparing definitions.
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const Schedule& schedule = *entries[index].schedule;
    if (!can_join(schedule)) continue;
    for (std::size_t step = 0; step < schedule.kernels.size(); ++step) {
      const Kernel& kernel = schedule.kernels[step];
      auto*& group = group_of[&kernel];
      if (!group) group = &groups[key_of(kernel, step)];
      if (group->empty() || !group->back().has_room_for(kernel, target))
        group->emplace_back(kernel, index, step);
      group->back().add(kernel, entries[index].first_buffer);
    }
  }
  std::vector<Batch> batches;
  for (auto& [key, group] : groups) {
    for (OpenBatch& batch : group) batches.push_back(std::move(batch).close(target));
  }
  return batches;
}

}  // namespace hipkiln::plan
