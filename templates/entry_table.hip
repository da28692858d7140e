// The entries of a list that one launch takes. Each is cut into shares: blocks on a GPU, and tasks on the
// cpu.
#pragma once
#include "types.hip"

namespace hk {

template <class Index, int operands, int columns, int rows>
struct EntryTable {
  struct Row {
    u8* address[columns];
    i32 length;
    i32 first_share;  // Ascending. It is past every share in the rows that have no entry.
  };

  Index column[operands];  // Of each operand's address.
  Row row[rows];

  // The rows that are left are the `count` from `first`.
  template <int count = rows>
  HK_FN int row_of(i32 share, int first = 0) const {
    if constexpr (count == 1) {
      return first;
    } else {
      const int middle = first + count / 2;
      return row_of<count - count / 2>(share, row[middle].first_share <= share ? middle : first);
    }
  }
};

}  // namespace hk
