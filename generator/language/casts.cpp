// Conversions that a program asks for by name.
#include "generator/language/forms.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::language {
namespace {

Shaped cast(const Values& values, const Arguments& arguments) {
  const auto& [x, shape] = arguments.value("x");
  const DType dtype = parse_dtype(arguments.string("dtype"));
  if (x.bits) return {values.element(x.bits->to(dtype)), shape};
  const bool is_written_float = x.is_float() && (x.number || x.scalar);
  Value value = is_written_float || (x.may_have_wrapped && is_floating(dtype)) ? values.as_f64(x)
                : x.is_float()                                                 ? x.real.value_or(x.value)
                                                                               : x.value;
  // Adding -0 rounds a product that the compiler would otherwise fuse into its user.
  if (value.type == dtype && is_floating(dtype)) value = value + value.builder->argument(dtype, {"-0", -0.0});
  return {values.element(value.to(dtype)), shape};
}

Shaped bitcast(const Values& values, const Arguments& arguments) {
  const auto& [x, shape] = arguments.value("x");
  const DType dtype = parse_dtype(arguments.string("dtype"));
  if (!x.bits)
    spec::refuse("'bitcast' takes a tensor or a cast, since a computed value has no width: cast it first");
  if (size_of(x.bits->type) != size_of(dtype) || x.bits->type == DType::boolean || dtype == DType::boolean)
    spec::refuse("'bitcast' needs two dtypes of one width, and no bool, not {} and {}", name_of(x.bits->type),
                 name_of(dtype));
  return {values.element(x.bits->builder->convert(*x.bits, dtype, Function::bitcast)), shape};
}

}  // namespace

std::vector<Form> cast_forms() {
  return {{"cast", {"x", "dtype"}, 2, cast}, {"bitcast", {"x", "dtype"}, 2, bitcast}};
}

}  // namespace hipkiln::language
