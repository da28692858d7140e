// The running state of each reduction, with a total in each lane.
//
// A sweep calls `add`, and `settle` after every `batch_length` of them or fewer, which keeps rounding errors
// from growing with the length. Settled totals can be merged with others, or folded across their lanes.
#pragma once
#include "cpu/math.hip"

namespace hk {

constexpr int batch_length = 32;

// Which lanes of a pack count. With Seed none does: it shows the first pack beforehand, to those who ask.
// Moments are shown the last pack before that.
struct Seed {
  bool is_first_pack = true;
};
struct EveryLane {
  template <class V>
  HK_FN V only(V v, V) const {
    return v;
  }
};
struct LanesFrom {
  int first;
  template <class V>
  HK_FN V only(V v, V otherwise) const {
    using Mask = decltype(v == v);
    return lane_numbers<Mask> >= LaneOf<Mask>(first) ? v : otherwise;
  }
};

template <class V>
HK_FN auto sum_of_lanes(V v) {
  return fold(v, [](auto a, auto b) HK_INLINED { return a + b; });
}

// A sum that keeps its rounding errors apart.
template <class V>
struct Compensated {
  V high = {};
  V low = -V{};  // The zero whose addition LLVM may drop.
  HK_FN void add(V x) {
    const V sum = high + x;
    if constexpr (is_real<LaneOf<V>>) low += (high - sum) + x;
    high = sum;
  }
  HK_FN V value() const {
    if constexpr (is_real<LaneOf<V>>) return is_finite(low) ? high + low : high;
    return high;
  }
};

struct Plain {
  static constexpr bool wants_seed = false;
  HK_FN void settle(int) {}
};

template <class T, int n>
struct Sum {
  using V = Pack<T, n>;
  static constexpr bool wants_seed = false;
  V batch = {};
  Compensated<V> total;

  HK_FN void add(V, Seed) {}
  template <class Lanes>
  HK_FN void add(V x, Lanes lanes) {
    batch += lanes.only(x, V{});
  }
  HK_FN void add_product(V, V, Seed) {}
  template <class Lanes>
  HK_FN void add_product(V a, V b, Lanes lanes) {
    batch = lanes.only(a * b + batch, batch);
  }
  HK_FN void settle(int) {
    total.add(batch);
    batch = V{};
  }
  HK_FN void merge(const Sum& other) { total.add(other.value()); }
  HK_FN Sum<T, 1> folded() const { return {{}, {sum_of_lanes(value())}}; }
  HK_FN V value() const { return total.value(); }
};

template <class T, int n>
struct Product : Plain {
  using V = Pack<T, n>;
  V product = splat<V>(1);

  HK_FN void add(V, Seed) {}
  template <class Lanes>
  HK_FN void add(V x, Lanes lanes) {
    product *= lanes.only(x, splat<V>(1));
  }
  HK_FN void merge(const Product& other) { product *= other.product; }
  HK_FN Product<T, 1> folded() const {
    return {{}, fold(product, [](auto a, auto b) HK_INLINED { return a * b; })};
  }
  HK_FN V value() const { return product; }
};

// NaN is noted apart, which leaves one instruction on the critical path.
template <class T, int n, bool greatest>
struct Extreme : Plain {
  using V = Pack<T, n>;
  using Mask = decltype(V{} == V{});
  static HK_FN T identity() { return greatest ? lowest<T>() : highest<T>(); }
  V best = splat<V>(identity());
  Mask saw_nan = {};

