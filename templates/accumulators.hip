// The running state of each reduction. The including skeleton supplies the device's math functions.
//
// A thread adds values in batches: `fork` starts one and `absorb` ends it, which keeps a sum's rounding
// errors from growing with every element. `merge` joins the results of two threads, and is called in a fixed
// order, so every run gives the same bits.
#pragma once
#include "arithmetic.hip"

namespace hk {

// Where a value stands in its batch. Known at compile time once the loops are unrolled.
struct Turn {
  bool may_be_first;  // No value may have been added before it.
  int announces;      // It is the first of this many that are added together; 0 for the others.
};

// For accumulators whose batches just carry on.
template <class Self>
struct Unbatched {
  HK_FN Self fork() const { return static_cast<const Self&>(*this); }
  HK_FN void absorb(const Self& batch) { static_cast<Self&>(*this) = batch; }
  HK_FN void recentre() {}
};

template <class T>
struct Sum {
  T value = 0;
  // Adding to -0 changes nothing, so the compiler drops that addition.
  HK_FN Sum fork() const { return {negate(T(0))}; }
  HK_FN void add(T x, Turn) { value = hk::add(value, x); }
  HK_FN void merge(const Sum& other) { value = hk::add(value, other.value); }
  HK_FN void absorb(const Sum& batch) { merge(batch); }
  HK_FN void recentre() {}
};

template <class T>
struct Product : Unbatched<Product<T>> {
  T value = 1;
  HK_FN void add(T x, Turn) { value = multiply(value, x); }
  HK_FN void merge(const Product& other) { add(other.value, {}); }
};

template <class T, bool greatest>
struct Extreme : Unbatched<Extreme<T, greatest>> {
  T value = greatest ? lowest<T>() : highest<T>();
  HK_FN void add(T x, Turn) { value = greatest ? maximum(value, x) : minimum(value, x); }
  HK_FN void merge(const Extreme& other) { add(other.value, {}); }
};

// NaN wins, and of equals the lowest position. With `ascending`, a batch's positions only grow, which saves
// comparing them.
template <class T, class Index, bool greatest, bool ascending>
struct Winner {
  T value = greatest ? lowest<T>() : highest<T>();
  Index position = highest<Index>();

  HK_FN Winner fork() const { return {}; }
  HK_FN void add(T x, Index at, Turn turn) {
    if (!ascending) return merge({x, at});
    const bool is_first = turn.may_be_first && position == highest<Index>();
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
    if constexpr (is_same<T, f32>) {
      // One instruction finds the better value, and gives every NaN the same bits. Adding 0 turns -0 into +0.
      // Neither shows, since only the position is ever a result.
      const f32 plain = __fadd_rn(x, 0);
      const f32 best = greatest ? maximum(value, plain) : minimum(value, plain);
      position = bit_cast<u32>(best) != bit_cast<u32>(value) || is_first ? at : position;
      value = best;
      return;
    }
#endif
    const bool wins = (!(greatest ? x <= value : x >= value) && value == value) || is_first;
    value = wins ? x : value;
    position = wins ? at : position;
  }
  HK_FN void merge(const Winner& other) {
    const bool is_nan = value != value;
    const bool other_is_nan = other.value != other.value;
    const bool better = (greatest ? other.value > value : other.value < value) | (other_is_nan & !is_nan);
    const bool equal = (other.value == value) | (other_is_nan & is_nan);
    const bool wins = better | (equal & (other.position < position));
    value = wins ? other.value : value;
    position = wins ? other.position : position;
  }
  HK_FN void absorb(const Winner& batch) { merge(batch); }
  HK_FN void recentre() {}
};

// Sums of differences from a centre that follows the mean. Any centre gives the right answer in exact
// arithmetic; one near the mean leaves nothing to cancel. Choices are spelled as single selects, since NVRTC
// makes branches of compound conditions. With `shrinks`, a second sum takes the squares of shrunk
// differences.
template <class T, bool shrinks>
struct Moments : Unbatched<Moments<T, shrinks>> {
  T count = 0;
  T centre = 0;
  T sum = 0;
  T squares[shrinks ? 2 : 1] = {};

  static HK_FN T shrunk(T x) { return x * shrinking_factor<T>(); }
  HK_FN void add_product(T a, T b) {
    squares[0] += a * b;
    if constexpr (shrinks) squares[1] += shrunk(a) * shrunk(b);
  }
  // Of moments about the same centre.
  HK_FN void add_sums(const Moments& other) {
    count += other.count;
    sum += other.sum;
    squares[0] += other.squares[0];
    if constexpr (shrinks) squares[1] += other.squares[1];
  }

