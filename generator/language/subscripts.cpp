#include <algorithm>

#include "generator/graph/views.hpp"
#include "generator/language/forms.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::language {
namespace {

using spec::show;

struct Stretch {
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

// As in Python, bounds past an end stop there.
Stretch stretch_of(const Terms& terms, const Term& slice, std::int64_t extent) {
  const auto given = [&](int place) {
    const int term = slice.operands[place];
    return terms.is_none(term) ? std::nullopt : std::optional(terms.integer(term, "a slice"));
  };
  const std::int64_t step = given(2).value_or(1);
  if (step == 0) throw ErrorAt(slice.text, "a slice's step can't be 0");
  const std::int64_t least = step < 0 ? -1 : 0;
  const std::int64_t greatest = step < 0 ? extent - 1 : extent;
  const auto bound = [&](int place, std::int64_t by_default) {
    const std::optional<std::int64_t> own = given(place);
    return own ? std::clamp(*own < 0 ? *own + extent : *own, least, greatest) : by_default;
  };
  const std::int64_t start = bound(0, step < 0 ? greatest : least);
  const std::int64_t distance = bound(1, step < 0 ? least : greatest) - start;
  const bool is_empty = step < 0 ? distance >= 0 : distance <= 0;
  return {start, is_empty ? 0 : (distance + (step < 0 ? 1 : -1)) / step + 1, step};
}

}  // namespace

Shaped subscripted(const Terms& terms, const Term& subscript) {
  const Shaped& x = terms.value(subscript.operands.front(), "a subscript");
  const auto entries = std::span(subscript.operands).subspan(1);
  const auto is_ellipsis = [&](int entry) { return terms[entry].kind == Term::Kind::ellipsis; };
  if (std::ranges::count_if(entries, is_ellipsis) > 1) spec::refuse("a subscript may have only one '...'");
  const auto indexed =
      std::ranges::count_if(entries, [&](int entry) { return !is_ellipsis(entry) && !terms.is_none(entry); });
  if (indexed > std::ssize(x.shape))
    spec::refuse("{} indices are too many for shape {}", indexed, show(x.shape));

  std::vector<Stretch> stretches;  // Of each of x's dimensions.
  Dims shape;
  const auto keep = [&](std::ptrdiff_t dimensions) {
    for (; dimensions > 0; --dimensions) {
      shape.push_back(x.shape[stretches.size()]);
      stretches.push_back({.count = shape.back()});
    }
  };
  for (const int entry : entries) {
    if (is_ellipsis(entry)) {
      keep(std::ssize(x.shape) - indexed);
    } else if (terms.is_none(entry)) {
      shape.push_back(1);
    } else if (terms[entry].kind == Term::Kind::slice) {
      shape.push_back(
          stretches.emplace_back(stretch_of(terms, terms[entry], x.shape[stretches.size()])).count);
    } else {
      const std::int64_t extent = x.shape[stretches.size()];
      if (terms[entry].kind != Term::Kind::list && terms.value(entry, "an index").typed.reads_tensor)
        throw ErrorAt(terms[entry].text,
                      "an index takes a whole number; for indices from data, use take(x, i, axis=...)");
      const std::int64_t index = terms.integer(entry, "an index");
      if (terms.value(entry, "an index").typed.is_bool())
        throw ErrorAt(terms[entry].text, "an index can't be a bool");
      if (index < -extent || index >= extent)
        throw ErrorAt(terms[entry].text, fmt::format("index {} is out of range for axis {} of shape {}",
                                                     index, stretches.size(), show(x.shape)));
      stretches.push_back({index < 0 ? index + extent : index, 1});
    }
  }
  keep(std::ssize(x.shape) - std::ssize(stretches));
  spec::check_shape("the result", shape);
  return rearranged(x, [&](Value value) {
    for (int d = 0; const auto& [start, count, step] : stretches)
      value = slice(value, d++, start, count, step);
    return reshape(value, shape);
  });
}

}  // namespace hipkiln::language
