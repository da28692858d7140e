// Reports an index that is out of range. The first thread to claim an empty record fills it.
#pragma once
#include "fault_record.hip"
#include "types.hip"

namespace hk {

using Faults = HkFaults;

#ifdef __CUDACC_RTC__

HK_FN u32 read_from_host(const u32* word) { return *static_cast<const volatile u32*>(word); }
HK_FN bool claim(u32* claims, u32 expected) { return atomicCAS(claims, expected, expected + 1) == expected; }
HK_FN void publish_to_host(u32* word, u32 value) {
  __threadfence_system();
  *static_cast<volatile u32*>(word) = value;
}

#else

HK_FN u32 read_from_host(const u32* word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }
HK_FN bool claim(u32* claims, u32 expected) {
  return __atomic_compare_exchange_n(claims, &expected, expected + 1, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
}
HK_FN void publish_to_host(u32* word, u32 value) { __atomic_store_n(word, value, __ATOMIC_RELEASE); }

#endif

HK_FN void report(Faults* faults, i64 index, i64 length) {
  const u32 taken = read_from_host(&faults->taken);
  if (read_from_host(&faults->reported) != taken || !claim(faults->claims, taken)) return;
  faults->index = index;
  faults->length = length;
  publish_to_host(&faults->reported, taken + 1);
}

template <class I>
HK_FN bool admit(Faults* faults, bool is_in_range, I index, I length) {
  if (__builtin_expect(!is_in_range, false)) report(faults, index, length);
  return is_in_range;
}

}  // namespace hk