  HK_FN void add(T x, Turn turn) {
    if (turn.may_be_first) {
      const T first_centre = is_finite(x) ? x : centre;
      centre = count == 0 ? first_centre : centre;
    }
    if (turn.announces != 0) count += T(turn.announces);
    const T difference = x - centre;
    sum += difference;
    add_product(difference, difference);
  }
  HK_FN void move_centre(T to) {
    const T step = to - centre;
    const T moved_sum = sum - count * step;
    add_product(-step, sum + moved_sum);
    sum = moved_sum;
    centre = to;
  }
  HK_FN void move_centre_if_finite(T to) { move_centre(is_finite(to) ? to : centre); }
  // Enough whenever the count has doubled: the mean of half the values is within a deviation of the whole's.
  HK_FN void recentre() { move_centre_if_finite(centre + sum * quick_reciprocal(count)); }
  // The centre stays, so `recentre` must follow after at most a few merges.
  HK_FN void merge(Moments other) {
    centre = count == 0 ? other.centre : centre;
    other.move_centre(centre);
    add_sums(other);
  }
  HK_FN T mean() const { return centre + divide_by_count(sum, count); }
  HK_FN T about_mean(T own_squares, T own_sum, T own_mean) const {
    const T deviations = maximum(own_squares - own_sum * own_mean, T(0));
    const T overflowed = is_finite(own_sum) ? highest<T>() : deviations;
    return is_finite(own_squares) ? deviations : overflowed;
  }
  HK_FN T squared_deviations() const { return about_mean(squares[0], sum, divide_by_count(sum, count)); }
  HK_FN T shrunk_deviations() const {
    return about_mean(squares[shrinks], shrunk(sum), shrunk(divide_by_count(sum, count)));
  }
};

// The maximum, and the sum of exp(x - maximum), in one pass.
template <class T>
struct ExpSum : Unbatched<ExpSum<T>> {
  T value = lowest<T>();
  T sum = 0;

  HK_FN void add(T x, Turn) { merge({{}, x, T(1)}); }
  // Half the instructions of adding them one by one.
  template <int n>
  HK_FN void add_all(const T (&x)[n]) {
    T largest = value;
    for (const T one : x) largest = maximum(largest, one);
    if (is_finite(largest)) {
      sum *= exp_term(value - largest);
      for (const T one : x) sum += exp_term(one - largest);
    } else {
      sum = value == largest ? sum : 0;
      for (const T one : x) sum += one == largest ? 1 : 0;
    }
    value = largest;
  }
  HK_FN void merge(const ExpSum& other) {
    const T ratio = other.value == value ? T(1) : exp_term(-abs(other.value - value));
    sum = other.value > value ? sum * ratio + other.sum : other.sum * ratio + sum;
    value = maximum(value, other.value);
  }
};

// Takes an accumulator's place for the values of one piece.
template <class T, int n>
struct Collected {
  T values[n];
  int count = 0;
  HK_FN void add(T x, Turn) { values[count++] = x; }
};

// A scan's total since its last restart. `merge` takes what comes later.
template <class Total>
struct Restarting : Total {
  u32 has_restarted = 0;

  template <class T>
  HK_FN void add(T x, bool restarts, Turn turn) {
    if (restarts) *this = {Total{}, 1};
    Total::add(x, turn);
  }
  HK_FN void merge(const Restarting& later) {
    Total::merge(later);
    if (later.has_restarted) *this = later;
  }
  HK_FN Restarting fork() const { return {}; }
  HK_FN void absorb(const Restarting& batch) { merge(batch); }
};

template <class First, class Rest>
struct Both {
  First first;
  Rest rest;
  HK_FN Both fork() const { return {first.fork(), rest.fork()}; }
  HK_FN void absorb(const Both& batch) {
    first.absorb(batch.first);
    rest.absorb(batch.rest);
  }
  HK_FN void recentre() {
    first.recentre();
    rest.recentre();
  }
  HK_FN void merge(const Both& other) {
    first.merge(other.first);
    rest.merge(other.rest);
  }
};

struct NoTotals : Unbatched<NoTotals> {};

// Stands for the steps of an op that have nothing to do.
struct IdleStep {
  static constexpr bool idle = true;
  using Totals = NoTotals;
  template <int>
  struct Inputs {};
  template <int>
  struct Outputs {};
  template <class... Any>
  static HK_FN void load(const Any&...) {}
  template <class... Any>
  static HK_FN void gather(const Any&...) {}
  template <class... Any>
  static HK_FN void apply(const Any&...) {}
  template <class... Any>
  static HK_FN void store(const Any&...) {}
};

}  // namespace hk
