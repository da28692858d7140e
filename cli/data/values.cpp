#include "cli/data/values.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "cli/data/indices.hpp"
#include "runtime/reference/elements.hpp"

namespace hipkiln::cli {
namespace {

using ops::ValueHint;

bool is_signed(DType dtype) { return dtypes::row_of(dtype).kind == dtypes::Kind::signed_integer; }

double random_real(ValueHint hint, DataKind kind, double count, Dice& dice) {
  switch (hint) {
    case ValueHint::positive: return 0.25 + 2 * dice.fraction();
    case ValueHint::negative: return -0.25 - 4 * dice.fraction();
    // The product of `count` of them stays near 1, and its sign shows a factor that was left out.
    case ValueHint::near_one:
      return dice.pick({-1, 1}) * std::exp((2 * dice.fraction() - 1) * std::min(0.3, 3 / std::sqrt(count)));
    case ValueHint::mask: return static_cast<double>(dice.between(0, 1));
    case ValueHint::element_count: return static_cast<double>(dice.between(1, 1000));
    case ValueHint::any:
    case ValueHint::roi: break;
  }
  if (kind == DataKind::ties) return 0.5 * static_cast<double>(dice.between(-3, 4));
  if (kind == DataKind::special && dice.chance(std::min(0.25, 5 / count))) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return dice.pick({std::numeric_limits<double>::quiet_NaN(), infinity, -infinity, 0.0, -0.0});
  }
  // Off centre, so that a long sum isn't mostly cancellation, which would hide a missing part.
  return 5 * dice.fraction() - 2;
}

std::int64_t random_integer(ValueHint hint, DataKind kind, DType dtype, Dice& dice) {
  // Wide enough to fill an i64's upper half, and narrow enough that a sum of squares fits an f32.
  const int bits =
      dtype == DType::boolean ? 1 : std::min(8 * size_of(dtype) - (is_signed(dtype) ? 1 : 0), 40);
  const std::int64_t largest = (std::int64_t{1} << bits) - 1;
  switch (hint) {
    case ValueHint::positive: return dice.between(1, largest);
    case ValueHint::near_one:
      return dice.pick({1, 1, 3, is_signed(dtype) ? -1 : 5});  // Odd: never wraps to 0.
    case ValueHint::mask: return dice.between(0, 1);
    case ValueHint::element_count: return dice.between(1, std::min<std::int64_t>(largest, 1000));
    case ValueHint::any:
    case ValueHint::negative:
    case ValueHint::roi: break;
  }
  const std::int64_t high = kind == DataKind::ties ? std::min<std::int64_t>(largest, 3) : largest;
  return dice.between(is_signed(dtype) ? -high - 1 : 0, high);
}

// Unless the data is plain, some regions reach outside x or are negative.
void fill_regions(HostTensor& host, const Dims& x, DataKind kind, Dice& dice) {
  const std::int64_t axes = std::ssize(x) - 1;
  Dims begins(axes);
  host.for_each_element([&](std::int64_t position, std::byte* element) {
    const std::int64_t axis = position % axes;
    const std::int64_t extent = x[axis + 1];
    const bool is_begin = position / axes % 2 == 0;
    if (is_begin) begins[axis] = dice.between(0, extent / 3);
    std::int64_t value = is_begin ? begins[axis] : dice.between((extent + 1) / 2, extent - begins[axis]);
    if (kind != DataKind::plain && dice.chance(0.1))
      value = dice.pick<std::int64_t>({-1, 0, extent + 2, 0x7fffffff});
    reference::write_element(host.tensor().dtype, element, value);
  });
}

// Dice::between, for any two ends.
std::int64_t integer_between(std::int64_t least, std::int64_t greatest, Dice& dice) {
  const std::uint64_t count = static_cast<std::uint64_t>(greatest) - static_cast<std::uint64_t>(least) + 1;
  return static_cast<std::int64_t>(least + (count == 0 ? dice.bits() : dice.bits() % count));
}

void fill_range(HostTensor& host, const spec::Values& range, Dice& dice) {
  const DType dtype = host.tensor().dtype;
  const double least = reference::to_double(range[0]);
  const double greatest = reference::to_double(range[1]);
  host.for_each_element([&](std::int64_t, std::byte* element) {
    reference::write_element(dtype, element,
                             is_floating(dtype) ? scalar::Number(std::lerp(least, greatest, dice.fraction()))
                                                : integer_between(std::get<std::int64_t>(range[0]),
                                                                  std::get<std::int64_t>(range[1]), dice));
  });
}

void fill_indices(HostTensor& host, const IndexUse& use, DataKind kind, bool has_odd_ones, Dice& dice) {
  constexpr double odd_share = 0.1;
  const DType dtype = host.tensor().dtype;
  const scalar::Range held = scalar::whole_numbers_of(dtype);
  const auto usual = [&] { return integer_between(0, std::min(use.end - 1, held.greatest), dice); };
  const std::vector<std::int64_t> few{usual(), usual(), usual()};
  const std::vector<std::int64_t> outside{use.end, -use.end - 1, held.least, held.greatest};
  host.for_each_element([&](std::int64_t, std::byte* element) {
    std::int64_t index = kind == DataKind::ties ? dice.pick(few) : usual();
    if (has_odd_ones && use.is_direct && index - use.end >= held.least && dice.chance(odd_share))
      index -= use.end;
    if (has_odd_ones && !use.is_checked && dice.chance(odd_share))
      index = std::clamp(dice.pick(outside), held.least, held.greatest);
    reference::write_element(dtype, element, index);
  });
}

}  // namespace

