// Random numbers, each a function of a seed, a stream and its element's place.
#include <numbers>

#include "generator/graph/views.hpp"
#include "generator/language/forms.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::language {
namespace {

constexpr int kept_bits = 24;  // All that f32 holds.
constexpr double unit = 1.0 / (1 << kept_bits);

Value integer_in(const Values& values, const Arguments& arguments, std::string_view name) {
  if (!arguments.has(name)) return values.builder().constant(DType::i64, std::int64_t{0});
  const auto& [x, shape] = arguments.value(name);
  if (x.is_float())
    spec::refuse("'{}' takes an integer from -2^63 to 2^63 - 1, not a float or a larger one", name);
  if (spec::element_count(shape) != 1)
    spec::refuse("'{}' takes one integer, not shape {}", name, spec::show(shape));
  return reshape(x.value, {}).to(DType::i64);
}

Shaped uniform(const Values& values, const Arguments& arguments) {
  graph::Builder& builder = values.builder();
  const Dims shape = arguments.integers("shape");
  spec::check_shape("the result", shape);
  const Value element = reshape(builder.iota(DType::i64, spec::element_count(shape)), shape);
  const Value word = element.apply(Function::philox, {element, integer_in(values, arguments, "stream"),
                                                      integer_in(values, arguments, "seed")});
  const Value count =
      call(Function::shift_right, word, word.constant(32 - kept_bits)).to(DType::i32).to(builder.real());
  return {{.value = count * count.constant(unit), .reads_tensor = true}, shape};
}

// The quantile of the middle of each uniform value's step. All before `erfinv` is exact.
Shaped normal(const Values& values, const Arguments& arguments) {
  Shaped result = uniform(values, arguments);
  Value& x = result.typed.value;
  x = call(Function::erfinv, x * x.constant(2) - x.constant(1 - unit)) * x.constant(std::numbers::sqrt2);
  return result;
}

}  // namespace

std::vector<Form> random_forms() {
  const std::vector<std::string_view> parameters{"shape", "seed", "stream"};
  return {{"uniform", parameters, 2, uniform}, {"normal", parameters, 2, normal}};
}

}  // namespace hipkiln::language
