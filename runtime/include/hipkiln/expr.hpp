// Fused programs as C++ expressions: `x * rsqrt(mean(x * x, {-1}) + eps)`. docs/fused.md gives the meaning of
// each operator and function, and <hipkiln/program.hpp> runs them.
#pragma once

#include <hipkiln/export.h>
#include <hipkiln/dtype.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace hipkiln::runtime {
struct ExprNode;
}

namespace hipkiln::expr {

/// Where in the caller's source an operation is written, for error messages.
struct Place {
  explicit Place(const char* its_file = __builtin_FILE(), int its_line = __builtin_LINE())
      : file(its_file), line(its_line) {}

  const char* file;
  int line;
};

class Argument;

/// A value of a program, which has no shape or dtype until the program is called. It is immutable, and copies
/// share it: a value that is used twice is computed once.
class HIPKILN_API Expr {
 public:
  /// A number that is compiled in. It stays a bool, an integer or a float, as its type is.
  template <class Number>
    requires std::integral<Number> || std::same_as<Number, float> || std::same_as<Number, double>
  Expr(Number number) : Expr(literal(static_cast<Widened<Number>>(number))) {}

  // With no moves, it is never empty.
  Expr(const Expr&) = default;
  Expr& operator=(const Expr&) = default;
  ~Expr() = default;

  /// `x[3]`, or for several axes `x[{Slice{.start = 1}, none, ellipsis, 3}]`.
  Expr operator[](const Argument& index) const;

 private:
  friend struct runtime::ExprNode;

  template <class Number>
  using Widened = std::conditional_t<
      std::same_as<Number, bool>, bool,
      std::conditional_t<std::floating_point<Number>, double,
                         std::conditional_t<std::signed_integral<Number>, std::int64_t, std::uint64_t>>>;

  explicit Expr(std::shared_ptr<runtime::ExprNode> node) : node_(std::move(node)) {}
  static Expr literal(bool truth);
  static Expr literal(std::int64_t integer);
  static Expr literal(std::uint64_t integer);
  static Expr literal(double real);

  std::shared_ptr<runtime::ExprNode> node_;
};

/// A tensor or a launch scalar, as each call decides. Each is a new one: the name only labels it in messages.
HIPKILN_API Expr parameter(std::string_view name = {});

/// An Expr or a number, where it is an operand.
struct Term {
  template <std::convertible_to<Expr> Value>
  Term(const Value& its_value, Place its_place = Place()) : value(its_value), place(its_place) {}

  Expr value;
  Place place;
};

/// `start:stop:step`.
struct Slice {
  std::optional<Expr> start = {}, stop = {}, step = {};
};

/// In a subscript, `none` is a new axis. Elsewhere it leaves an argument out, so for axes it means all.
enum class Marker : std::uint8_t { none, ellipsis };
inline constexpr Marker none = Marker::none;
inline constexpr Marker ellipsis = Marker::ellipsis;

/// A value, a word, or a list of arguments in braces or in any range: `{size(x, 0), -1}`.
class HIPKILN_API Argument {
 public:
  template <std::convertible_to<Expr> Value>
  Argument(const Value& value, Place place = Place())
      : pattern_("$"), values_(1, Expr(value)), place_(place) {}
  Argument(const Slice& slice, Place place = Place());
  Argument(Marker marker, Place place = Place());
  template <std::convertible_to<std::string_view> Word>
  Argument(const Word& word, Place place = Place()) : pattern_(quoted(word)), place_(place) {}

  Argument(std::initializer_list<Argument> entries, Place place = Place()) : pattern_("[]"), place_(place) {
    for (const Argument& entry : entries) append(entry);
  }
  template <std::ranges::input_range Entries>
    requires(!std::convertible_to<Entries, std::string_view>)
  Argument(const Entries& entries, Place place = Place()) : pattern_("[]"), place_(place) {
    for (const auto& entry : entries) append(entry);
  }

  [[nodiscard]] Place place() const { return place_; }

 private:
  friend struct runtime::ExprNode;

  static std::string quoted(std::string_view word);
  void append(const Argument& entry);