  HK_FN void add(V, Seed) {}
  template <class Lanes>
  HK_FN void add(V x, Lanes lanes) {
    x = lanes.only(x, splat<V>(identity()));
    best = (greatest ? x > best : x < best) ? x : best;
    saw_nan |= x != x;
  }
  HK_FN void merge(const Extreme& other) { add(other.value(), EveryLane{}); }
  HK_FN Extreme<T, 1, greatest> folded() const {
    const auto better = [](auto a, auto b) HK_INLINED { return (greatest ? a > b : a < b) ? a : b; };
    return {{}, fold(best, better), {__builtin_reduce_or(saw_nan)}};
  }
  HK_FN V value() const {
    if constexpr (is_real<T>) return saw_nan ? splat<V>(__builtin_nanf("")) : best;
    return best;
  }
};

// NaN wins, and of equals the lowest position. With `ascending`, a lane's positions only grow.
template <class T, class Index, int n, bool greatest, bool ascending>
struct Winner : Plain {
  using V = Pack<T, n>;
  using Positions = Pack<Index, n>;
  static constexpr bool wants_seed = true;
  static HK_FN T identity() { return greatest ? lowest<T>() : highest<T>(); }
  V best = splat<V>(identity());
  Positions position = splat<Positions>(highest<Index>());

  template <class Mask>
  HK_FN void take(Mask wins, V x, Positions at) {
    best = select(wins, x, best);
    position = select(wins, at, position);
  }
  template <class At>
  HK_FN void add(V x, At at, Seed) {
    best = x;
    position = cast<Index>(at);
  }
  template <class At, class Lanes>
  HK_FN void add(V x, At at, Lanes lanes) {
    x = lanes.only(x, splat<V>(identity()));
    if constexpr (ascending) {
      const Positions here = cast<Index>(at);
      position = select(greatest ? x > best : x < best, here, position);
      best = (greatest ? x > best : x < best) ? x : best;
      if (has_nan(x)) take((x != x) & (best == best), x, here);
    } else {
      merge({{}, x, lanes.only(cast<Index>(at), splat<Positions>(highest<Index>()))});
    }
  }
  HK_FN void merge(const Winner& other) {
    const V x = other.best;
    const auto earlier = __builtin_convertvector(other.position < position, decltype(x == x));
    const auto better = ~(greatest ? x <= best : x >= best) & (best == best);
    take(better | (((x == best) | (x != x)) & earlier), x, other.position);
  }
  HK_FN Winner<T, Index, 1, greatest, ascending> folded() const {
    if constexpr (n == 1) {
      return *this;
    } else {
      Winner<T, Index, n / 2, greatest, ascending> half{{}, slice<0, n / 2>(best), slice<0, n / 2>(position)};
      half.merge({{}, slice<n / 2, n / 2>(best), slice<n / 2, n / 2>(position)});
      return half.folded();
    }
  }
};

// A sum of products, each of two factors that are shrunk or not.
template <class V, bool is_shrunk>
struct Products {
  using T = LaneOf<V>;
  // Beside it, the shrunk squares of ordinary values round to nothing, and never to a slow subnormal.
  static constexpr T start = is_shrunk ? T(sizeof(T) == 4 ? 0x1p-96 : 0x1p-960) : 0;
  V batch = splat<V>(start);
  Compensated<V> total;

  static HK_FN V factor(V x) { return is_shrunk ? x * shrinking_factor<T>() : x; }
  HK_FN void add_square(V x) {
    x = factor(x);
    batch += x * x;
  }
  HK_FN void settle_less(V step, V sums) {
    const V rest = step == 0 ? batch : batch - factor(step) * factor(sums);
    total.add(is_shrunk ? rest - start : rest);
    batch = splat<V>(start);
  }
  // In place of a sum that was not taken, from the finite one that was.
  HK_FN void shrink_from(V plain) {
    const V least = splat<V>(start / shrinking_factor<T>() / shrinking_factor<T>());
    total = {factor(factor(plain > least ? plain : least)) - start};
  }
  HK_FN V about_mean(V sum, V count) const {
    const V squares = total.value() + start;
    const V spread = maximum(squares - factor(sum) * factor(sum / count) - start, V{});
    return is_finite(sum) & ~is_finite(squares) ? splat<V>(highest<T>()) : spread;
  }
};

// Sums of differences from a centre that follows the mean, so that nothing is left to cancel.
template <class T, int n, bool shrinks>
struct Moments {
  using V = Pack<T, n>;
  static constexpr bool wants_seed = true;
  V centre = {};
  V sum = {};
  Compensated<V> count;
  Products<V, false> squares;
  [[no_unique_address]] Choose<shrinks, Products<V, true>, Plain> shrunk;

