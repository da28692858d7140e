#include "cli/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>
#include <string_view>

#include "runtime/reference/elements.hpp"

namespace hipkiln::cli {
namespace {

using enum DType;

constexpr std::string_view magic = "\x93NUMPY";
constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr int long_double_bytes = sizeof(long double);

char kind_of(DType dtype) {
  switch (dtypes::row_of(dtype).kind) {
    case dtypes::Kind::real: return 'f';
    case dtypes::Kind::signed_integer: return 'i';
    case dtypes::Kind::unsigned_integer: return 'u';
    case dtypes::Kind::boolean: return 'b';
  }
  throw InternalError("a kind of dtype has no letter");
}

std::optional<DType> dtype_of(char kind, int bytes) {
  for (const dtypes::Row& row : dtypes::table) {
    const bool is_in_numpy = saved_dtype(row.dtype) == row.dtype;
    if (is_in_numpy && kind_of(row.dtype) == kind && row.bytes == bytes) return row.dtype;
  }
  return std::nullopt;
}

bool is_real_type(char kind, int bytes) {
  return dtype_of(kind, bytes) || (kind == 'u' && bytes == 8) || (kind == 'f' && bytes == long_double_bytes);
}

// Reads the Python literal that a header holds.
class Header {
 public:
  explicit Header(std::string_view text) : rest_(text) {}

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(token);
  }

  std::string_view string() {
    const char quote = take("\"") ? '"' : (expect("'"), '\'');
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect({&quote, 1});
    return text;
  }

  Dims tuple() {
    Dims values;
    for (expect("("); !take(")"); take(",")) {
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), values.emplace_back());
      if (error != std::errc() || values.back() < 0) refuse("an extent");
      rest_ = {end, rest_.end()};
      take("L");  // Python 2 wrote long integers so.
    }
    return values;
  }

  [[noreturn]] void refuse(std::string_view wanted) const {
    throw SpecError(
        fmt::format("the .npy header is malformed: expected {} at {:?}", wanted, rest_.substr(0, 24)));
  }

 private:
  std::string_view rest_;
};

void set_type(NpyArray& array, std::string_view description) {
  std::string_view rest = description;
  if (rest.find_first_of("<>|=") == 0) {
    array.swapped = (rest[0] == '<' || rest[0] == '>') && rest[0] != native_order;
    rest.remove_prefix(1);
  }
  if (!rest.empty()) {
    array.kind = rest[0];
    const auto [end, error] = std::from_chars(rest.begin() + 1, rest.end(), array.item_bytes);
    const bool is_complex =
        array.kind == 'c' && array.item_bytes % 2 == 0 && is_real_type('f', array.item_bytes / 2);
    if (error == std::errc() && end == rest.end() &&
        (is_complex || is_real_type(array.kind, array.item_bytes)))
      return;
  }
  throw SpecError(fmt::format("the .npy type {:?} is not a number type", description));
}

// Gives the number of bytes that the elements need.
std::int64_t read_header(NpyArray& array, Header header) {
  std::optional<bool> fortran_order;
  std::optional<Dims> shape;
  bool has_type = false;
  for (header.expect("{"); !header.take("}"); header.take(",")) {
    const std::string_view key = header.string();
    header.expect(":");
    if (key == "descr") {
      if (header.take("[")) throw SpecError("the .npy file holds records, not numbers");
      set_type(array, header.string());
      has_type = true;
    } else if (key == "fortran_order") {
      fortran_order = header.take("True");
      if (!*fortran_order) header.expect("False");
    } else if (key == "shape") {
      shape = header.tuple();
    } else {
      throw SpecError(fmt::format("the .npy header has the unknown key {:?}", key));
    }
  }
  if (!has_type || !fortran_order || !shape) header.refuse("descr, fortran_order and shape");

  array.shape = *shape;
  array.strides.resize(shape->size());
  if (std::ranges::count(*shape, 0) > 0) return 0;
  std::int64_t bytes = array.item_bytes;
  for (std::size_t step = 0; step < shape->size(); ++step) {
    const std::size_t axis = *fortran_order ? step : shape->size() - 1 - step;
    array.strides[axis] = bytes / array.item_bytes;
    if (__builtin_mul_overflow(bytes, array.shape[axis], &bytes))
      throw SpecError("the .npy shape is too large");
  }
  return bytes;
}

