#include "cli/sizes/search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <array>
#include <charconv>

#include "cli/random/dice.hpp"
#include "generator/ops/graph_of.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::cli {
namespace {

// A search ends after so many samples in a row with nothing new, and as many more for each find.
struct Patience {
  int at_first = 0;
  int for_a_find = 0;
};
constexpr int most_patience = 5000;
constexpr Patience in_ranges{200, 100};
constexpr Patience at_any_size{64, 16};

// Each lies between two sizes at which some strategy or index type changes.
constexpr std::array<std::int64_t, 10> ladder{1, 2, 3, 18, 131, 1100, 9001, 70'000, 2'200'001, 2'200'000'000};
constexpr int usual_rungs = 8;

void climb(const Spec& spec, const Size& size, std::span<const std::int64_t> values, const Visit& visit) {
  for (const std::int64_t value : values) {
    if (const std::optional<Spec> other = resized(spec, {&size, 1}, {&value, 1})) visit(*other);
  }
}

void sample(Patience patience, const std::function<std::optional<Spec>()>& draw, const Visit& visit) {
  for (int quiet = 0, enough = patience.at_first; quiet < enough; ++quiet) {
    const std::optional<Spec> spec = draw();
    if (!spec || !visit(*spec)) continue;
    quiet = 0;
    enough = std::min(enough + patience.for_a_find, most_patience);
  }
}

// Plans change with a size's magnitude, and with the power of two that divides it.
std::int64_t draw_from(scalar::Range range, Dice& dice) {
  const auto [least, greatest] = range;
  if (least == greatest || dice.chance(0.15)) return dice.pick({least, greatest});
  const double width = static_cast<double>(greatest) - static_cast<double>(least);
  const double offset = dice.chance(0.6) ? dice.log_uniform(1, width + 2) - 1 : dice.fraction() * (width + 1);
  const std::int64_t value = offset >= width ? greatest : least + static_cast<std::int64_t>(offset);
  const std::int64_t round = value - value % (std::int64_t{1} << dice.between(1, 7));
  return round >= least && dice.chance(0.5) ? round : value;
}

std::pair<std::int64_t, scalar::Range> parse_range(const std::string& text) {
  std::string compact = text;
  std::erase(compact, ' ');
  std::string_view rest = compact;
  const auto take = [&](std::string_view separator) {
    std::int64_t number = 0;
    const char* end = std::from_chars(rest.data(), rest.data() + rest.size(), number).ptr;
    rest.remove_prefix(end - rest.data());
    if (number < 1 || (separator.empty() ? !rest.empty() : !rest.starts_with(separator)))
      spec::refuse("--range is {:?}, but takes an extent and its range, all from 1 up, as in 8=1..64", text);
    rest.remove_prefix(separator.size());
    return number;
  };
  const std::int64_t recorded = take("=");
  const scalar::Range range{take(".."), take("")};
  if (range.least > range.greatest) spec::refuse("--range {:?} ends before it starts", text);
  return {recorded, range};
}

std::optional<Spec> valid_spec_of(spec::Case drawn) try {
  if (drawn.error) return std::nullopt;
  ops::graph_of(drawn.spec);
  return std::move(drawn.spec);
} catch (const SpecError&) {
  return std::nullopt;
}

}  // namespace

Option range_option(std::vector<std::string>& texts) {
  return {.names = "--range",
          .value = &texts,
          .help = "8=1..64: the extent 8 of a recording stands for any from 1 to 64; several with commas",
          .comma_separated = true};
}

RecordedRanges::RecordedRanges(const std::vector<std::string>& texts, const std::vector<Entry>& entries) {
  for (const std::string& text : texts) {
    const auto [recorded, range] = parse_range(text);
    if (!ranges_.emplace(recorded, range).second) spec::refuse("--range gives the extent {} twice", recorded);
  }
  if (ranges_.empty()) return;
  for (const Entry& entry : entries) {
    for (const spec::Tensor& tensor : entry.graph().tensors) {
      const Dims& shape = tensor.shape;
      for (std::size_t first = 0; first < shape.size(); ++first) {
        std::set<std::int64_t> factors;
        for (std::int64_t product = 1; const std::int64_t extent : std::span(shape).subspan(first)) {
          product *= extent;
          if (ranges_.contains(extent)) factors.insert(extent);
          if (!factors.empty() && (product == extent || !ranges_.contains(product)))
            factors_.try_emplace(product, factors);
        }
      }
    }
  }
  for (const auto& [recorded, range] : ranges_) {
    if (!factors_.contains(recorded))
      spec::refuse("--range names the extent {}, which none of the specs has", recorded);
  }
  report_unreached(entries);
}

