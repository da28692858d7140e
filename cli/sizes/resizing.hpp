// The same program at other sizes. A spec names none, so they are found by trying which of its numbers may
// change together.
#pragma once

#include <hipkiln/spec.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace hipkiln::cli {

// The extents that stand for one size, in the tensors' shapes and in a program's text.
struct Size {
  std::int64_t value = 1;
  std::optional<int> axis = {};  // If only those on this axis. A negative one counts from the end.
  // Other extents that must change with it: in proportion, or by as much.
  std::vector<std::int64_t> scaled = {};
  std::vector<std::int64_t> shifted = {};
};

// Several may cover one extent, as where a batch size and a number of heads are equal.
std::vector<Size> sizes_of(const Spec& spec);

// With values[i] for sizes[i], and strides that follow. Nothing if that is no valid spec, or a huge one.
std::optional<Spec> resized(const Spec& spec, std::span<const Size> sizes,
                            std::span<const std::int64_t> values);

// The same for specs that differ only in extents above 1, and in launch arguments.
std::string without_sizes(const Spec& spec);

}  // namespace hipkiln::cli
