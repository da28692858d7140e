// The blocks that share an item, or a strip of items, in a cooperative launch: the merging of their totals
// through the workspace. Only NVIDIA's schedules have it, and `sim` runs a group as it does a cluster.
#pragma once
#include "gpu/butterfly.hip"

namespace hk {

#ifdef __CUDACC_RTC__

HK_FN u32 add_and_release(u32* counter, u32 step) {
  u32 before;
  asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;" : "=r"(before) : "l"(counter), "r"(step) : "memory");
  return before;
}

HK_FN u32 acquire(const u32* counter) {
  u32 value;
  asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}

// The word that the driver keeps for a cooperative launch's barrier. Its top bit flips when all have arrived.
HK_FN u32* launch_barrier() {
  u32 high, low;
  asm("mov.u32 %0, %%envreg1;" : "=r"(high));
  asm("mov.u32 %0, %%envreg2;" : "=r"(low));
  return reinterpret_cast<u32*>(u64(high) << 32 | low) + 1;
}

// The workspace starts with anything in it, so the first round uses the launch's barrier, which also
// publishes the zeroed counter. After that a group waits only for its own blocks.
HK_FN void group_barrier(u32* counter, u32 round, u32 part, u32 parts) {
  block_barrier();
  if (thread_index() == 0) {
    if (round == 0) {
      if (part == 0) *counter = 0;
      constexpr u32 top = 1u << 31;
      const u32 before = add_and_release(launch_barrier(), block_x() == 0 ? top - (gridDim.x - 1) : 1);
      while (((acquire(launch_barrier()) ^ before) & top) == 0) {
      }
    } else {
      add_and_release(counter, 1);
      while (acquire(counter) < round * parts) {
      }
    }
  }
  block_barrier();
}

#else

HK_FN void group_barrier([[maybe_unused]] u32* counter, u32, u32, u32) {
  HK_GLOBAL_ACCESS(counter, 4, true);
  hk_sim_cluster_arrive();
  hk_sim_cluster_wait();
}

#endif

// Neighbouring threads have neighbouring items, with `n` totals each: a block has n * items entries. The
// first threads are the helpers of an entry, which merge its totals.
template <class Index, int n>
struct Group {
  static constexpr int counter_bytes = 128;  // A line each, since blocks spin on them.

  Divisor<Index> parts;
  Index groups;
  Index item_bits;
  Index helper_bits;
  Index set_bits;  // Of the threads that leave one set of entries in shared memory: a wave, or more.
  Index sets;
  Index totals_offset;  // In shared memory.
  Index results_offset;

  struct Place {
    Index group;
    Index part;
  };

  HK_FN int items() const { return 1 << item_bits; }
  HK_FN int item() const { return thread_index() & (items() - 1); }
  HK_FN int lane() const { return thread_index() >> item_bits; }
  HK_FN int entries() const { return n << item_bits; }
  HK_FN int entry() const { return thread_index() >> helper_bits; }
  HK_FN int helper() const { return thread_index() & ((1 << helper_bits) - 1); }
  HK_FN bool helps() const { return entry() < entries(); }  // The same all through a wave.

  // Gives each helper the group's total of its entry. Every thread of the group must call it.
  template <class Totals>
  HK_FN Totals merge(Totals (&totals)[n], u8* workspace, Place place, Index round) const {
    constexpr int bytes = sizeof(Totals);
    merge_lanes(totals, items(), wave_size);
    // Padded, so that the helpers of an entry read from different banks.
    const int set_bytes = (entries() + 1) * bytes;
    u8* first_set = shared_memory() + int(totals_offset);
    if ((thread_index() & ((1 << set_bits) - 1)) < items()) {
      u8* own = first_set + (thread_index() >> set_bits) * set_bytes + item() * bytes;
      HK_UNROLL
      for (int i = 0; i < n; ++i) write_value<Space::shared>(own + i * items() * bytes, totals[i]);
    }
    block_barrier();
    Totals total;
    if (helps()) total = gather<Space::shared, Totals, 1>(first_set + entry() * bytes, set_bytes, int(sets));
    if (parts.value == 1) return total;

    // Rounds use two places in turn: a block may write the next totals while another reads these.
    const Index set = (round & 1) * groups + place.group;
    u8* all_parts = workspace + groups * counter_bytes + (set * entries() + entry()) * parts.value * bytes;
    if (helps() && helper() == 0) write_value<Space::global>(all_parts + place.part * bytes, total);
    group_barrier(reinterpret_cast<u32*>(workspace + place.group * counter_bytes), u32(round),
                  u32(place.part), u32(parts.value));
    if (helps()) total = gather<Space::global, Totals, 4>(all_parts, bytes, int(parts.value));
    return total;
  }

  // Gives every thread the results of its item's entries, from their helpers.
  template <class Result>
  HK_FN void share(const Result& of_entry, Result (&results)[n]) const {
    struct alignas(16) Padded {
      Result value;
    };
    u8* first = shared_memory() + int(results_offset);
    if (helps() && helper() == 0)
      write_value<Space::shared>(first + entry() * sizeof(Padded), Padded{of_entry});
    block_barrier();
    HK_UNROLL
    for (int i = 0; i < n; ++i) {
      results[i] = read_value<Space::shared, Padded>(first + (i * items() + item()) * sizeof(Padded)).value;
    }
  }

 private:
  // Merges `count` totals that lie `step` bytes apart, with `together` loads a helper in flight.
  template <Space space, class Totals, int together>
  HK_FN Totals gather(const u8* first, int step, int count) const {
    const int helpers = 1 << helper_bits;
    Totals total[1];
    HK_NO_UNROLL
    for (int index = helper(); index < count; index += together * helpers) {
      Totals loaded[together];
      HK_UNROLL
      for (int u = 0; u < together; ++u) {
        loaded[u] = read_value<space, Totals>(first + smaller(index + u * helpers, count - 1) * step);
      }
      HK_UNROLL
      for (int u = 0; u < together; ++u) {
        if (index + u * helpers < count) total[0].merge(loaded[u]);
      }
    }
    merge_lanes(total, 1, helpers);
    return total[0];
  }
};

}  // namespace hk
