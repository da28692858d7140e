// Counters and words that running threads share. No access here orders any other.
#pragma once
#include "gpu/memory.hip"

namespace hk {

// Returns the count before. To `sim` it is a read in shared memory, since it races only with plain writes.
template <Space space, class Count>
HK_FN Count count_up(u8* counter) {
  HK_ACCESS(space, counter, sizeof(Count), sizeof(Count), space == Space::global);
#ifdef __CUDACC_RTC__
  return atomicAdd(reinterpret_cast<Count*>(counter), Count(1));
#else
  return __atomic_fetch_add(reinterpret_cast<Count*>(counter), 1, __ATOMIC_RELAXED);
#endif
}

// Returns the word before.
HK_FN u32 swap_shared_word(u8* address, u32 word) {
  HK_ACCESS(Space::shared, address, 4, 4, false);
#ifdef __CUDACC_RTC__
  return atomicExch(reinterpret_cast<u32*>(address), word);
#else
  return __atomic_exchange_n(reinterpret_cast<u32*>(address), word, __ATOMIC_RELAXED);
#endif
}

HK_FN void raise_shared_word(u8* address, u32 least) {
  HK_ACCESS(Space::shared, address, 4, 4, false);
#ifdef __CUDACC_RTC__
  atomicMax(reinterpret_cast<u32*>(address), least);
#else
  __atomic_fetch_max(reinterpret_cast<u32*>(address), least, __ATOMIC_RELAXED);
#endif
}

template <class Word>
HK_FN void post_word(u8* address, Word word) {
  HK_ACCESS(Space::global, address, sizeof(Word), sizeof(Word), true);
#ifndef __CUDACC_RTC__
  __atomic_store_n(reinterpret_cast<Word*>(address), word, __ATOMIC_RELAXED);
#elif __CUDA_ARCH__ < 700
  *reinterpret_cast<volatile Word*>(address) = word;
#else
  if constexpr (sizeof(Word) == 8)
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(word) : "memory");
  else
    asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(address), "r"(word) : "memory");
#endif
}

template <class Word>
HK_FN Word posted_word(const u8* address) {
  HK_ACCESS(Space::global, address, sizeof(Word), sizeof(Word), false);
#ifndef __CUDACC_RTC__
  return __atomic_load_n(reinterpret_cast<const Word*>(address), __ATOMIC_RELAXED);
#elif __CUDA_ARCH__ < 700
  return *reinterpret_cast<const volatile Word*>(address);
#else
  Word word;
  if constexpr (sizeof(Word) == 8)
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(address) : "memory");
  else
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(word) : "l"(address) : "memory");
  return word;
#endif
}

// Between two looks at a word.
HK_FN void pause() {
#ifndef __CUDACC_RTC__
  __builtin_amdgcn_s_sleep(2);
#elif __CUDA_ARCH__ >= 700
  __nanosleep(100);
#endif
}

}  // namespace hk
