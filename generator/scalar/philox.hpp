// Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
#pragma once

#include <array>
#include <cstdint>

namespace hipkiln::scalar {

using PhiloxWords = std::array<std::uint32_t, 4>;

PhiloxWords philox(PhiloxWords counter, std::array<std::uint32_t, 2> key);

// Word `element` mod 4, for the counter (`element` div 4, `stream`) and the key `seed`, low halves first.
std::int64_t philox_word(std::int64_t element, std::int64_t stream, std::int64_t seed);

}  // namespace hipkiln::scalar
