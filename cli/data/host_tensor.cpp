#include "cli/data/host_tensor.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "runtime/reference/elements.hpp"

namespace hipkiln::cli {

std::int64_t buffer_bytes(const spec::Tensor& tensor) {
  if (element_count(tensor.shape) == 0) return 0;
  std::int64_t last = tensor.offset;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    last += (tensor.shape[axis] - 1) * std::max<std::int64_t>(tensor.strides[axis], 0);
  }
  return (last + 1) * size_of(tensor.dtype);
}

void for_each_run(const Dims& shape, const Dims& strides, std::int64_t offset,
                  const std::function<void(const Run&)>& visit) {
  const std::int64_t total = element_count(shape);
  if (total == 0) return;
  Run run{.offset = offset};
  std::size_t outer = shape.size();
  for (; outer > 0; --outer) {
    if (shape[outer - 1] == 1) continue;
    if (run.count == 1) run.stride = strides[outer - 1];
    if (strides[outer - 1] != run.count * run.stride) break;
    run.count *= shape[outer - 1];
  }
  Dims index(outer, 0);
  for (; run.first < total; run.first += run.count) {
    visit(run);
    for (std::size_t axis = outer; axis-- > 0;) {
      if (++index[axis] < shape[axis]) {
        run.offset += strides[axis];
        break;
      }
      index[axis] = 0;
      run.offset -= (shape[axis] - 1) * strides[axis];
    }
  }
}

HostTensor::HostTensor(const spec::Tensor& tensor)
    : tensor_(&tensor),
      size_(static_cast<std::size_t>(buffer_bytes(tensor)) + 2 * guard_bytes),
      memory_(new(std::nothrow) std::byte[size_]) {
  if (!memory_) {
    throw DeviceError(fmt::format("the host has no room for the {} bytes of tensor {}", size_, tensor.name));
  }
}

void HostTensor::fill_bytes(std::byte byte) { std::memset(memory_.get(), static_cast<int>(byte), size_); }

void HostTensor::fill_elements(scalar::Number value) {
  std::array<std::byte, sizeof(double)> element{};
  reference::write_element(tensor_->dtype, element.data(), value);
  repeat(element.data());
}

void HostTensor::fill_element_bytes(std::byte byte) {
  std::array<std::byte, sizeof(double)> element{};
  element.fill(byte);
  repeat(element.data());
}

void HostTensor::repeat(const std::byte* element) {
  constexpr std::int64_t cached_elements = 4096;
  const std::int64_t size = size_of(tensor_->dtype);
  for_each_run([&](const Run& run) {
    for (std::int64_t done = 0; done < run.count;) {
      const std::int64_t bulk = run.stride == 1 ? std::min({done, run.count - done, cached_elements}) : 0;
      const std::int64_t count = std::max<std::int64_t>(bulk, 1);
      std::memcpy(at(run.offset + done * run.stride), bulk > 0 ? at(run.offset) : element, count * size);
      done += count;
    }
  });
}

}  // namespace hipkiln::cli