RecordedRanges::Readings RecordedRanges::readings_of(const Spec& spec) const {
  Readings readings;
  if (ranges_.empty() || spec.specialize == Specialize::exact) return readings;
  const std::vector<Size> sizes = sizes_of(spec);
  const auto add = [&](const Size& size, const std::set<std::int64_t>& factors) {
    readings.try_emplace(size.value, Reading{.factors = factors}).first->second.sizes.push_back(size);
  };
  for (const Size& size : sizes) {
    if (factors_.contains(size.value)) add(size, factors_.at(size.value));
  }
  if (!readings.empty()) return readings;
  // A first axis may be a product that no other shape shows, as a batch of sequences less their last token
  // is.
  const Dims first = ops::graph_of(spec).tensors.front().shape;
  for (const Size& size : sizes) {
    const auto divides = [&](const auto& range) { return range.first > 1 && size.value % range.first == 0; };
    const auto range = std::ranges::find_if(ranges_, divides);
    if (first.size() > 1 && size.value == first.front() && range != ranges_.end()) add(size, {range->first});
  }
  return readings;
}

void RecordedRanges::report_unreached(const std::vector<Entry>& entries) const {
  if (ranges_.empty()) return;
  constexpr std::size_t most_named = 5;
  std::vector<std::string_view> labels;
  for (const Entry& entry : entries) {
    if (readings_of(entry.test_case.spec).empty()) labels.emplace_back(entry.label);
  }
  if (labels.empty()) return;
  fmt::print(stderr, "hipkiln: note: no range changes {} of the {} specs, which keep their sizes: {}{}\n",
             labels.size(), entries.size(),
             fmt::join(std::span(labels).first(std::min(labels.size(), most_named)), ", "),
             labels.size() > most_named ? ", ..." : "");
}

void RecordedRanges::search(const Entry& entry, const Visit& visit) const {
  const Spec& spec = entry.test_case.spec;
  visit(spec);
  if (spec.specialize == Specialize::exact) return;
  Dice dice(1);
  if (const auto& varied = entry.test_case.ranges) {
    const auto draw = [&] {
      Dims values;
      for (const scalar::Range range : varied->ranges) values.push_back(draw_from(range, dice));
      spec::Case drawn = varied->case_at(values);
      drawn.spec.batch_invariant = spec.batch_invariant;
      return valid_spec_of(std::move(drawn));
    };
    sample(in_ranges, draw, visit);
  }

  const Readings readings = readings_of(spec);
  const auto draw = [&] {
    std::map<std::int64_t, std::int64_t> drawn;
    for (const auto& [recorded, range] : ranges_) drawn[recorded] = draw_from(range, dice);
    std::vector<Size> sizes;
    Dims values;
    for (const auto& [extent, reading] : readings) {
      // A product may be one by chance.
      if (readings.size() > 1 && !ranges_.contains(extent) && dice.chance(0.5)) continue;
      auto value = static_cast<double>(extent);
      for (const std::int64_t factor : reading.factors)
        value = value / static_cast<double>(factor) * static_cast<double>(drawn[factor]);
      sizes.push_back(dice.pick(reading.sizes));
      values.push_back(std::llround(std::min(value, 0x1p62)));
    }
    return resized(spec, sizes, values);
  };
  if (!readings.empty()) sample(in_ranges, draw, visit);
}

void search_leading_sizes(const Spec& spec, const std::vector<Size>& sizes, const Visit& visit) {
  const std::vector<spec::Tensor> tensors = ops::graph_of(spec).tensors;
  const auto rank_of = [](const spec::Tensor& tensor) { return tensor.shape.size(); };
  const Dims shape = std::ranges::max(tensors, {}, rank_of).shape;
  std::array<std::vector<Size>, 2> leading;
  for (std::size_t axis = 0; axis < std::min(leading.size(), shape.size()); ++axis) {
    std::ranges::copy_if(sizes, std::back_inserter(leading.at(axis)), [&](const Size& size) {
      return size.value == shape[axis] && (size.value > 1 || size.axis == static_cast<int>(axis)) &&
             (axis == 0 || shape.size() > 2);
    });
    for (const Size& size : leading.at(axis)) climb(spec, size, std::span(ladder).first(usual_rungs), visit);
  }
  for (const Size& first : leading[0]) {
    for (const Size& second : leading[1]) {
      for (const std::int64_t outer : {1, 2, 3}) {
        for (const std::int64_t inner : {1, 2, 9001}) {
          if (const auto other = resized(spec, std::array{first, second}, std::array{outer, inner}))
            visit(*other);
        }
      }
    }
  }
}

void search_all_sizes(const Spec& spec, const std::vector<Size>& sizes, const Visit& visit) {
  for (const Size& size : sizes) climb(spec, size, ladder, visit);
  // The smallest tensors lose the most axes.
  for (const Size& size : sizes) {
    Dims values;
    for (const Size& other : sizes) values.push_back(&other == &size ? 2 : 1);
    if (const std::optional<Spec> tiny = resized(spec, sizes, values)) visit(*tiny);
  }
  Dice dice(1);
  const auto draw = [&] {
    Dims values;
    for (const Size& size : sizes) {
      const double kind = dice.fraction();
      values.push_back(kind < 0.3    ? 1
                       : kind < 0.65 ? size.value
                                     : ladder.at(dice.between(1, usual_rungs - 1)));
    }
    return resized(spec, sizes, values);
  };
  if (sizes.size() > 1) sample(at_any_size, draw, visit);
}

}  // namespace hipkiln::cli
