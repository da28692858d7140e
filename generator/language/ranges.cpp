#include "generator/language/ranges.hpp"

#include <algorithm>
#include <bit>

#include "generator/scalar/functions.hpp"

namespace hipkiln::language {
namespace {

using scalar::Function;
using scalar::whole_numbers_of;
using scalar::Wide;

constexpr Range shift_counts{0, 63};

Range spanning(std::initializer_list<Wide> ends) {
  const Range all = whole_numbers_of(DType::i64);
  const auto [least, greatest] = std::minmax(ends);
  if (least < all.least || greatest > all.greatest) return all;
  return {static_cast<std::int64_t>(least), static_cast<std::int64_t>(greatest)};
}

template <class At>
Range corners(const At& at, Range a, Range b) {
  return spanning(
      {at(a.least, b.least), at(a.least, b.greatest), at(a.greatest, b.least), at(a.greatest, b.greatest)});
}

Range within_a_word(Range counts) {
  return {std::clamp(counts.least, shift_counts.least, shift_counts.greatest),
          std::clamp(counts.greatest, shift_counts.least, shift_counts.greatest)};
}

}  // namespace

DType type_for(Range range) { return whole_numbers_of(DType::i32).holds(range) ? DType::i32 : DType::i64; }

Range joined(Range a, Range b) { return {std::min(a.least, b.least), std::max(a.greatest, b.greatest)}; }

Range range_for_extent(std::int64_t extent) {
  // The product of two has 32 bits; f32 holds it; it has 32 bits.
  for (const int bits : {15, 24, 31}) {
    const Range range{0, (std::int64_t{1} << bits) - 1};
    if (range.holds({extent, extent})) return range;
  }
  return whole_numbers_of(whole_numbers_of(DType::i32).holds({extent, extent}) ? DType::i32 : DType::i64);
}

Range at_the_ends(Function function, Range a, Range b) {
  return corners(info_of(function).of_integers, a, b);
}

Range of_magnitude(Function /*function*/, Range a, Range /*b*/) {
  return spanning({0, std::max(-Wide{a.least}, Wide{a.greatest})});
}

Range of_quotient(Function function, Range a, Range b) {
  if (b.least > 0) return at_the_ends(function, a, b);
  return spanning(
      {a.least, a.greatest, 0, b.least < 0 ? -Wide{a.least} : 0, b.least < 0 ? -Wide{a.greatest} : 0});
}

Range with_divisors_sign(Function /*function*/, Range /*a*/, Range b) {
  return {b.least < 0 ? b.least + 1 : 0, b.greatest > 0 ? b.greatest - 1 : 0};
}

Range with_dividends_sign(Function /*function*/, Range a, Range /*b*/) { return joined(a, {}); }

Range of_any_bits(Function /*function*/, Range a, Range b) {
  const auto [least, greatest] = joined(joined(a, b), {});
  const Wide top = Wide{1} << std::bit_width(static_cast<std::uint64_t>(std::max(greatest, ~least)));
  return spanning({least < 0 ? -top : 0, top - 1});
}

Range of_common_bits(Function function, Range a, Range b) {
  if (a.least >= 0 && b.least >= 0) return {0, std::min(a.greatest, b.greatest)};
  return a.least >= 0   ? Range{0, a.greatest}
         : b.least >= 0 ? Range{0, b.greatest}
                        : of_any_bits(function, a, b);
}

Range of_left_shift(Function /*function*/, Range a, Range b) {
  const Range shifted = corners([](Wide value, Wide count) { return value << count; }, a, within_a_word(b));
  return shift_counts.holds(b) ? shifted : joined(shifted, {});
}

Range of_right_shift(Function /*function*/, Range a, Range b) {
  return corners(
      [](Wide value, Wide count) { return value >> count; }, a,
      shift_counts.holds(b) ? b : joined(within_a_word(b), {shift_counts.greatest, shift_counts.greatest}));
}

}  // namespace hipkiln::language
