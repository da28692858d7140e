// The parser of fused programs, and the graph and the loop programs of what it reads.
#include <hipkiln/error.hpp>

#include "generator/language/parser.hpp"
#include "generator/lower/lower.hpp"
#include "generator/ops/graph_of.hpp"
#include "target.hpp"

namespace hipkiln::fuzz {
namespace {

void check_order(const language::Syntax& syntax) {
  for (int index = 0; const language::Term& term : syntax.terms) {
    for (const int operand : term.operands) require(operand >= 0 && operand < index);
    ++index;
  }
}

// Has the tensors x, w and b and the scalar k, as far as the program names them.
Spec spec_for(std::string_view program, const language::Syntax& syntax) {
  const std::map<std::string, Dims, std::less<>> shapes{{"x", {2, 3, 4}}, {"w", {4}}, {"b", {3, 1}}};
  Spec spec{
      .op = "fused", .attributes = {{"program", std::string(program)}}, .tensors = {{"y", TensorSpec{}}}};
  for (const language::Term& term : syntax.terms) {
    if (term.text == "k") spec.attributes["scalars"] = Scalars{{"k", 0.5}};
    if (const auto shape = shapes.find(term.text); shape != shapes.end()) {
      spec.tensors[shape->first] = TensorSpec{.dtype = DType::f32, .shape = shape->second};
    }
  }
  return spec;
}

}  // namespace

std::vector<std::string> examples() {
  return {
      "m = mean(x, axes=[-1]); d = x - m; y = d * rsqrt(mean(d * d, axes=[-1]) + 1e-5) * w + b",
      "e = exp(x - max(x, axes=[0, 2]))\r\ny = e / sum(e, axes=[0, 2])\n",
      "y = where(0 < x <= k, pow(-x, 2), minimum(erf(x), .5))",
      "y = max(windows(pad(x[:, ::-1], [[1, 1]], mode='edge'), [3], axes=[2]), axes=[-1], keepdims=False)",
      "y = concat([reshape(x, [-1]), arange(size(w, 0)) << 2 & 0xf, cast(roll(w, 1), 'u8') // 3]) ** 2",
      "y = var(x, axes=[1], correction=1) + logsumexp(x) * (argmax(x, axes=[]) != 1)"};
}

bool accepts(std::string_view input) try {
  const language::Syntax syntax = language::parse(input);
  check_order(syntax);
  lower::lower(ops::graph_of(spec_for(input, syntax)));
  return true;
} catch (const SpecError&) {
  return false;
}

}  // namespace hipkiln::fuzz
