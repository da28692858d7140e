#include "cli/sizes/extents.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <numeric>
#include <span>
#include <string_view>

#include "generator/language/tokens.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::cli {
namespace {

Dims replaced(Dims shape, const Replacement& replacement) {
  const int rank = static_cast<int>(shape.size());
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] > 0) shape[axis] = replacement({shape[axis], axis, rank});
  }
  return shape;
}

// What a program's text has opened, and not yet closed.
struct Bracket {
  enum class Kind : std::uint8_t { other, takes_shape, arange, shape, subscript };
  Kind kind = Kind::other;
  int entry = 0;
  int entries = 0;  // Of a shape.
  int colons = 0;   // In this entry.
};

int entries_in(std::span<const std::string_view> tokens) {
  int entries = 1;
  for (int depth = 0; const std::string_view token : tokens) {
    if (token == "(" || token == "[") ++depth;
    if ((token == ")" || token == "]") && --depth == 0) break;
    if (token == "," && depth == 1) ++entries;
  }
  return entries;
}

Bracket opened_at(std::span<const std::string_view> tokens, std::size_t at, const Bracket& outer) {
  using enum Bracket::Kind;
  const std::string_view before = tokens[at - 1];
  if (tokens[at] == "(") {
    if (before == "arange") return {arange};
    return {before == "reshape" || before == "broadcast" || before == "uniform" || before == "normal"
                ? takes_shape
                : other};
  }
  if (language::is_name(before) || before == ")" || before == "]") return {.kind = subscript};
  return outer.kind == takes_shape ? Bracket{.kind = shape, .entries = entries_in(tokens.subspan(at))}
                                   : Bracket{};
}

// Only shapes, the ends of slices and the counts of `arange` are taken for extents.
std::string replaced(std::string_view text, const Replacement& replacement) {
  using enum Bracket::Kind;
  std::vector<std::string_view> tokens{text.substr(0, 0)};
  for (language::Tokens all(text); !tokens.emplace_back(all.next()).empty();) {
  }
  std::string result;
  const auto* copied = text.begin();
  std::vector<Bracket> open(1);
  for (std::size_t at = 1; at + 1 < tokens.size(); ++at) {
    const std::string_view token = tokens[at];
    if (token == "(" || token == "[") open.push_back(opened_at(tokens, at, open.back()));
    if ((token == ")" || token == "]") && open.size() > 1) open.pop_back();
    Bracket& in = open.back();
    if (token == ",") in = {in.kind, in.entry + 1, in.entries};
    if (token == ":") ++in.colons;
    std::int64_t value = 0;
    const bool is_whole = std::from_chars(token.begin(), token.end(), value).ptr == token.end();
    const bool ends_slice =
        in.kind == subscript && in.colons < 2 && (in.colons == 1 || tokens[at + 1] == ":");
    if (!is_whole || value < 1 || tokens[at - 1] == "-" ||
        !(in.kind == shape || in.kind == arange || ends_slice))
      continue;
    result.append(copied, token.begin()).append(std::to_string(replacement({value, in.entry, in.entries})));
    copied = token.end();
  }
  return result.append(copied, text.end());
}

std::int64_t reach_backwards(const TensorSpec& tensor) {
  std::int64_t reach = 0;
  for (std::size_t axis = 0; axis < tensor.strides->size(); ++axis)
    reach -= std::min<std::int64_t>((*tensor.strides)[axis], 0) * ((*tensor.shape)[axis] - 1);
  return reach;
}

}  // namespace

void set_shape(TensorSpec& tensor, Dims shape) {
  spec::check_shape("", shape);
  const Dims old = tensor.shape.value_or(Dims{});
  if (!tensor.strides || tensor.strides->size() != old.size() || old.size() != shape.size()) {
    tensor.shape = std::move(shape);
    return;
  }
  tensor.offset -= reach_backwards(tensor);
  Dims& strides = *tensor.strides;
  std::vector<std::size_t> order(old.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(
      order, {}, [&](std::size_t axis) { return std::pair(std::abs(strides[axis]), old[axis] > 1); });
  std::int64_t old_span = 1;
  std::int64_t span = 1;
  for (const std::size_t axis : order) {
    const std::int64_t old_step = std::abs(strides[axis]);
    if (old_step == 0) continue;
    const std::int64_t step = old_step % old_span == 0
                                  ? old_step / old_span * span
                                  : span + std::max<std::int64_t>(old_step - old_span, 0);
    strides[axis] = strides[axis] < 0 ? -step : step;
    old_span = old_step * std::max<std::int64_t>(old[axis], 1);
    span = step * std::max<std::int64_t>(shape[axis], 1);
  }
  tensor.shape = std::move(shape);
  tensor.offset += reach_backwards(tensor);
}

Spec with_extents(Spec spec, const Replacement& replacement) {
  for (auto& [name, tensor] : spec.tensors) {
    if (tensor && tensor->shape) set_shape(*tensor, replaced(*tensor->shape, replacement));
  }
  for (auto& [name, value] : spec.attributes) {
    if (name == "shape") value = replaced(std::get<Dims>(value), replacement);
    if (name == "program") value = replaced(std::get<std::string>(value), replacement);
  }
  return spec;
}

}  // namespace hipkiln::cli