template <typename Value>
Value load(const std::byte* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

void read_real(char kind, int bytes, bool swapped, const std::byte* source, DType dtype, std::byte* element) {
  std::array<std::byte, long_double_bytes> item{};
  std::copy_n(source, bytes, item.begin());
  if (swapped) std::reverse(item.begin(), item.begin() + bytes);

  const std::optional<DType> stored = dtype_of(kind, bytes);
  if (stored == dtype) {
    std::copy_n(item.begin(), bytes, element);  // A NaN keeps its payload.
  } else if (stored) {
    reference::write_element(dtype, element, reference::read_element(*stored, item.data()));
  } else if (kind == 'f') {
    reference::write_element(dtype, element, static_cast<double>(load<long double>(item.data())));
  } else if (const auto value = load<std::int64_t>(item.data()); value < 0 && is_floating(dtype)) {
    reference::write_element(dtype, element, static_cast<double>(static_cast<std::uint64_t>(value)));
  } else {
    reference::write_element(dtype, element, value);
  }
}

}  // namespace

void NpyArray::read(std::int64_t offset, DType dtype, std::byte* element) const {
  const std::byte* source = data.data() + offset * item_bytes;
  if (kind != 'c') return read_real(kind, item_bytes, swapped, source, dtype, element);
  std::array<std::byte, sizeof(double)> imaginary{};
  read_real('f', item_bytes / 2, swapped, source + item_bytes / 2, f64, imaginary.data());
  if (load<double>(imaginary.data()) != 0)
    throw SpecError("the .npy file holds a number with an imaginary part");
  read_real('f', item_bytes / 2, swapped, source, dtype, element);
}

NpyArray parse_npy_header(std::span<const std::byte> start) {
  std::string_view rest(reinterpret_cast<const char*>(start.data()), start.size());
  const auto take = [&](std::size_t count) {
    if (count > rest.size()) throw SpecError("the .npy file ends inside its header");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  };
  if (rest.starts_with("PK")) throw SpecError("this is a .npz archive: save the array with numpy.save");
  if (!rest.starts_with(magic)) throw SpecError("not a .npy file: it lacks NumPy's signature");
  const int version = static_cast<unsigned char>(take(magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3) throw SpecError(fmt::format(".npy version {} is not supported", version));

  std::size_t length = 0;
  for (int shift = 0; const char digit : take(version == 1 ? 2 : 4)) {
    length |= std::size_t{static_cast<unsigned char>(digit)} << (8 * shift++);
  }
  if (length > max_npy_header_bytes) {
    throw SpecError(
        fmt::format("the .npy header has {} bytes, and the limit is {}", length, max_npy_header_bytes));
  }
  NpyArray array;
  array.data_bytes = read_header(array, Header(take(length)));
  array.data = start.last(rest.size());
  return array;
}

NpyArray parse_npy(std::span<const std::byte> file) {
  NpyArray array = parse_npy_header(file);
  if (array.data_bytes != std::ssize(array.data)) {
    throw SpecError(fmt::format("the .npy file has {} bytes of data, but its shape [{}] needs {}",
                                array.data.size(), fmt::join(array.shape, ", "), array.data_bytes));
  }
  return array;
}

std::string npy_header(DType dtype, const Dims& shape) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t preamble = magic.size() + 4;
  std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 size_of(dtype) == 1 ? '|' : native_order, kind_of(dtype), size_of(dtype),
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  text.append(alignment - 1 - (preamble + text.size()) % alignment, ' ') += '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size()) +
         static_cast<char>(text.size() >> 8) + text;
}

}  // namespace hipkiln::cli
