// The blocks that share an item, or a strip of items, in a cooperative launch: the merging of their totals
// through the workspace. Only NVIDIA's schedules have it, and `sim` runs a group as it does a cluster.
#pragma once
#include "gpu/gather.hip"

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
    constexpr u32 top = 1u << 31;
    const bool is_first = round == 0;
    if (is_first && part == 0) *counter = 0;
    u32* word = is_first ? launch_barrier() : counter;
    const u32 before = add_and_release(word, is_first && block_x() == 0 ? top - (gridDim.x - 1) : 1);
    // Either way the wait ends when the word, less `goal`, loses its top bit.
    const u32 goal = is_first ? ~before & top : round * parts;
    while (((acquire(word) - goal) & top) != 0) {
    }
  }
  block_barrier();
}

#else

HK_FN void group_barrier([[maybe_unused]] u32* counter, u32, u32, u32) {
  HK_ACCESS(Space::global, counter, 4, 4, true);
  hk_sim_cluster_arrive();
  hk_sim_cluster_wait();
}

#endif

// Neighbouring threads have neighbouring items, with `n` totals each: a block has n * items entries. The
// first threads are the helpers of an entry, which merge its totals.
template <class Config, int n>
struct Group {
  using Index = typename Config::Index;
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

  HK_FN int items() const { return Config::columns ? 1 << item_bits : 1; }
  HK_FN int item() const { return thread_index() & (items() - 1); }
  HK_FN int lane() const { return Config::columns ? thread_index() >> item_bits : thread_index(); }
  HK_FN int entries() const { return n * items(); }
  HK_FN int helpers() const { return Config::columns ? 1 << helper_bits : wave_size; }
  HK_FN int entry() const { return Config::columns ? thread_index() >> helper_bits : 0; }
  HK_FN int helper() const { return thread_index() & (helpers() - 1); }
  HK_FN bool helps() const { return thread_index() < entries() * helpers(); }  // The same all through a wave.

  // Gives each helper the group's total of its entry. Every thread of the group must call it.
  template <class Totals>
  HK_FN Totals merge(Totals (&totals)[n], u8* workspace, Place place, Index round) const {
    const bool helps = in_whole_wave(this->helps());
    constexpr int bytes = sizeof(Totals);
    if constexpr (Config::waves_have_lanes) merge_lanes<true>(totals, items(), wave_size);
    // Padded, so that the helpers of an entry read from different banks.
    const int set_bytes = (entries() + 1) * bytes;
    u8* first_set = shared_memory() + int(totals_offset);
    if ((thread_index() & ((1 << set_bits) - 1)) < items()) {
      u8* own = first_set + (thread_index() >> set_bits) * set_bytes + item() * bytes;
      HK_UNROLL
      for (int i = 0; i < n; ++i) write_value<Space::shared>(own + i * items() * bytes, totals[i]);
    }
    block_barrier();
    Totals total[1];
    if (helps) {
      const Parts<Space::shared, Totals, int> of_sets{first_set + entry() * bytes, entries() + 1};
      if constexpr (Config::columns) {
        total[0] = gather<Totals, 1>(of_sets, int(sets), helper(), helpers());
      } else if (helper() < sets) {  // A block has no more waves than a wave has lanes.
        total[0] = of_sets[helper()];
      }
      merge_lanes<true>(total, 1, helpers());
    }
    if (!Config::has_parts || parts.value == 1) return total[0];

    // Rounds use two places in turn: a block may write the next totals while another reads these.
    const Index set = (round & 1) * groups + place.group;
    u8* all_parts = workspace + (groups * counter_bytes + (set * entries() + entry()) * parts.value * bytes);
    if (helps && helper() == 0) write_value<Space::global>(all_parts + place.part * bytes, total[0]);
    group_barrier(reinterpret_cast<u32*>(workspace + place.group * counter_bytes), u32(round),
                  u32(place.part), u32(parts.value));
    if (helps) {
      const Parts<Space::global, Totals, int> of_blocks{all_parts, 1};
      total[0] = gather<Totals, 4>(of_blocks, int(parts.value), helper(), helpers());
      merge_lanes<true>(total, 1, helpers());
    }
    return total[0];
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
};

}  // namespace hk
