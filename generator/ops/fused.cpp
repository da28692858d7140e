// Lowers a user's program. Shapes broadcast from the right, so a loop axis is a place from the right together
// with an extent, and a dimension of size 1 has no axis.
#include <algorithm>
#include <functional>
#include <limits>
#include <map>

#include "generator/ops/families.hpp"
#include "generator/ops/fused_exactness.hpp"
#include "generator/ops/fused_parser.hpp"
#include "generator/ops/reduce.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops {
namespace fused {
namespace {

using spec::excerpt;
using spec::refuse;
using spec::show;

constexpr std::size_t max_tensors = 32;
constexpr std::size_t max_axes = 64;

struct Shaped {
  Typed typed;
  Dims shape;
};

Dims broadcast(const Dims& a, const Dims& b) {
  Dims shape = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  auto extent = shape.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*extent == 1) *extent = other;
    if (other != 1 && other != *extent) refuse("shapes {} and {} do not broadcast", show(a), show(b));
    ++extent;
  }
  spec::check_shape("the result", shape);
  return shape;
}

class Translator {
 public:
  explicit Translator(Lowering& op)
      : op_(op),
        text_(op.attribute<std::string>("program")),
        scalars_(op.attribute<Scalars>("scalars")),
        syntax_(parse(text_)),
        make_(op, op.real()) {}

  void run() {
    for (const auto& [name, value] : scalars_) op_.add_scalar({name, value});
    declare_inputs();
    for (const Assignment& assignment : syntax_.assignments) {
      while (std::ssize(values_) <= assignment.value) {
        const Term& term = syntax_.terms[values_.size()];
        at(term.text, [&] { values_.push_back(evaluate(term)); });
      }
      at(assignment.name, [&] { assign(std::string(assignment.name), values_[assignment.value]); });
    }
    check_tensors_are_used();
  }

 private:
  template <class Step>
  void at(std::string_view place, Step step) const {
    try {
      step();
    } catch (const SpecError& error) {
      refuse_at(text_, place, error.what());
    }
  }

  bool is_assigned(std::string_view name) const {
    return std::ranges::count(syntax_.assignments, name, &Assignment::name) != 0;
  }

  // The axes are made outermost first, which is the order in which argmin and argmax count.
  void declare_inputs() {
    if (op_.spec().tensors.size() > max_tensors) {
      refuse("'tensors' has {} entries, and a program's limit is {}", op_.spec().tensors.size(), max_tensors);
    }
    for (const Term& term : syntax_.terms) {
      const std::string name(term.text);
      if (term.kind != Term::Kind::name || !op_.has(name) || is_assigned(name)) continue;
      if (scalars_.contains(name)) refuse("'{}' is in both 'tensors' and 'scalars'", excerpt(name));
      const spec::Tensor& input = op_.input(name);
      if (!default_float_ && is_floating(input.dtype)) default_float_ = input.dtype;
      for (std::size_t d = 0; d < input.shape.size(); ++d) {
        if (input.shape[d] != 1) axes_[{input.shape.size() - d, input.shape[d]}];
      }
    }
    if (axes_.size() > max_axes)
      refuse("the inputs' shapes have more than the limit of {} different axes", max_axes);
    for (auto& [key, index] : axes_) index = op_.add_axis(key.second);
  }

  View view_of(const Dims& shape) const {
    View view{.shape = shape};
    for (std::size_t d = 0; d < shape.size(); ++d) {
      view.index.push_back(shape[d] == 1 ? ir::Affine{} : axes_.at({shape.size() - d, shape[d]}));
    }
    return view;
  }

  void assign(const std::string& name, const Shaped& shaped) {
    if (scalars_.contains(name)) refuse("'{}' is in 'scalars', so it can't be assigned", excerpt(name));
    if (!assigned_.emplace(name, shaped).second) refuse("'{}' is assigned twice", excerpt(name));
    make_.write(name, view_of(shaped.shape), shaped.typed, default_float_.value_or(DType::f32));
  }

