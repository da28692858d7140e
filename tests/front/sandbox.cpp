#include "front/sandbox.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>
#include <cmath>
#include <random>

#include "generator/spec/layout.hpp"
#include "runtime/reference/elements.hpp"

namespace hipkiln::test {

using reference::read_element;
using reference::to_double;

std::string double_quoted(std::string_view text) {
  std::string json(text);
  std::ranges::replace(json, '\'', '"');
  return json;
}

spec::Case case_of(std::string_view text) { return spec::parse_cases(double_quoted(text)).at(0); }

std::string refusal_of(std::string_view text) {
  try {
    spec::graph_of(case_of(text));
  } catch (const SpecError& error) {
    return error.what();
  }
  return "accepted";
}

Numbers random_numbers(std::size_t count, unsigned seed, double low, double high) {
  std::mt19937 bits(seed);
  Numbers numbers(count);
  for (double& number : numbers) number = low + (high - low) * std::ldexp(static_cast<double>(bits()), -32);
  return numbers;
}

Sandbox::Sandbox(spec::Case test_case) : case_(std::move(test_case)), graph_(spec::graph_of(case_)) {
  for (const spec::Tensor& tensor : graph_.tensors) {
    std::int64_t last = tensor.offset;
    for (std::size_t d = 0; d < tensor.shape.size(); ++d) {
      last += std::max<std::int64_t>(0, tensor.strides[d] * (tensor.shape[d] - 1));
    }
    buffers_[tensor.name].resize((last + 1) * size_of(tensor.dtype));
    const auto& data = case_.test_data[tensor.name].data;
    for (std::int64_t i = 0; data && i < spec::element_count(tensor.shape); ++i) {
      reference::write_element(tensor.dtype, element(tensor.name, i), (*data)[i]);
    }
  }
}

std::size_t Sandbox::id_of(const std::string& name) const {
  if (!has(name)) throw std::out_of_range("no tensor " + name);
  return std::ranges::find(graph_.tensors, name, &spec::Tensor::name) - graph_.tensors.begin();
}

std::size_t Sandbox::size(const std::string& name) const { return spec::element_count(tensor(name).shape); }

std::byte* Sandbox::element(const std::string& name, std::size_t position) {
  const spec::Tensor& layout = tensor(name);
  std::int64_t offset = layout.offset;
  for (std::size_t d = layout.shape.size(); d-- > 0; position /= layout.shape[d]) {
    offset += static_cast<std::int64_t>(position % layout.shape[d]) * layout.strides[d];
  }
  return &buffers_[name].at(offset * size_of(layout.dtype));
}

Numbers Sandbox::get(const std::string& name) {
  Numbers values(size(name));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = to_double(read_element(tensor(name).dtype, element(name, i)));
  }
  return values;
}

Sandbox& Sandbox::set(const std::string& name, const Numbers& values) {
  if (values.size() != size(name)) throw std::length_error("wrong count of values for " + name);
  for (std::size_t i = 0; i < values.size(); ++i) {
    reference::write_element(tensor(name).dtype, element(name, i), values[i]);
  }
  return *this;
}

Sandbox& Sandbox::run() {
  std::vector<void*> buffers;
  buffers.reserve(graph_.tensors.size());
  for (const spec::Tensor& tensor : graph_.tensors) buffers.push_back(buffers_[tensor.name].data());
  bounds_ = reference::run_with_bounds(graph_, buffers);
  return *this;
}

double Sandbox::bound(const std::string& name, std::size_t position) const {
  const Numbers& bounds = bounds_.at(id_of(name));
  return bounds.empty() ? 0 : bounds.at(position);
}

bool Sandbox::accepts(const std::string& name, std::size_t position, double value) {
  const DType dtype = tensor(name).dtype;
  return reference::agrees(dtype, reference::convert(dtype, value),
                           read_element(dtype, element(name, position)), bound(name, position));
}

}  // namespace hipkiln::test