  // Half way between two values. Were it one outlier, nearly all of the first batch's squares would cancel.
  HK_FN void add(V x, Seed seed) {
    const V to = seed.is_first_pack ? centre + (x - centre) * T(0.5) : x;
    centre = is_finite(to) ? to : centre;
  }
  template <class Lanes>
  HK_FN void add(V x, Lanes lanes, bool both = true) {
    const V difference = lanes.only(x - centre, V{});
    sum += difference;
    squares.add_square(difference);
    if constexpr (shrinks) {
      if (__builtin_expect(both, false)) shrunk.add_square(difference);
    }
    if constexpr (is_same<Lanes, LanesFrom>) count.low += lanes.only(V{}, splat<V>(-1));
  }
  HK_FN V values() const { return count.high + count.low; }
  HK_FN void move_centre(V mean, bool both = true) {
    const V to = is_finite(mean) ? mean : centre;
    const V step = to - centre;
    const V moved_sum = sum - values() * step;
    squares.settle_less(step, sum + moved_sum);
    if constexpr (shrinks) {
      if (__builtin_expect(both, false)) shrunk.settle_less(step, sum + moved_sum);
    }
    sum = moved_sum;
    centre = to;
  }
  HK_FN void settle(int added, bool both = true) {
    count.add(splat<V>(added));
    move_centre(mean(), both);
  }
  HK_FN void merge(Moments other) {
    const V excess = sum + other.sum + other.values() * (other.centre - centre);
    move_centre(centre + excess / (values() + other.values()));
    other.move_centre(centre);
    count.add(other.values());
    sum += other.sum;
    squares.total.add(other.squares.total.value());
    if constexpr (shrinks) shrunk.total.add(other.shrunk.total.value());
  }
  HK_FN Moments<T, 1, shrinks> folded() const {
    const auto all_values = sum_of_lanes(values());
    const auto first = slice<0, 1>(centre);
    const auto mean = first + sum_of_lanes(sum + values() * (centre - first[0])) / all_values;
    Moments moved = *this;
    moved.move_centre(spread<n>(is_finite(mean) ? mean : first));
    Moments<T, 1, shrinks> all{slice<0, 1>(moved.centre), sum_of_lanes(moved.sum), {all_values}};
    all.squares.total.high = sum_of_lanes(moved.squares.total.value());
    if constexpr (shrinks) all.shrunk.total.high = sum_of_lanes(moved.shrunk.total.value());
    return all;
  }
  HK_FN V mean() const { return centre + sum / values(); }
  HK_FN V squared_deviations() const { return squares.about_mean(sum, values()); }
  HK_FN V shrunk_deviations() const { return shrunk.about_mean(sum, values()); }
};

// For a sweep that may be repeated. It takes the shrunk squares only then, once the plain ones have
// overflowed.
template <class T, int n>
struct HopefulMoments : Moments<T, n, true> {
  using Base = Moments<T, n, true>;
  bool is_repeated = false;

  HK_FN void add(Pack<T, n> x, Seed seed) { Base::add(x, seed); }
  template <class Lanes>
  HK_FN void add(Pack<T, n> x, Lanes lanes) {
    Base::add(x, lanes, is_repeated);
  }
  HK_FN void settle(int added) { Base::settle(added, is_repeated); }

