#pragma once

#include <hipkiln/export.h>
#include <hipkiln/dtype.hpp>
#include <hipkiln/ordered_map.hpp>
#include <hipkiln/scalar.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace hipkiln {

using Dims = std::vector<std::int64_t>;

inline constexpr int max_rank = 16;  ///< Of a fused program's tensors. The other ops take 8.

/// The widest access that a kernel makes, in bytes. More alignment than this gains nothing.
inline constexpr int full_alignment = 16;

/// One tensor of a spec. What an output leaves unset is inferred.
struct TensorSpec {
  std::optional<DType> dtype = {};
  std::optional<Dims> shape = {};
  std::optional<Dims> strides = {};  ///< In elements.
  std::int64_t offset = 0;           ///< In elements, from the buffer's start to element 0.
  double alpha = 1;                  ///< Outputs: out = alpha * result + beta * out.
  double beta = 0;
  int alignment = full_alignment;  ///< In bytes, of the buffer's start. A launch checks it.

  bool operator==(const TensorSpec&) const = default;
};

/// What a spec's kernels are made for.
enum class Specialize : std::uint8_t {
  layout,   ///< Sizes and strides are launch arguments.
  exact,    ///< They are compiled in.
  list,     ///< The kernels that the spec has as an entry of a ListPlan.
  general,  ///< Those for any size, which stand in where a machine can't compile the spec's own.
  dynamic,  ///< As `layout`, but small work gets general kernels, so that new sizes compile less often.
};

/// The named launch arguments of a fused program.
using Scalars = std::map<std::string, Scalar>;

using Attribute = std::variant<bool, std::int64_t, double, std::string, Dims, Scalars>;

/// An op on particular tensors: what a spec file holds, less its test data.
struct Spec {
  std::string op = {};
  std::map<std::string, Attribute> attributes = {};
  /// `std::nullopt` drops a default output. A fused program's plan keeps this order.
  OrderedMap<std::optional<TensorSpec>> tensors = {};
  Specialize specialize = Specialize::layout;
  std::string name = {};
  /// A row's results have the same bits whatever rows are beside it.
  bool batch_invariant = false;

  bool operator==(const Spec&) const = default;
};

/// Reads one spec from JSON text. Throws SpecError.
HIPKILN_API Spec parse_spec(std::string_view json);

/// One line of JSON that `parse_spec` reads back as `spec`.
HIPKILN_API std::string to_json(const Spec& spec);

}  // namespace hipkiln
