// Vectors of elements in registers, and their moves to and from global and shared memory.
#pragma once
#include "gpu/threads.hip"

#ifdef __CUDACC_RTC__
#define HK_UNROLL _Pragma("unroll")
#define HK_NO_UNROLL _Pragma("unroll 1")
#else
#define HK_UNROLL _Pragma("clang loop unroll(full)")
#define HK_NO_UNROLL _Pragma("clang loop unroll(disable)")
#endif

namespace hk {

template <class T>
HK_FN constexpr T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T>
HK_FN constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

template <int bytes>
using Bits = Choose<bytes == 1, u8, Choose<bytes == 2, u16, Choose<bytes == 4, u32, u64>>>;

// Narrow elements stay packed in words, so that a vector takes no more registers than its bytes need.
template <class T, int n>
struct Vec {
  static constexpr int words = (n * sizeof(T) + 3) / 4;
  u32 word[words] = {};

  HK_FN T get(int i) const {
    if constexpr (sizeof(T) == 8) {
      return bit_cast<T>(u64(word[2 * i + 1]) << 32 | word[2 * i]);
    } else {
      return bit_cast<T>(Bits<sizeof(T)>(word[i * sizeof(T) / 4] >> (i * sizeof(T) % 4 * 8)));
    }
  }
  // Once an element.
  HK_FN void set(int i, T value) {
    const auto bits = bit_cast<Bits<sizeof(T)>>(value);
    word[i * sizeof(T) / 4] |= u32(bits) << (i * sizeof(T) % 4 * 8);
    if constexpr (sizeof(T) == 8) word[2 * i + 1] = u32(bits >> 32);
  }
};

#ifdef __CUDACC_RTC__
using Words2 = uint2;
using Words4 = uint4;
#else
using Words2 = u32 __attribute__((ext_vector_type(2)));
using Words4 = u32 __attribute__((ext_vector_type(4)));
#endif

#if defined(__CUDACC_RTC__) && defined(HK_FETCHES_LINES) && __CUDA_ARCH__ >= 800
// The cache fetches the whole line.
template <int bytes>
HK_FN void read_with_line(const u8* address, u32* word) {
  if constexpr (bytes == 16) {
    asm volatile("ld.global.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(word[0]), "=r"(word[1]), "=r"(word[2]), "=r"(word[3])
                 : "l"(address));
  } else if constexpr (bytes == 8) {
    asm volatile("ld.global.L2::128B.v2.u32 {%0, %1}, [%2];" : "=r"(word[0]), "=r"(word[1]) : "l"(address));
  } else {
    asm volatile("ld.global.L2::128B.u32 %0, [%1];" : "=r"(*word) : "l"(address));
  }
}
#endif

// Reads `bytes` in accesses of `width` bytes, to which `address` is aligned.
template <Space space, int bytes, int width = smaller(bytes, 16)>
HK_FN void read(const u8* address, u32* word) {
  if constexpr (bytes > width) {
    HK_UNROLL
    for (int done = 0; done < bytes; done += width) {
      if constexpr (width >= 4) {
        read<space, width>(address + done, word + done / 4);
      } else {
        u32 bits;
        read<space, width>(address + done, &bits);
        word[done / 4] = done % 4 == 0 ? bits : word[done / 4] | bits << (done % 4 * 8);
      }
    }
  } else {
    HK_ACCESS(space, address, bytes, bytes, false);
#if defined(__CUDACC_RTC__) && defined(HK_FETCHES_LINES) && __CUDA_ARCH__ >= 800
    if constexpr (space == Space::global && bytes >= 4) return read_with_line<bytes>(address, word);
#endif
    if constexpr (bytes == 16) {
      const Words4 four = *reinterpret_cast<const Words4*>(address);
      word[0] = four.x, word[1] = four.y, word[2] = four.z, word[3] = four.w;
    } else if constexpr (bytes == 8) {
      const Words2 two = *reinterpret_cast<const Words2*>(address);
      word[0] = two.x, word[1] = two.y;
    } else {
      *word = *reinterpret_cast<const Bits<bytes>*>(address);
    }
  }
}

template <Space space, int bytes, int width = smaller(bytes, 16)>
HK_FN void write(u8* address, const u32* word) {
  if constexpr (bytes > width) {
    HK_UNROLL
    for (int done = 0; done < bytes; done += width) {
      const u32 bits = word[done / 4] >> (done % 4 * 8);
      write<space, width>(address + done, width >= 4 ? word + done / 4 : &bits);
    }
  } else {
    HK_ACCESS(space, address, bytes, bytes, true);
    if constexpr (bytes == 16) {
      *reinterpret_cast<Words4*>(address) = Words4{word[0], word[1], word[2], word[3]};
    } else if constexpr (bytes == 8) {
      *reinterpret_cast<Words2*>(address) = Words2{word[0], word[1]};
    } else {
      *reinterpret_cast<Bits<bytes>*>(address) = Bits<bytes>(*word);
    }
  }
}

// A vector whose line may be the first to leave the cache.
HK_FN void read_once(const u8* address, u32* word) {
  HK_ACCESS(Space::global, address, 16, 16, false);
#ifdef __CUDACC_RTC__
  const Words4 four = __ldcs(reinterpret_cast<const Words4*>(address));
#else
  const Words4 four = __builtin_nontemporal_load(reinterpret_cast<const Words4*>(address));
#endif
  word[0] = four.x, word[1] = four.y, word[2] = four.z, word[3] = four.w;
}

HK_FN void write_once(u8* address, const u32* word) {
  HK_ACCESS(Space::global, address, 16, 16, true);
  const Words4 four{word[0], word[1], word[2], word[3]};
#ifdef __CUDACC_RTC__
  __stcs(reinterpret_cast<Words4*>(address), four);
#else
  __builtin_nontemporal_store(four, reinterpret_cast<Words4*>(address));
#endif
}

// Reads 8 or 16 bytes of 1- or 2-byte elements from any address: the whole words inside by words, and the 4
// bytes left over at the two ends by elements, so that nothing outside is touched.
template <int bytes, int element>
HK_FN void read_unaligned(const u8* address, u32* word) {
  constexpr int last = bytes / 4 - 1;
  const int lead = -int(u64(address)) & 3;
  u32 inner[last];
  read<Space::global, bytes - 4, 4>(address + lead, inner);
  u32 ends = 0;
  HK_UNROLL
  for (int at = 0; at < 4; at += element) {
    u32 bits;
    read<Space::global, element>(address + (at + element < 4 && at < lead ? at : bytes - 4 + at), &bits);
    ends |= bits << at * 8;
  }
  const int shift = lead * 8;
  const u32 front = (1u << shift) - 1;
  word[0] = inner[0] << shift | (ends & front);
  HK_UNROLL
  for (int w = 1; w < last; ++w) word[w] = u32((u64(inner[w]) << 32 | inner[w - 1]) << shift >> 32);
  word[last] = u32(u64(inner[last - 1]) << shift >> 32) | (ends & ~front);
}

// A value of any type that is one element, or whole words.
template <class T>
constexpr int widest_access = sizeof(T) % 16 == 0  ? 16
                              : sizeof(T) % 8 == 0 ? 8
                              : sizeof(T) > 4      ? 4
                                                   : int(sizeof(T));

template <class T>
struct alignas(widest_access<T>) Aligned {
  T value;
};

template <Space space, class T>
HK_FN T read_value(const u8* address) {
  HK_ACCESS(space, address, sizeof(T), widest_access<T>, false);
  const Aligned<T> copy = *reinterpret_cast<const Aligned<T>*>(address);
  return copy.value;
}

template <Space space, class T>
HK_FN void write_value(u8* address, const T& value) {
  HK_ACCESS(space, address, sizeof(T), widest_access<T>, true);
  *reinterpret_cast<Aligned<T>*>(address) = Aligned<T>{value};
}

// Otherwise hipRTC moves a load into the branch that uses it, where it starts only after the work before.
HK_FN void keep_loads_above() {
#ifdef __AMDGCN__
  asm volatile("" ::: "memory");
#endif
}

HK_FN void prefetch_line([[maybe_unused]] const u8* address) {
#ifdef __CUDACC_RTC__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

// One element of a tensor, for a gather.
template <class T>
HK_FN T fetch(const T* address) {
  return read_value<Space::global, T>(reinterpret_cast<const u8*>(address));
}

// An unwanted element gives 0. The tensor's first is read in its place, which costs less than a branch.
template <class T>
HK_FN T fetch_near(const T* first, bool is_wanted, u32 offset) {
  const T value = fetch(first + i32(is_wanted ? offset : 0));
  return is_wanted ? value : T{};
}

// Neighbours that are aligned as a piece, or zeros.
template <class T, int n>
HK_FN void fetch_piece(Vec<T, n>& values, bool is_wanted, const T* address) {
  values = {};
  if (is_wanted) read<Space::global, n * sizeof(T)>(reinterpret_cast<const u8*>(address), values.word);
}

// Starts a copy to shared memory. Where the hardware can, it takes no registers and all copies are in flight
// at once; this thread sees them after finish_copies.
template <int bytes>
HK_FN void start_copy(u8* shared, const u8* global) {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
  const u32 to = u32(__cvta_generic_to_shared(shared));
  if constexpr (bytes >= 16) {
    HK_UNROLL
    for (int done = 0; done < bytes; done += 16)
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to + done), "l"(global + done)
                   : "memory");
    return;
  } else if constexpr (bytes >= 4) {
    // A wave's narrow pieces share lines with its neighbours', so the cache may as well fetch them whole.
    asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2;" ::"r"(to), "l"(global), "n"(bytes)
                 : "memory");
    return;
  }
#endif
  u32 word[(bytes + 3) / 4];
  read<Space::global, bytes>(global, word);
  write<Space::shared, bytes>(shared, word);
}

HK_FN void end_batch_of_copies() {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all of this thread's batches but the last `pending`.
template <int pending>
HK_FN void await_copies_but() {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
}

HK_FN void finish_copies() {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace hk
