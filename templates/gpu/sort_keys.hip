// A sort's keys, and the unsigned codes that ascend in the order which it wants.
#pragma once
#include "gpu/memory.hip"

namespace hk {

template <class Config>
struct KeyOrder {
  static constexpr int bytes = Config::operand[Config::keys].bytes;
  static constexpr int bits = 8 * bytes;
  static constexpr bool is_float = Config::fraction_bits > 0;
  using Key = Bits<bytes>;
  using Code = Choose<bytes == 8, u64, u32>;

  static constexpr Code sign = Code(1) << (bits - 1);
  static constexpr Code last = sign | (sign - 1);
  static constexpr Code flip = Config::descends ? last : 0;
  static constexpr Code infinity = sign - (Code(1) << Config::fraction_bits);
  static constexpr Code nan = sign - 1;
  // Before the flip, a float's code is this plus or minus its size. The last in order then has the last code.
  static constexpr Code zero = Config::descends ? infinity : sign;

  // Both zeros have one code, and so have all NaNs.
  static HK_FN Code code_of(Key key) {
    if constexpr (is_float) {
      const Code tidy = with_one_nan(key);
      const Code negative = 0 - (tidy >> (bits - 1));
      return (zero + ((tidy & (sign - 1)) ^ negative) - negative) ^ flip;
    } else {
      return key ^ (Config::is_signed ? sign : 0) ^ flip;
    }
  }

  // One of the keys that have this code.
  static HK_FN Key key_of(Code code) {
    code ^= flip;
    if constexpr (is_float) {
      return Key(code < zero ? sign | (zero - code) : code - zero);
    } else {
      return Key(code ^ (Config::is_signed ? sign : 0));
    }
  }

  // It fills the room after a row's end, where a stable sort leaves it.
  static HK_FN Key padding() { return key_of(last); }

 private:
  static HK_FN Code with_one_nan(Key key) {
#ifdef __CUDACC_RTC__
    // CUDA's arithmetic on f32 gives only that NaN.
    if constexpr (bits == 32) {
      asm("{ .reg .f32 real; mov.b32 real, %0; add.rn.f32 real, real, 0f00000000; mov.b32 %0, real; }"
          : "+r"(key));
      return key;
    }
#endif
    return (key & (sign - 1)) > infinity ? nan : key;
  }
};

// An array in shared or global memory.
template <Space space, class T>
struct Array {
  u8* first;

  template <class Index>
  HK_FN u8* address(Index i) const {
    return first + i * Choose < space == Space::shared, int, i64 > (sizeof(T));
  }
  template <class Index>
  HK_FN T get(Index i) const {
    return read_value<space, T>(address(i));
  }
  template <class Index>
  HK_FN void set(Index i, T value) const {
    write_value<space>(address(i), value);
  }
  template <class Index>
  HK_FN Array from(Index i) const {
    return {address(i)};
  }

  // Otherwise NVRTC adds up the terms of `first` again for each access.
  HK_FN Array settled() const {
#ifdef __CUDACC_RTC__
    if constexpr (space == Space::global) {
      u64 start = __cvta_generic_to_global(first);
      asm("" : "+l"(start));
      return {static_cast<u8*>(__cvta_global_to_generic(start))};
    } else {
      u32 start = u32(__cvta_generic_to_shared(first));
      asm("" : "+r"(start));
      return {static_cast<u8*>(__cvta_shared_to_generic(start))};
    }
#else
    return *this;
#endif
  }
};

}  // namespace hk
