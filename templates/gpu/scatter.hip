// A piece's stores to computed places.
#pragma once
#include "gpu/memory.hip"

#include "arithmetic.hip"

namespace hk {

enum class Fold { set, sum, max, min };

// An update's type is as wide as the element's at least. An integer saturates.
template <Fold fold, class T, class Update>
HK_FN T folded(T element, Update update) {
  const Update old = convert<Update>(element);
  const Update result = fold == Fold::sum   ? add(old, update)
                        : fold == Fold::max ? maximum(old, update)
                                            : minimum(old, update);
  if constexpr (is_real<Update> || is_same<T, Update>) {
    return convert<T>(result);
  } else {
    return T(maximum(minimum(result, Update(highest<T>())), Update(lowest<T>())));
  }
}

template <Fold fold, class T>
HK_FN void fold_atomically(T* element, T update) {
  HK_ACCESS(Space::global, element, sizeof(T), sizeof(T), true);
#if defined(__CUDACC_RTC__)
  using Added = Choose<is_same<T, i64>, u64, T>;
  if constexpr (fold == Fold::sum) atomicAdd(reinterpret_cast<Added*>(element), Added(update));
  if constexpr (fold == Fold::max) atomicMax(element, update);
  if constexpr (fold == Fold::min) atomicMin(element, update);
#elif defined(__AMDGCN__)
  if constexpr (fold == Fold::sum)
    __hip_atomic_fetch_add(element, update, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  if constexpr (fold == Fold::max)
    __hip_atomic_fetch_max(element, update, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  if constexpr (fold == Fold::min)
    __hip_atomic_fetch_min(element, update, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
#else
  *element = folded<fold>(*element, update);  // `sim` runs one thread at a time.
#endif
}

// With `is_whole` the places are neighbours, aligned as a piece, and all or none are wanted.
template <class T, class Update, int n, Fold fold, bool is_atomic, bool is_whole>
struct Scattered {
  static constexpr int places = is_whole ? 1 : n;
  static constexpr int together = n / places;

  T* place[places];
  bool is_wanted[places] = {};
  Vec<Update, together> updates[places];
  // Read as soon as the places are known: after a store they would come one at a time.
  Vec<T, together> elements[places];

  HK_FN void set(int i, bool wanted, T* address, Update update) {
    if (i < places) {
      place[i] = address;
      is_wanted[i] = wanted;
      if constexpr (fold != Fold::set && !is_atomic) fetch_piece(elements[i], wanted, address);
    }
    updates[i / together].set(i % together, update);
  }

  HK_FN void write() const {
    HK_UNROLL
    for (int p = 0; p < places; ++p) {
      if (is_wanted[p]) write_to(place[p], elements[p], updates[p]);
    }
  }

 private:
  static HK_FN void write_to(T* first, const Vec<T, together>& old, const Vec<Update, together>& values) {
    constexpr int bytes = together * sizeof(T);
    u8* const address = reinterpret_cast<u8*>(first);
    if constexpr (fold == Fold::set) {
      hk::write<Space::global, bytes>(address, values.word);
    } else if constexpr (is_atomic) {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 900
      if constexpr (is_same<T, f32> && together % 4 == 0) {
        HK_UNROLL
        for (int i = 0; i < together; i += 4) {
          asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(first + i), "f"(values.get(i)),
                       "f"(values.get(i + 1)), "f"(values.get(i + 2)), "f"(values.get(i + 3)));
        }
        return;
      }
#endif
      HK_UNROLL
      for (int i = 0; i < together; ++i) fold_atomically<fold>(first + i, values.get(i));
    } else {
      Vec<T, together> results;
      HK_UNROLL
      for (int i = 0; i < together; ++i) results.set(i, folded<fold>(old.get(i), values.get(i)));
      hk::write<Space::global, bytes>(address, results.word);
    }
  }
};

}  // namespace hk