DataKind parse_data_kind(std::string_view name) {
  if (name == "plain") return DataKind::plain;
  if (name == "ties") return DataKind::ties;
  if (name == "special") return DataKind::special;
  if (name == "mixed") return DataKind::mixed;
  throw SpecError(fmt::format("--data is {:?}, but must be plain, ties, special or mixed", name));
}

const spec::TestData& test_data_of(const spec::Case& test_case, const std::string& tensor) {
  static const spec::TestData none;
  const auto found = test_case.test_data.find(tensor);
  return found == test_case.test_data.end() ? none : found->second;
}

void fill_random(HostTensor& host, ValueHint hint, DataKind kind, Dice& dice) {
  const DType dtype = host.tensor().dtype;
  const auto count = static_cast<double>(element_count(host.tensor().shape));
  host.for_each_element([&](std::int64_t, std::byte* element) {
    reference::write_element(dtype, element,
                             is_floating(dtype) ? scalar::Number(random_real(hint, kind, count, dice))
                                                : scalar::Number(random_integer(hint, kind, dtype, dice)));
  });
}

bool has_own_values(const spec::Case& test_case, const graph::Graph& graph, spec::TensorId tensor) {
  const std::string& name = graph.tensors[tensor].name;
  const spec::TestData& test = test_data_of(test_case, name);
  return test.data || test.range || ops::value_hint(test_case.spec, name) == ValueHint::roi ||
         index_use(graph, tensor);
}

bool fill_values(HostTensor& host, const spec::Case& test_case, const graph::Graph& graph,
                 spec::TensorId tensor, const DataOptions& options) {
  const spec::Tensor& layout = graph.tensors[tensor];
  if (const auto& data = test_data_of(test_case, layout.name).data) {
    if (data->is_list) {
      host.for_each_element([&](std::int64_t position, std::byte* element) {
        reference::write_element(layout.dtype, element, (*data)[position]);
      });
    } else {
      host.fill_elements((*data)[0]);
    }
    return true;
  }
  if (layout.is_output && !tensors_read(graph)[tensor]) return false;

  using enum DataKind;
  const std::string& name = test_case.spec.name;
  const DataKind kind = options.kind == mixed
                            ? dice_for(options.seed, name).pick({plain, plain, plain, ties, special})
                            : options.kind;
  Dice dice = dice_for(options.seed, name + '/' + layout.name);
  const ValueHint hint = ops::value_hint(test_case.spec, layout.name);
  if (const auto& range = test_data_of(test_case, layout.name).range) {
    fill_range(host, *range, dice);
  } else if (const std::optional<IndexUse> use = index_use(graph, tensor)) {
    fill_indices(host, *use, kind, options.has_odd_indices, dice);
  } else if (hint == ValueHint::roi) {
    fill_regions(host, std::ranges::find(graph.tensors, "x", &spec::Tensor::name)->shape, kind, dice);
  } else {
    fill_random(host, hint, kind, dice);
  }
  return true;
}

}  // namespace hipkiln::cli
