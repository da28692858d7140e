// Ops for padded tensors. A pack in the interior is compiled with its signs known, so that it has no masks,
// and none of the loads that only the border needs.
#pragma once
#include "cpu/access.hip"

namespace hk {

// Negative unless sign k is as in the interior for every value from `least` to `greatest`.
template <class Config, int k>
HK_FN i64 room_inside(i64 least, i64 greatest) {
  constexpr Role role = Config::operand[k].role;
  return role == Role::not_negative_inside ? least : role == Role::negative_inside ? ~greatest : 0;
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

template <class Config, int... k>
HK_FN bool is_interior(const Place<Config::operands>& at, const Reach<Config::operands>& reach,
                       Indices<int, k...>) {
  return (room_inside<Config, k>(i64(at.of[k]) + reach.down[k], i64(at.of[k]) + reach.up[k]) | ...) >= 0;
}

template <class Config, int n>
HK_FN Reach<Config::operands> reach_of_pack(const Lanes<Config::operands>& lanes) {
  Reach<Config::operands> reach;
  reach.add(lanes.stride, n, UpTo<Config::operands>{});
  return reach;
}

// For packs that are known to lie in the interior.
template <class Op>
struct Inside : Op {
  template <int s>
  struct Step : Op::template Step<s> {
    template <class Io, class... Rest>
    static HK_FN void run(const Io& io, Rest&... rest) {
      Op::template Step<s>::run(io.in_interior(), rest...);
    }
  };
};

// Tests each pack of a sweep.
template <class Op, class Config>
struct InsideOrNot : Op {
  using Untested = Op;

  template <int s>
  struct Step : Op::template Step<s> {
    template <class Io, class... Rest>
    static HK_FN void run(const Io& io, Rest&... rest) {
      if constexpr (s % 2 == 1) {
        if (is_interior<Config>(io.at, reach_of_pack<Config, Io::lanes>(io.shared), UpTo<Config::operands>{}))
          return Op::template Step<s>::run(io.in_interior(), rest...);
      }
      Op::template Step<s>::run(io, rest...);
    }
  };
};

template <class Op>
constexpr bool tests_packs = false;
template <class Op, class Config>
constexpr bool tests_packs<InsideOrNot<Op, Config>> = true;

}  // namespace hk
