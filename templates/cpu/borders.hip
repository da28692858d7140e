// Ops for padded and joined tensors. A region is a part of the loops in which the signs are known. A pack
// that lies in one is compiled for it, with no masks and none of the loads that only other regions need.
#pragma once
#include "cpu/access.hip"

namespace hk {

// Negative unless operand k's sign is the region's for every value from `least` to `greatest`.
template <class Config, int region, int k>
HK_FN i64 room_in(i64 least, i64 greatest) {
  constexpr int from = Config::operand[k].positive_from;
  return from < 0 ? 0 : region >= from ? least : ~greatest;
}

// How far each operand strays from its place, downwards and upwards.
template <int operands>
struct Reach {
  i64 down[operands] = {};
  i64 up[operands] = {};

  template <int... k>
  HK_FN void add(const i64 (&stride)[operands], i64 extent, Indices<int, k...>) {
    ((down[k] += smaller<i64>(stride[k], 0) * (extent - 1)), ...);
    ((up[k] -= smaller<i64>(-stride[k], 0) * (extent - 1)), ...);
  }
};

template <class Config, int region, int... k>
HK_FN bool lies_in(const Place<Config::operands>& at, const Reach<Config::operands>& reach,
                   Indices<int, k...>) {
  return (room_in<Config, region, k>(i64(at.of[k]) + reach.down[k], i64(at.of[k]) + reach.up[k]) | ...) >= 0;
}

template <class Config, int n>
HK_FN Reach<Config::operands> reach_of_pack(const Lanes<Config::operands>& lanes) {
  Reach<Config::operands> reach;
  reach.add(lanes.stride, n, UpTo<Config::operands>{});
  return reach;
}

// For packs that are known to lie in region 0, which is a padded tensor's interior.
template <class Op>
struct Inside : Op {
  template <int s>
  struct Step : Op::template Step<s> {
    template <class Io, class... Rest>
    static HK_FN void run(const Io& io, Rest&... rest) {
      Op::template Step<s>::run(io.template in_region<0>(), rest...);
    }
  };
};

// Tests each pack of a sweep.
template <class Op, class Config, int regions>
struct ByRegion : Op {
  using Untested = Op;

  template <int s>
  struct Step : Op::template Step<s> {
    template <int region = 0, class Io, class... Rest>
    static HK_FN void run(const Io& io, Rest&... rest) {
      if constexpr (s % 2 == 0 || region == regions) {
        Op::template Step<s>::run(io, rest...);
      } else if (lies_in<Config, region>(io.at, reach_of_pack<Config, Io::lanes>(io.shared),
                                         UpTo<Config::operands>{})) {
        Op::template Step<s>::run(io.template in_region<region>(), rest...);
      } else {
        run<region + 1>(io, rest...);
      }
    }
  };
};

template <class Op>
constexpr bool tests_for_interior = false;
template <class Op, class Config>
constexpr bool tests_for_interior<ByRegion<Op, Config, 1>> = true;

}  // namespace hk
