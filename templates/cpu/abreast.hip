// An op for a few items at once, such as the channels of an RGB image. They are interleaved in memory, so one
// set of loads serves them all.
#pragma once
#include "cpu/access.hip"

namespace hk {

template <class Totals, int count>
struct Repeated {
  using Type = Both<Totals, typename Repeated<Totals, count - 1>::Type>;
};
template <class Totals>
struct Repeated<Totals, 1> {
  using Type = Totals;
};

template <int turn, int count, class Totals>
HK_FN auto& totals_at(Totals& totals) {
  if constexpr (count == 1 || is_same<const Totals, const NoTotals>) {
    return totals;
  } else if constexpr (turn == 0) {
    return totals.first;
  } else {
    return totals_at<turn - 1, count - 1>(totals.rest);
  }
}

template <class Op, int count>
struct Abreast : Op {
  template <int n>
  struct Kept {
    typename Op::template Kept<n> of[count];
  };

  template <int s>
  struct Step {
    template <int n>
    using Each = typename Op::template Step<s>::template Totals<n>;
    template <int n>
    using Totals = Choose<is_same<Each<n>, NoTotals>, NoTotals, typename Repeated<Each<n>, count>::Type>;

    template <class Io, class AnyKept, class AnyTotals, int... turn>
    static HK_FN void run_each(const Io& io, const typename Op::Arguments& arguments, AnyKept& kept,
                               AnyTotals& totals, Indices<int, turn...>) {
      (Op::template Step<s>::run(io.template in_turn<turn>(), arguments, kept.of[turn],
                                 totals_at<turn, count>(totals)),
       ...);
    }

    template <class Io, class AnyKept, class AnyTotals>
    static HK_FN void run(const Io& io, const typename Op::Arguments& arguments, AnyKept& kept,
                          AnyTotals& totals) {
      run_each(io, arguments, kept, totals, UpTo<count>{});
    }
  };
};

}  // namespace hk
