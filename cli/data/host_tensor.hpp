// A tensor's buffer in host memory, between guard bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "generator/graph/graph.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::cli {

using spec::element_count;

// From the buffer's start to the end of its last element.
std::int64_t buffer_bytes(const spec::Tensor& tensor);

// Elements that follow each other in logical row-major order, and are evenly spaced in memory.
struct Run {
  std::int64_t first = 0;  // The logical position of the first.
  std::int64_t count = 1;
  std::int64_t offset = 0;  // In elements.
  std::int64_t stride = 1;
};

// Visits every element once, in logical order and in runs that are as long as the strides allow.
void for_each_run(const Dims& shape, const Dims& strides, std::int64_t offset,
                  const std::function<void(const Run&)>& visit);

class HostTensor {
 public:
  // On each side. A multiple of the alignment of a device's allocations, so that the buffer keeps it.
  static constexpr std::int64_t guard_bytes = 512;

  // Its bytes are left unset. `tensor` must outlive it.
  explicit HostTensor(const spec::Tensor& tensor);

  [[nodiscard]] const spec::Tensor& tensor() const { return *tensor_; }
  [[nodiscard]] std::span<std::byte> with_guards() const { return {memory_.get(), size_}; }
  [[nodiscard]] std::span<std::byte> buffer() const {
    return with_guards().subspan(guard_bytes, size_ - 2 * guard_bytes);
  }
  [[nodiscard]] std::byte* at(std::int64_t offset) const {
    return memory_.get() + guard_bytes + offset * size_of(tensor_->dtype);
  }

  void for_each_run(const std::function<void(const Run&)>& visit) const {
    cli::for_each_run(tensor_->shape, tensor_->strides, tensor_->offset, visit);
  }

  // `visit(logical position, the element's bytes)`.
  template <typename Visit>
  void for_each_element(const Visit& visit) const {
    for_each_run([&](const Run& run) {
      for (std::int64_t step = 0; step < run.count; ++step) {
        visit(run.first + step, at(run.offset + step * run.stride));
      }
    });
  }

  void fill_bytes(std::byte byte);  // Guards and gaps too.
  void fill_elements(scalar::Number value);
  void fill_element_bytes(std::byte byte);

 private:
  void repeat(const std::byte* element);

  const spec::Tensor* tensor_;
  std::size_t size_;
  std::unique_ptr<std::byte[]> memory_;
};

}  // namespace hipkiln::cli
