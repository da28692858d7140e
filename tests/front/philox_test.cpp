// The generator behind `uniform` and `normal`.
#include "generator/scalar/philox.hpp"

#include <doctest/doctest.h>

namespace hipkiln::test {
namespace {

using scalar::philox;
using scalar::PhiloxWords;

// The three vectors for "philox4x32 10" in kat_vectors of Random123, by D. E. Shaw Research.
TEST_CASE("Philox gives the published answers") {
  constexpr std::uint32_t ones = 0xffffffff;
  CHECK(philox({0, 0, 0, 0}, {0, 0}) == PhiloxWords{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(philox({ones, ones, ones, ones}, {ones, ones}) ==
        PhiloxWords{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}) ==
        PhiloxWords{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("an element's word comes from the low and then the high halves of its block, stream and seed") {
  const PhiloxWords words =
      philox({0x89abcdef, 0x01234567, 0xfffffffd, 0xffffffff}, {0xa4093822, 0x299f31d0});
  for (int word = 0; word < 4; ++word)
    CHECK(scalar::philox_word(4 * 0x0123456789abcdef + word, -3, 0x299f31d0a4093822) == words[word]);
}

}  // namespace
}  // namespace hipkiln::test