  Shaped evaluate(const Term& term) {
    switch (term.kind) {
      case Term::Kind::number: return {literal(term)};
      case Term::Kind::name: return look_up(std::string(term.text));
      case Term::Kind::call: return from_operands(term, evaluate_call(term));
      case Term::Kind::operation: break;
    }
    const auto apply = std::bind_front(apply_operator, term.text);
    const bool adds = term.operands.size() == 2 && (term.text == "+" || term.text == "-");
    const Application add = adds ? Application(std::bind_front(apply_operator, "+")) : nullptr;
    Shaped result =
        from_operands(term, {applied_exactly(op_, apply, operands_of(term), add), shape_of(term)});
    if (!term.chained_to) return result;
    const Shaped& earlier = values_[*term.chained_to];
    result.typed.value = call(Function::logical_and, earlier.typed.value, result.typed.value);
    result.typed.reads_tensor |= earlier.typed.reads_tensor;
    return {result.typed, broadcast(earlier.shape, result.shape)};
  }

  Typed literal(const Term& term) const {
    Typed typed = make_.number(term.number);
    typed.is_oversized = typed.is_float() && term.text.find_first_of(".eE") == std::string_view::npos;
    return typed;
  }

  Shaped from_operands(const Term& term, Shaped result) const {
    result.typed.reads_tensor =
        std::ranges::any_of(term.operands, [&](int operand) { return values_[operand].typed.reads_tensor; });
    return result;
  }

  Shaped look_up(const std::string& name) {
    if (const auto found = assigned_.find(name); found != assigned_.end()) return found->second;
    if (is_assigned(name)) refuse("'{}' is read before it is assigned", excerpt(name));
    if (scalars_.contains(name)) return {make_.scalar(name)};
    if (op_.has(name)) {
      const Dims& shape = op_.input(name).shape;
      return {make_.element(op_.fetch(name, view_of(shape))), shape};
    }
    if (name == "inf") return {make_.number(std::numeric_limits<double>::infinity())};
    std::vector<std::string_view> known;
    for (const auto& entry : op_.spec().tensors) {
      if (entry.second && !is_assigned(entry.first)) known.emplace_back(entry.first);
    }
    for (const auto& entry : scalars_) known.emplace_back(entry.first);
    for (const auto& entry : assigned_) known.emplace_back(entry.first);
    throw SpecError(spec::unknown_name("tensor or scalar", name, known));
  }

  Shaped evaluate_call(const Term& term) {
    const std::string name = spec::folded(term.text);
    const Elementwise* function = spec::find_named(elementwise_functions(), name);
    if (!function && std::ranges::count(reduce_functions(), name) == 0) {
      auto known = spec::names_in(elementwise_functions());
      known.insert(known.end(), reduce_functions().begin(), reduce_functions().end());
      throw SpecError(spec::unknown_name("function", term.text, known));
    }
    if (const std::size_t arity = function ? function->arity : 1; term.operands.size() != arity) {
      refuse("'{}' takes {} value{}, not {}{}", name, arity, arity == 1 ? "" : "s", term.operands.size(),
             function ? "" : "; it is a reduction, whose axes go in axes=[...]");
    }
    if (term.correction && name != "var") refuse("'{}' takes no 'correction'", name);
    if (!function) return evaluate_reduction(name, term);
    if (term.axes) refuse("'{}' takes no 'axes'", name);
    std::vector<Typed> operands = operands_of(term);
    if (name == "where") operands[0].indices.reset();  // A condition's values don't reach the result.
    return {applied_exactly(op_, function->apply, operands), shape_of(term)};
  }

  Shaped evaluate_reduction(std::string_view fn, const Term& term) {
    const View view = view_of(shape_of(term));
    const AxisSet over = term.axes ? checked_axes("axes", *term.axes, view) : view.axes();
    const auto apply = [&](const Values& values, Operands operands) {
      return reduced(values, fn, operands[0], over, term.correction.value_or(0));
    };
    const Application add = fn == "sum" || fn == "l1" ? Application(apply) : nullptr;
    const std::vector<Typed> x = operands_of(term);
    return {op_.points_in(over) == 0 ? apply(make_, x) : applied_exactly(op_, apply, x, add),
            view.collapsed(over).shape};
  }

