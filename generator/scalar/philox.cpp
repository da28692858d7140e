#include "generator/scalar/philox.hpp"

namespace hipkiln::scalar {
namespace {

std::uint32_t low(std::uint64_t both) { return static_cast<std::uint32_t>(both); }
std::uint32_t high(std::uint64_t both) { return static_cast<std::uint32_t>(both >> 32); }

}  // namespace

PhiloxWords philox(PhiloxWords counter, std::array<std::uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * counter[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * counter[2];
    counter = {high(second) ^ counter[1] ^ key[0], low(second), high(first) ^ counter[3] ^ key[1],
               low(first)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return counter;
}

std::int64_t philox_word(std::int64_t element, std::int64_t stream, std::int64_t seed) {
  const auto number = static_cast<std::uint64_t>(element);
  return philox({low(number / 4), high(number / 4), low(stream), high(stream)},
                {low(seed), high(seed)})[number % 4];
}

}  // namespace hipkiln::scalar