  std::string pattern_;
  std::vector<Expr> values_;
  Place place_;
};

/// Any function of the language, by its name: `call("roll", {x, 2}, {{"axis", 0}})`.
HIPKILN_API Expr call(std::string_view function, std::initializer_list<Argument> arguments,
                      std::initializer_list<std::pair<std::string_view, Argument>> keywords = {},
                      Place place = Place());

// Operators. `/` gives a float, and `%` has the divisor's sign. Bools combine with `& | ^ ~`.

HIPKILN_API Expr operator-(const Term& a);
HIPKILN_API Expr operator~(const Term& a);
inline Expr operator+(const Term& a) { return a.value; }
HIPKILN_API Expr operator<(const Term& a, const Term& b);
HIPKILN_API Expr operator<=(const Term& a, const Term& b);
HIPKILN_API Expr operator>(const Term& a, const Term& b);
HIPKILN_API Expr operator>=(const Term& a, const Term& b);
HIPKILN_API Expr operator==(const Term& a, const Term& b);
HIPKILN_API Expr operator!=(const Term& a, const Term& b);
/// The language's `//`.
HIPKILN_API Expr floor_divide(const Term& a, const Term& b);

// `a += b` makes `a` another value, and writes no tensor: see `update`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define HIPKILN_DECLARE(sign)                                   \
  HIPKILN_API Expr operator sign(const Term& a, const Term& b); \
  inline Expr& operator sign##=(Expr & a, const Term & b) { return a = Term(a, b.place) sign b; }
// NOLINTEND(bugprone-macro-parentheses)
// clang-format off
HIPKILN_DECLARE(+) HIPKILN_DECLARE(-) HIPKILN_DECLARE(*) HIPKILN_DECLARE(/) HIPKILN_DECLARE(%)
HIPKILN_DECLARE(&) HIPKILN_DECLARE(|) HIPKILN_DECLARE(^) HIPKILN_DECLARE(<<) HIPKILN_DECLARE(>>)
#undef HIPKILN_DECLARE

// The functions that differ only in their names. A new one needs nothing but its entry here.
#define HIPKILN_UNARY_FUNCTIONS(F)                                                                        \
  F(abs) F(sign) F(sqrt) F(rsqrt) F(exp) F(exp2) F(expm1) F(log) F(log2) F(log10) F(log1p)                \
  F(sin) F(cos) F(tan) F(asin) F(acos) F(atan) F(sinh) F(cosh) F(tanh) F(asinh) F(acosh) F(atanh)         \
  F(erf) F(erfc) F(erfinv) F(lgamma) F(floor) F(ceil) F(round) F(trunc) F(isnan) F(isinf) F(isfinite)     \
  F(relu) F(sigmoid) F(silu) F(softplus) F(gelu) F(gelu_tanh)
#define HIPKILN_BINARY_FUNCTIONS(F) F(pow) F(atan2) F(copysign) F(fmod) F(minimum) F(maximum)
#define HIPKILN_TERNARY_FUNCTIONS(F) F(where) F(clip)
#define HIPKILN_REDUCTIONS(F)                                                                             \
  F(sum) F(mean) F(prod) F(min) F(max) F(l1) F(l2) F(logsumexp) F(argmin) F(argmax) F(any) F(all)
// clang-format on

#define HIPKILN_DEFINE(name) \
  inline Expr(name)(const Term& x) { return call(#name, {x.value}, {}, x.place); }
        HIPKILN_UNARY_FUNCTIONS(HIPKILN_DEFINE)
#undef HIPKILN_DEFINE

#define HIPKILN_DEFINE(name) \
  inline Expr(name)(const Term& a, const Term& b) { return call(#name, {a.value, b.value}, {}, a.place); }
            HIPKILN_BINARY_FUNCTIONS(HIPKILN_DEFINE)
#undef HIPKILN_DEFINE

#define HIPKILN_DEFINE(name)                                       \
  inline Expr(name)(const Term& a, const Term& b, const Term& c) { \
    return call(#name, {a.value, b.value, c.value}, {}, a.place);  \
  }
                HIPKILN_TERNARY_FUNCTIONS(HIPKILN_DEFINE)
#undef HIPKILN_DEFINE

#define HIPKILN_DEFINE(name)                                                            \
  inline Expr(name)(const Term& x, const Argument& axes = none, bool keepdims = true) { \
    if (keepdims) return call(#name, {x.value}, {{"axes", axes}}, x.place);             \
    return call(#name, {x.value}, {{"axes", axes}, {"keepdims", false}}, x.place);      \
  }
                    HIPKILN_REDUCTIONS(HIPKILN_DEFINE)
#undef HIPKILN_DEFINE

                        inline Expr
    var(const Term& x, const Argument& axes = none, bool keepdims = true, double correction = 0) {
  return call("var", {x.value}, {{"axes", axes}, {"keepdims", keepdims}, {"correction", correction}},
              x.place);
}
inline Expr softmax(const Term& x, std::int64_t axis = -1) {
  return call("softmax", {x.value, axis}, {}, x.place);
}
inline Expr log_softmax(const Term& x, std::int64_t axis = -1) {
  return call("log_softmax", {x.value, axis}, {}, x.place);
}

inline Expr cast(const Term& x, DType dtype) { return call("cast", {x.value, name_of(dtype)}, {}, x.place); }
inline Expr bitcast(const Term& x, DType dtype) {
  return call("bitcast", {x.value, name_of(dtype)}, {}, x.place);
}

// Views. An extent may be computed from numbers and `size`.

inline Expr size(const Term& x, const Argument& axis = none) {
  return call("size", {x.value, axis}, {}, x.place);
}
inline Expr arange(const Term& count) { return call("arange", {count.value}, {}, count.place); }
inline Expr reshape(const Term& x, const Argument& shape) {
  return call("reshape", {x.value, shape}, {}, x.place);
}
inline Expr permute(const Term& x, const Argument& axes) {
  return call("permute", {x.value, axes}, {}, x.place);
}
inline Expr flip(const Term& x, const Argument& axes = none) {
  return call("flip", {x.value, axes}, {}, x.place);
}
inline Expr broadcast(const Term& x, const Argument& shape) {
  return call("broadcast", {x.value, shape}, {}, x.place);
}
inline Expr roll(const Term& x, const Argument& shift, const Argument& axis = none) {
  return call("roll", {x.value, shift, axis}, {}, x.place);
}
inline Expr concat(const Argument& values, std::int64_t axis = 0) {
  return call("concat", {values, axis}, {}, values.place());
}

enum class PadMode : std::uint8_t { constant, edge, reflect, wrap };
struct PadOptions {
  PadMode mode = PadMode::constant;
  Argument value = none;
};
/// `widths` has a pair {before, after} for each of the last axes.
HIPKILN_API Expr pad(const Term& x, const Argument& widths, const PadOptions& options = {});

struct WindowOptions {
  Argument axes = none, strides = none, dilations = none;
};
HIPKILN_API Expr windows(const Term& x, const Argument& sizes, const WindowOptions& options = {});

// Indices from data. One that is out of range is an IndexError, unless there is a `fill` or it is dropped.

inline Expr take(const Term& x, const Term& i, std::int64_t axis = 0, const Argument& fill = none) {
  return call("take", {x.value, i.value, axis}, {{"fill", fill}}, x.place);
}
inline Expr take_along(const Term& x, const Term& i, std::int64_t axis = -1, const Argument& fill = none) {
  return call("take_along", {x.value, i.value, axis}, {{"fill", fill}}, x.place);
}

enum class PutFn : std::uint8_t { set, add, max, min };
struct PutOptions {
  std::optional<std::int64_t> axis = {};  ///< If unset, 0 for `put` and -1 for `put_along`.
  PutFn fn = PutFn::set;
  bool drop = false;
};
HIPKILN_API Expr put(const Term& x, const Term& i, const Term& v, const PutOptions& options = {});
HIPKILN_API Expr put_along(const Term& x, const Term& i, const Term& v, const PutOptions& options = {});

// Scans and order.

inline Expr cumsum(const Term& x, std::int64_t axis = -1) {
  return call("cumsum", {x.value, axis}, {}, x.place);
}
inline Expr cumprod(const Term& x, std::int64_t axis = -1) {
  return call("cumprod", {x.value, axis}, {}, x.place);
}
inline Expr cummax(const Term& x, std::int64_t axis = -1) {
  return call("cummax", {x.value, axis}, {}, x.place);
}
inline Expr cummin(const Term& x, std::int64_t axis = -1) {
  return call("cummin", {x.value, axis}, {}, x.place);
}
inline Expr logcumsumexp(const Term& x, std::int64_t axis = -1) {
  return call("logcumsumexp", {x.value, axis}, {}, x.place);
}
inline Expr sort(const Term& x, std::int64_t axis = -1, bool descending = false) {
  return call("sort", {x.value, axis, descending}, {}, x.place);
}
inline Expr argsort(const Term& x, std::int64_t axis = -1, bool descending = false) {
  return call("argsort", {x.value, axis, descending}, {}, x.place);
}
inline Expr topk(const Term& x, const Term& k, std::int64_t axis = -1) {
  return call("topk", {x.value, k.value, axis}, {}, x.place);
}
inline Expr argtopk(const Term& x, const Term& k, std::int64_t axis = -1) {
  return call("argtopk", {x.value, k.value, axis}, {}, x.place);
}

// Gradients.

/// The gradient of `sum(y * dy)` with respect to x, a float value that y was computed from.
inline Expr grad(const Term& y, const Term& x, const Term& dy = 1) {
  return call("grad", {y.value, x.value, dy.value}, {}, y.place);
}
inline Expr detach(const Term& x) { return call("detach", {x.value}, {}, x.place); }

// Random numbers. `seed` and `stream` are integers: numbers, scalars, or tensors of one element.

inline Expr uniform(const Argument& shape, const Term& seed, const Term& stream = 0) {
  return call("uniform", {shape, seed.value, stream.value}, {}, seed.place);
}
inline Expr normal(const Argument& shape, const Term& seed, const Term& stream = 0) {
  return call("normal", {shape, seed.value, stream.value}, {}, seed.place);
}

}  // namespace hipkiln::expr