  Typed reduced(const Values& values, std::string_view fn, Typed x, AxisSet over, double correction) {
    const bool is_extreme = fn == "min" || fn == "max";
    const bool is_index = fn.starts_with("arg");
    // Over no elements, an integer's extreme is the limit of the dtype that it is stored in.
    if (is_extreme && !x.is_float() && !x.is_bool() && op_.points_in(over) == 0)
      x = values.element(x.value.to(x.dtype.value_or(DType::i64)));
    if (x.may_have_wrapped && !is_extreme && !is_index && !adds_or_multiplies(fn)) x = {values.as_f64(x)};
    const Value value =
        reduce_with(op_, fn, x.value, over, correction, x.is_float() ? x.dtype : std::nullopt);
    if (is_extreme) return {x.is_bool() ? value.to(DType::boolean) : value, x.range, x.dtype};
    if (is_floating(value.type)) {
      Typed result{values.as_float({value})};
      if (value.type == DType::f64) result.in_f64 = result.real = value;
      return result;
    }
    Typed result = values.element(value);
    if (is_index) {
      result.range.least = 0;
      result.indices = {0, op_.points_in(over) - 1};
    } else {
      result.real = unwrapped(op_, fn, x.value, over);
      result.is_from_total = true;
      result.may_have_wrapped = is_floating(result.real->type);
      if (!result.may_have_wrapped) {
        // By the most terms that such a sum has, so that the kernel serves other sizes.
        const std::int64_t most =
            std::max(-x.range.least, x.range.greatest) * std::numeric_limits<std::int32_t>::max();
        result.range = {-most - 1, most};
      }
    }
    return result;
  }

  std::vector<Typed> operands_of(const Term& term) const {
    std::vector<Typed> operands;
    operands.reserve(term.operands.size());
    for (const int operand : term.operands) operands.push_back(values_[operand].typed);
    return operands;
  }

  Dims shape_of(const Term& term) const {
    Dims shape;
    for (const int operand : term.operands) shape = broadcast(shape, values_[operand].shape);
    return shape;
  }

  void check_tensors_are_used() const {
    auto used = spec::names_in(syntax_.assignments);
    for (const Term& term : syntax_.terms) {
      if (term.kind == Term::Kind::name && std::ranges::count(used, term.text) == 0)
        used.push_back(term.text);
    }
    for (const auto& [name, tensor] : op_.spec().tensors) {
      if (std::ranges::count(used, name) == 0)
        refuse("'program' never names it: {}", spec::unknown_name("tensor", name, used));
    }
    if (std::ranges::none_of(assigned_, [&](const auto& entry) { return op_.has(entry.first); })) {
      refuse(R"('program' has no output: list an assigned name in 'tensors', as in "{}": {{}})",
             excerpt(syntax_.assignments.back().name));
    }
  }

  Lowering& op_;
  std::string_view text_;
  const Scalars& scalars_;
  Syntax syntax_;
  Values make_;
  std::optional<DType> default_float_;
  std::map<std::pair<std::size_t, std::int64_t>, ir::Affine, std::greater<>> axes_;
  std::vector<Shaped> values_;  // Of the terms so far.
  std::map<std::string, Shaped> assigned_;
};

}  // namespace
}  // namespace fused

std::vector<OpInfo> fused_ops() {
  return {
      {.name = "fused",
       .summary = "a program of elementwise functions and reductions; its names are the tensors",
       .attributes = {{.name = "program",
                       .type = AttributeType::text,
                       .summary = "assignments, separated by ';' or line ends",
                       .required = true},
                      {"scalars", AttributeType::scalars, "launch arguments that the program reads by name",
                       Scalars{}}},
       .example =
           R"({"op":"fused","program":"y = x * rsqrt(mean(x * x, axes=[-1]) + eps) * w","scalars":{"eps":1e-6},)"
           R"("tensors":{"x":{"dtype":"bf16","shape":[4,96]},"w":{"dtype":"f32","shape":[96]},"y":{}}})",
       .lower = [](Lowering& op) { fused::Translator(op).run(); },
       .any_tensors = true},
  };
}

}  // namespace hipkiln::ops
