// The planner's side of templates/entry_table.hip: it lays out a table with one entry, and joins such tables.
//
// The table ends a kernel's arguments, and the kernel's `pointers` are the addresses of its rows, in order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "generator/plan/geometry.hpp"
#include "generator/plan/list_entry.hpp"
#include "generator/plan/schedule.hpp"

namespace hipkiln::plan {

class EntryTable {
 public:
  // With as many rows as the arguments have room for, after a skeleton's `other_bytes` of geometry.
  static OrDecline<EntryTable> of(const ListEntry& entry, int other_bytes);

  [[nodiscard]] int columns() const { return static_cast<int>(addresses_.size()); }
  [[nodiscard]] int rows() const { return rows_; }

  // The skeleton's last field.
  [[nodiscard]] Geometry geometry(int index_bits) const;
  // Puts the entry in the first row of a kernel whose arguments are written. It takes `shares` blocks or
  // tasks.
  void enter(Kernel& kernel, const ListEntry& entry, std::int64_t shares) const;

 private:
  std::vector<PointerSlot> addresses_;  // One a column. A tensor that is updated in place takes only one.
  Dims column_of_;                      // For each operand.
  int rows_ = 0;
};

// The schedule of one entry, and the number that its first buffer has in the list.
struct PlacedEntry {
  const Schedule* schedule = nullptr;
  ir::TensorId first_buffer = 0;
};

// One launch for several entries.
struct Batch {
  Kernel kernel;  // Without its definition, which is that of kernel `step` of entry `leader`.
  std::size_t leader = 0;
  std::size_t step = 0;
};

// Whether every kernel of the schedule has a table.
bool can_join(const Schedule& schedule);

// The launches, in order, that do the work of all those entries that can join.
std::vector<Batch> join_entries(std::span<const PlacedEntry> entries, const Target& target);

}  // namespace hipkiln::plan
