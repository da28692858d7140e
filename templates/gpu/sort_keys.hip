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

  // Both zeros have one code, and so have all NaNs.
  static HK_FN Code code_of(Key key) {
    if constexpr (is_float) {
      const Code size = key & (sign - 1);
      return (size > infinity ? last : key >= sign ? infinity - size : infinity + size) ^ flip;
    } else {
      return key ^ (Config::is_signed ? sign : 0) ^ flip;
    }
  }

  // One of the keys that have this code.
  static HK_FN Key key_of(Code code) {
    code ^= flip;
    if constexpr (is_float) {
      return Key(code < infinity ? sign | (infinity - code) : smaller(code - infinity, sign - 1));
    } else {
      return Key(code ^ (Config::is_signed ? sign : 0));
    }
  }

  // It fills the room after a row's end, where a stable sort leaves it.
  static HK_FN Key padding() { return key_of(last); }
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
};

}  // namespace hk
