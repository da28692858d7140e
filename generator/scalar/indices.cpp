#include "generator/scalar/indices.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

namespace hipkiln::scalar {

void refuse_index(std::int64_t index, std::int64_t length) {
  throw IndexError(fmt::format("index {} is out of range for an axis of length {}", index, length));
}

}  // namespace hipkiln::scalar
