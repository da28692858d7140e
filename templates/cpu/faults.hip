// Reports an index that is out of range. Whatever the threads do, the record ends up with the least index
// that fails the kernel's earliest failing check. Later checks may only have failed on what that one left
// out. Like library.hip, this is in the kernel's own namespace.
#pragma once
#include "cpu/indexed.hip"
#include "fault_record.hip"

namespace kernel {
using namespace hk;

using Faults = HkFaults;

// Here `reported` is the line of the check, and `claims` is a lock. The index is written before the line and
// read after it, so what is read without the lock is never less than the record.
HK_FN bool precedes(const Faults* faults, u32 line, i64 index) {
  const u32 recorded = __atomic_load_n(&faults->reported, __ATOMIC_ACQUIRE);
  if (recorded != line) return recorded == 0 || line < recorded;
  return index < __atomic_load_n(&faults->index, __ATOMIC_RELAXED);
}

[[gnu::cold, gnu::noinline]] inline void report(Faults* faults, u32 line, i64 index, i64 length) {
  while (precedes(faults, line, index)) {
    if (__atomic_exchange_n(faults->claims, 1, __ATOMIC_ACQUIRE) != 0) continue;
    if (precedes(faults, line, index)) {
      faults->length = length;
      __atomic_store_n(&faults->index, index, __ATOMIC_RELAXED);
      __atomic_store_n(&faults->reported, line, __ATOMIC_RELEASE);
    }
    __atomic_store_n(faults->claims, 0, __ATOMIC_RELEASE);
  }
}

// Whether this pack answers for the lane. Another's lane may hold what an update in place has left there.
HK_FN bool owns(EveryLane, int) { return true; }
HK_FN bool owns(Seed, int) { return false; }
HK_FN bool owns(Probe, int) { return false; }
HK_FN bool owns(LanesFrom lanes, int lane) { return lane >= lanes.first; }
HK_FN bool owns(Repeating lanes, int lane) { return lane >= lanes.first; }
HK_FN bool owns(LanesBetween lanes, int lane) { return lane >= lanes.first && lane < lanes.end; }

template <class Io, class Mask, class V>
HK_FN Mask admit(Faults* faults, const Io& io, Mask is_in_range, V index, V length,
                 u32 line = __builtin_LINE()) {
  if (__builtin_expect(!all(is_in_range), false)) {
    HK_NO_UNROLL
    for (int i = 0; i < lanes_in<V>; ++i) {
      if (!is_in_range[i] && owns(io.counted, i)) report(faults, line, index[i], length[i]);
    }
  }
  return is_in_range;
}

}  // namespace kernel
