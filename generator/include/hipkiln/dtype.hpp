#pragma once

#include <hipkiln/export.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace hipkiln {

/// An element type. The numbers are bits; `boolean` is one byte.
enum class DType : std::uint8_t {
  f64,
  f32,
  f16,
  bf16,
  i64,
  i32,
  i16,
  i8,
  u32,
  u16,
  u8,
  boolean,
  f8e4m3,
  f8e5m2,
  f8e4m3fnuz,
  f8e5m2fnuz
};

/// The table of dtypes, which is no part of the API. It is here so that `size_of` is a constant expression.
namespace dtypes {

enum class Kind : std::uint8_t { real, signed_integer, unsigned_integer, boolean };

struct Row {
  DType dtype;
  std::string_view name;
  std::array<std::string_view, 3> other_names;
  Kind kind;
  int bytes;
  int c_number;            // In <hipkiln/hipkiln.h>.
  int dlpack_code;         // A DLDataTypeCode.
  int digits = 0;          // Of a float's significand.
  int least_exponent = 0;  // Of a normal float.
  int saturates_at = 0;    // The largest finite value of a float that never rounds to an infinity.
  bool has_negative_zero = true;
};

inline constexpr Row table[] = {
    {DType::f32, "f32", {"float32", "fp32"}, Kind::real, 4, 2, 2, 24, -126},
    {DType::f64, "f64", {"float64", "fp64", "double"}, Kind::real, 8, 1, 2, 53, -1022},
    {DType::f16, "f16", {"float16", "fp16", "half"}, Kind::real, 2, 3, 2, 11, -14},
    {DType::bf16, "bf16", {"bfloat16"}, Kind::real, 2, 4, 4, 8, -126},
    {DType::f8e4m3, "f8e4m3", {"float8_e4m3fn"}, Kind::real, 1, 13, 10, 4, -6, 448},
    {DType::f8e5m2, "f8e5m2", {"float8_e5m2"}, Kind::real, 1, 14, 12, 3, -14, 57344},
    {DType::f8e4m3fnuz, "f8e4m3fnuz", {"float8_e4m3fnuz"}, Kind::real, 1, 15, 11, 4, -7, 240, false},
    {DType::f8e5m2fnuz, "f8e5m2fnuz", {"float8_e5m2fnuz"}, Kind::real, 1, 16, 13, 3, -15, 57344, false},
    {DType::i64, "i64", {"int64"}, Kind::signed_integer, 8, 5, 0},
    {DType::i32, "i32", {"int32"}, Kind::signed_integer, 4, 6, 0},
    {DType::i16, "i16", {"int16"}, Kind::signed_integer, 2, 7, 0},
    {DType::i8, "i8", {"int8"}, Kind::signed_integer, 1, 8, 0},
    {DType::u32, "u32", {"uint32"}, Kind::unsigned_integer, 4, 9, 1},
    {DType::u16, "u16", {"uint16"}, Kind::unsigned_integer, 2, 10, 1},
    {DType::u8, "u8", {"uint8"}, Kind::unsigned_integer, 1, 11, 1},
    {DType::boolean, "bool", {"boolean"}, Kind::boolean, 1, 12, 6},
};

/// Where each dtype's row is. A number that is no dtype gets the first, and `name_of` refuses it.
inline constexpr auto places = [] {
  std::array<std::uint8_t, 256> by_number{};
  for (std::size_t place = 0; place < std::size(table); ++place)
    by_number[static_cast<std::size_t>(table[place].dtype)] = static_cast<std::uint8_t>(place);
  return by_number;
}();

constexpr const Row& row_of(DType dtype) { return table[places[static_cast<std::size_t>(dtype)]]; }

}  // namespace dtypes

/// The size of an element in bytes.
constexpr int size_of(DType dtype) { return dtypes::row_of(dtype).bytes; }

constexpr bool is_floating(DType dtype) { return dtypes::row_of(dtype).kind == dtypes::Kind::real; }

/// The name that specs use: "f32", "bool".
HIPKILN_API std::string_view name_of(DType dtype);

/// Takes the short and the long names in any letter case. Throws SpecError for another.
HIPKILN_API DType parse_dtype(std::string_view name);

}  // namespace hipkiln
