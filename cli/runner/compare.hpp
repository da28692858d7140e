// The checks on one output. Each gives what is wrong, or nothing.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "cli/data/host_tensor.hpp"
#include "generator/spec/spec_file.hpp"

namespace hipkiln::cli {

using Fault = std::optional<std::string>;

// Every floating-point type reads these bytes as a NaN that no arithmetic makes. They fill the workspace,
// floating-point outputs, and what lies round and between input elements.
inline constexpr std::byte poison_byte{0xff};
// Round and between output elements. It differs, so that copying past the end of both tensors shows.
inline constexpr std::byte guard_byte{0xa5};

// Against the spec's `expect`. Where `poisoned`, an element that still holds the poison is wrong even as a
// NaN.
Fault compare_expected(const HostTensor& got, const spec::TestData& data, bool poisoned);

// Against the interpreter's output and error bounds. With no bounds, `same_bits` asks for more than equal
// values.
Fault compare_reference(const HostTensor& got, const HostTensor& want, std::span<const double> bounds,
                        bool same_bits);

// Overwrites the elements.
Fault check_guards(HostTensor& got);

// The place of the first byte that is not `byte`, or the size.
std::size_t first_other_byte(std::span<const std::byte> bytes, std::byte byte);

// The gap between 1 and the next value of a floating-point dtype.
double epsilon_of(DType dtype);

// "y[2, 0, 5]".
std::string element_name(const spec::Tensor& tensor, std::int64_t position);

}  // namespace hipkiln::cli