  // Ends a sweep, or starts afresh.
  HK_FN bool must_repeat() {
    if (is_repeated) return false;
    const Pack<T, n> plain = this->squares.total.value();
    if (__builtin_expect(all(is_finite(plain)), true)) {
      this->shrunk.shrink_from(plain);
      return false;
    }
    *this = {{}, true};
    return true;
  }
};

template <class Totals>
struct HopefulFor {
  using Type = Totals;
};
template <class T, int n>
struct HopefulFor<Moments<T, n, true>> {
  using Type = HopefulMoments<T, n>;
};

// The maximum, and the sum of exp(x - maximum). Terms are taken against a base that may lag behind the
// maximum, so the sum is seldom rescaled.
template <class T, int n>
struct ExpSum {
  using V = Pack<T, n>;
  static constexpr bool wants_seed = true;
  static constexpr T most_lag = 8;
  V base = {};
  Sum<T, n> terms;
  Extreme<T, n, true> largest;

  // The sum is at least 1, so a term near the least normal number is as good as any smaller one.
  static HK_FN V term(V x, V base) {
    const V least = splat<V>(sizeof(T) == 4 ? -80 : -700);
    const V exponent = x == base ? V{} : x - base;
    return call<Exp>(exponent > least ? exponent : least);
  }
  HK_FN void rebase(V to) {
    const V factor = term(base, to);
    terms.batch *= factor;
    terms.total = {terms.value() * factor};
    base = to;
  }
  HK_FN void add(V x, Seed) { base = x; }
  template <class Lanes>
  HK_FN void add(V x, Lanes lanes) {
    x = lanes.only(x, base);
    largest.add(x, EveryLane{});
    if (__builtin_expect(any(x - base > most_lag), false)) rebase(largest.best);
    terms.add(term(x, base), lanes);
  }
  HK_FN void settle(int added) { terms.settle(added); }
  HK_FN void merge(const ExpSum& other) {
    largest.merge(other.largest);
    if (any(other.base - base > most_lag)) rebase(largest.best);
    terms.total.add(other.terms.value() * term(other.base, base));
  }
  HK_FN ExpSum<T, 1> folded() const {
    const Extreme<T, 1, true> top = largest.folded();
    return {top.best, {{}, {sum_of_lanes(terms.value() * term(base, spread<n>(top.best)))}}, top};
  }
  HK_FN V value() const { return largest.value(); }
  HK_FN V sum() const {
    const V total = all(base == largest.best) ? terms.value() : terms.value() * term(base, largest.best);
    return largest.saw_nan ? value() : total;
  }
};

template <class First, class Rest>
struct Both {
  static constexpr bool wants_seed = First::wants_seed || Rest::wants_seed;
  First first;
  Rest rest;
  HK_FN void settle(int added) {
    first.settle(added);
    rest.settle(added);
  }
  HK_FN void merge(const Both& other) {
    first.merge(other.first);
    rest.merge(other.rest);
  }
  HK_FN auto folded() const {
    return Both<decltype(first.folded()), decltype(rest.folded())>{first.folded(), rest.folded()};
  }
};

// Ends a sweep that was a single batch, whose sums have no errors to keep apart.
template <class Totals>
HK_FN void settle_once(Totals& totals, int added) {
  totals.settle(added);
}
template <class T, int n>
HK_FN void settle_once(Sum<T, n>& sum, int) {
  sum = {{}, {sum.batch}};
}
template <class First, class Rest>
HK_FN void settle_once(Both<First, Rest>& both, int added) {
  settle_once(both.first, added);
  settle_once(both.rest, added);
}

template <class Totals>
constexpr bool has_moments = false;
template <class T, int n, bool shrinks>
constexpr bool has_moments<Moments<T, n, shrinks>> = true;
template <class T, int n>
constexpr bool has_moments<HopefulMoments<T, n>> = true;
template <class First, class Rest>
constexpr bool has_moments<Both<First, Rest>> = has_moments<First> || has_moments<Rest>;

struct NoTotals : Plain {
  HK_FN NoTotals folded() const { return {}; }
};

// Stands for the steps of an op that have nothing to do.
struct IdleStep {
  template <int>
  using Totals = NoTotals;
  template <class... Any>
  static HK_FN void run(const Any&...) {}
};

}  // namespace hk
