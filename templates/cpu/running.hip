// The running totals of scans. After `add`, each lane of `value` has the total up to that lane's element.
//
// Across columns each lane has a scan of its own. Along a row the lanes follow each other, and a pack goes on
// from the last lane of the one before. A sweep calls `settle` after `scan_batch` packs or fewer, which keeps
// rounding errors from growing with the length.
#pragma once
#include "cpu/folds.hip"

namespace kernel {
using namespace hk;

constexpr int scan_batch = 16;

template <class V>
HK_FN V last_lane(V v) {
  return shuffle<lanes_in<V>>(v, v, [](int) { return lanes_in<V> - 1; });
}

// Each lane gets the one `distance` before it, and the first ones get `filling`.
template <int distance, class V>
HK_FN V earlier(V v, V filling) {
  return shuffle<lanes_in<V>>(filling, v, [](int i) { return lanes_in<V> + i - distance; });
}

template <class Fold, class T, int n, bool is_along, bool restarts = false>
struct Running {
  using V = Pack<T, n>;
  using Mask = decltype(V{} == V{});
  static constexpr bool wants_seed = false;
  static constexpr bool compensates = is_same<Fold, Adding> && is_real<T>;
  static HK_FN V identity() { return Fold::template identity<V>(); }

  V batch = identity();
  V settled = {};  // Both are only for sums that compensate.
  V error = {};
  Mask has_restarted = {};

  // Goes on by x, or starts anew from it.
  HK_FN void take(V x, Mask restart = {}) {
    batch = Fold::of(batch, x);
    if constexpr (restarts) {
      batch = restart ? x : batch;
      settled = restart ? V{} : settled;
      error = restart ? V{} : error;
      has_restarted |= restart;
    }
  }

  HK_FN void go_on_from_last_lane() {
    *this = {last_lane(batch), last_lane(settled), last_lane(error), last_lane(has_restarted)};
  }

  template <int distance = 1>
  static HK_FN void scan_lanes(V& x, Mask& restart) {
    if constexpr (distance < n) {
      x = restart ? x : Fold::of(earlier<distance>(x, identity()), x);
      restart |= earlier<distance>(restart, Mask{});
      scan_lanes<2 * distance>(x, restart);
    }
  }

  template <class Lanes>
  HK_FN void add(V x, Pack<bool, n> condition, Lanes lanes) {
    Mask restart = restarts ? __builtin_convertvector(condition, Mask) : Mask{};
    if constexpr (is_along) {
      x = lanes.only(x, identity());
      restart = lanes.only(restart, Mask{});
      scan_lanes(x, restart);
      go_on_from_last_lane();
    }
    take(x, restart);
  }
  template <class Lanes>
  HK_FN void add(V x, Lanes lanes) {
    add(x, {}, lanes);
  }

  HK_FN void settle(int = 0) {
    if constexpr (compensates) {
      const V step = batch + error;
      const V sum = settled + step;
      const V lost = (settled - sum) + step;
      *this = {identity(), sum, is_finite(lost) ? lost : V{}, has_restarted};
    }
  }
  // With the totals of the part that comes next.
  HK_FN void merge(const Running& later) {
    take(later.value(), later.has_restarted);
    settle();
  }
  HK_FN V value() const { return compensates ? settled + batch : batch; }
};

// The maximum, and the sum of exp(x - maximum). As in ExpSum, terms are taken against a base that may lag
// behind. So a sum is rescaled only where that leaves little of it, and of its errors.
template <class T, int n, bool is_along>
struct RunningExpSum {
  using V = Pack<T, n>;
  static constexpr bool wants_seed = false;
  static constexpr T most_lag = ExpSum<T, n>::most_lag;
  static HK_FN V term(V x, V base) { return ExpSum<T, n>::term(x, base); }

  Running<Greatest, T, n, is_along> largest;
  Running<Adding, T, n, is_along> terms;
  V base = splat<V>(lowest<T>());

  HK_FN auto lags() const { return value() - base > most_lag; }
  HK_FN void rebase(V to) {
    const V factor = term(base, to);
    terms = {terms.batch * factor, terms.settled * factor, terms.error * factor};
    base = to;
  }

  // Where each lane has a base of its own.
  template <int distance = 1>
  HK_FN V sums_of_lanes(V sums) const {
    if constexpr (distance < n) {
      return sums_of_lanes<2 * distance>(
          sums + earlier<distance>(sums, V{}) * term(earlier<distance>(base, splat<V>(lowest<T>())), base));
    } else {
      return sums;
    }
  }

  template <class Lanes>
  HK_FN void add(V x, Lanes lanes) {
    largest.add(x, lanes);
    if constexpr (is_along) base = last_lane(base);
    if (__builtin_expect(any(lags()), false)) {
      if constexpr (is_along) {
        terms.go_on_from_last_lane();
        rebase(value());
        return terms.take(sums_of_lanes(lanes.only(term(x, base), V{})));
      }
      rebase(lags() ? value() : base);
    }
    terms.add(term(x, base), lanes);
  }
  HK_FN void settle(int = 0) { terms.settle(); }
  HK_FN void merge(const RunningExpSum& later) {
    largest.merge(later.largest);
    rebase(lags() ? value() : base);
    terms.take(later.terms.value() * term(later.base, base));
    settle();
  }
  HK_FN V value() const { return largest.value(); }
  HK_FN V sum() const { return value() != value() ? value() : terms.value() * term(base, value()); }
};

}  // namespace kernel
