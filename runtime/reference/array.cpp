#include "runtime/reference/array.hpp"

#include <cstring>
#include <functional>
#include <utility>

#include "generator/graph/shapes.hpp"
#include "generator/spec/layout.hpp"
#include "runtime/reference/elements.hpp"
#include "runtime/reference/strip.hpp"

namespace hipkiln::reference {
namespace {

template <int size>
void copy_along(std::byte* to, Progression to_places, const std::byte* from, Progression from_places,
                int count) {
  for (int lane = 0; lane < count; ++lane)
    std::memcpy(to + to_places[lane] * size, from + from_places[lane] * size, size);
}

// From the lowest element to the end of the highest.
std::pair<const std::byte*, const std::byte*> span_of(const Array& array) {
  std::int64_t lowest = array.offset;
  std::int64_t highest = array.offset;
  for (std::size_t d = 0; d < array.shape.size(); ++d)
    (array.strides[d] < 0 ? lowest : highest) += array.strides[d] * (array.shape[d] - 1);
  return {array.element(lowest), array.element(highest + 1)};
}

}  // namespace

Array Array::of_values(const Dims& shape) {
  const auto values = std::make_shared<std::vector<Value>>(spec::element_count(shape));
  return {
      .shape = shape, .strides = spec::row_major_strides(shape), .values = values->data(), .owner = values};
}

Array Array::of_tensor(const spec::Tensor& tensor, void* buffer) {
  return {tensor.shape, tensor.strides, tensor.offset, tensor.dtype, static_cast<std::byte*>(buffer)};
}

Value Array::at(std::int64_t place) const {
  return values ? values[place] : value_of(read_element(dtype, element(place)));
}

Array Array::viewed(const std::vector<Affine>& index, const Dims& new_shape) const {
  Array view = *this;
  view.shape = new_shape;
  view.strides.assign(new_shape.size(), 0);
  for (std::size_t d = 0; d < index.size(); ++d) {
    view.offset += index[d].constant * strides[d];
    for (const auto& [dimension, step] : index[d].terms) view.strides[dimension] += step * strides[d];
  }
  return view;
}

std::optional<Array> Array::reshaped(const Dims& new_shape) const {
  Array result = *this;
  result.shape = new_shape;
  result.strides.assign(new_shape.size(), 0);
  // From the innermost on, `left` elements are `stride` apart.
  std::int64_t left = 1;
  std::int64_t stride = 0;
  std::size_t next = shape.size();
  for (std::size_t d = new_shape.size(); d-- > 0;) {
    while (left % new_shape[d] != 0) {
      --next;
      if (shape[next] == 1) continue;
      if (left == 1) stride = strides[next];
      if (strides[next] != stride * left) return std::nullopt;
      left *= shape[next];
    }
    result.strides[d] = stride;
    left /= new_shape[d];
    if (left > 1) stride *= new_shape[d];
  }
  return result;
}

Array Array::dense_copy() const {
  Array copy;
  if (values) {
    copy = of_values(shape);
  } else {
    const auto own = std::make_shared<std::vector<std::byte>>(spec::element_count(shape) * size_of(dtype));
    copy = {.shape = shape,
            .strides = spec::row_major_strides(shape),
            .dtype = dtype,
            .bytes = own->data(),
            .owner = own};
  }
  copy_elements(*this, copy);
  return copy;
}

std::int64_t Array::place_of(std::int64_t position) const {
  std::int64_t place = offset;
  for (std::size_t d = shape.size(); d-- > 0; position /= shape[d]) place += position % shape[d] * strides[d];
  return place;
}

bool Array::overlaps(const Array& other) const {
  constexpr std::less before;
  const auto [start, end] = span_of(*this);
  const auto [other_start, other_end] = span_of(other);
  return before(start, other_end) && before(other_start, end);
}

void copy_elements(const Array& from, const Array& to) {
  const int size = size_of(from.dtype);
  const auto copy = size == 8   ? copy_along<8>
                    : size == 4 ? copy_along<4>
                    : size == 2 ? copy_along<2>
                                : copy_along<1>;
  Strip strip(from.shape);
  strip.sweep(graph::all_axes(from.shape), [&] {
    const Progression sources = strip.places_in(from);
    const Progression targets = strip.places_in(to);
    if (!from.values) return copy(to.bytes, targets, from.bytes, sources, strip.length());
    for (int lane = 0; lane < strip.length(); ++lane) to.values[targets[lane]] = from.values[sources[lane]];
  });
}

}  // namespace hipkiln::reference
