#include "generator/language/translator.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "generator/graph/views.hpp"
#include "generator/language/exactness.hpp"
#include "generator/language/forms.hpp"
#include "generator/language/gradients.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::language {
namespace {

using spec::excerpt;
using spec::refuse;
using spec::show;

Dims broadcast(const Dims& a, const Dims& b) {
  const std::optional<Dims> shape = graph::broadcast_shape(a, b);
  if (!shape) refuse("shapes {} and {} do not broadcast", show(a), show(b));
  spec::check_shape("the result", *shape);
  return *shape;
}

const std::vector<Form>& all_forms() {
  static const auto& forms = *new std::vector<Form>([] {
    std::vector<Form> all;
    for (const auto family :
         {reduction_forms, view_forms, cast_forms, index_forms, order_forms, random_forms, gradient_forms})
      std::ranges::move(family(), std::back_inserter(all));
    return all;
  }());
  return forms;
}

// The terms whose values a name is first and last given.
struct Target {
  int first = 0;
  int last = 0;
};

class Translator {
 public:
  Translator(std::string_view text, const Scalars& scalars, Tensors& tensors, graph::Builder& builder)
      : text_(text),
        scalars_(scalars),
        tensors_(tensors),
        syntax_(parse(text)),
        terms_(syntax_),
        make_(builder, builder.real()),
        variables_(syntax_, builder) {
    for (const auto& [name, value] : syntax_.assignments)
      targets_.try_emplace(name, Target{value}).first->second.last = value;
  }

  void run() {
    for (const auto& [name, value] : scalars_) make_.builder().add_scalar({name, value});
    read_tensors();
    for (const Assignment& assignment : syntax_.assignments) {
      while (terms_.count() <= assignment.value) {
        const Term& term = terms_[terms_.count()];
        at(term.text, [&] { terms_.add(evaluate(term)); });
      }
      at(assignment.name, [&] { assign(assignment); });
    }
    check_tensors_are_used();
  }

 private:
  template <class Step>
  void at(std::string_view place, Step step) const {
    try {
      step();
    } catch (const ErrorAt& error) {
      refuse_at(text_, error.place, error.what());
    } catch (const SpecError& error) {
      refuse_at(text_, place, error.what());
    }
  }

  // Those that are read before they are assigned, if they ever are.
  void read_tensors() {
    if (const std::size_t count = tensors_.names().size(); count > max_program_tensors)
      refuse("'tensors' has {} entries, and a program's limit is {}", count, max_program_tensors);
    for (int number = 0; number < std::ssize(syntax_.terms); ++number) {
      const Term& term = syntax_.terms[number];
      if (term.kind != Term::Kind::name || old_values_.contains(term.text)) continue;
      const std::string name(term.text);
      const auto target = targets_.find(term.text);
      const bool is_updated = target != targets_.end();
      if (!tensors_.has(name) ||
          (is_updated && (target->second.first < number || !tensors_.given_shape(name))))
        continue;
      if (scalars_.contains(name)) refuse("'{}' is in both 'tensors' and 'scalars'", excerpt(name));
      const Value value = old_values_[term.text] = tensors_.read(name, is_updated);
      if (!default_float_ && is_floating(value.type)) default_float_ = value.type;
    }
  }

  void assign(const Assignment& assignment) {
    const std::string_view target = assignment.name;
    Shaped shaped = terms_.value(assignment.value, "an assignment");
    const std::string name(target);
    if (scalars_.contains(name)) refuse("'{}' is in 'scalars', so it can't be assigned", excerpt(name));
    if (tensors_.has(name) && assignment.value == targets_.at(target).last) {
      const Dims* given = tensors_.given_shape(name);
      if (given && graph::broadcast_shape(shaped.shape, *given) == *given) shaped.shape = *given;
      const Typed& typed = shaped.typed;
      const DType dtype = tensors_.declare_output(
          name, shaped.shape, typed.own_dtype(default_float_.value_or(DType::f32)), typed.greatest_index());
      tensors_.write(name, graph::broadcast(typed.to_store_as(dtype), shaped.shape));
    }
    assigned_.insert_or_assign(target, variables_.assigned(assignment, std::move(shaped)));
  }

  std::optional<Shaped> evaluate(const Term& term) {
    switch (term.kind) {
      case Term::Kind::number: return Shaped{literal(term)};
      case Term::Kind::name: return look_up(term.text);
      case Term::Kind::call: return evaluate_call(term);
      case Term::Kind::operation: return evaluate_operation(term);
      case Term::Kind::subscript: return subscripted(terms_, term);
      case Term::Kind::list:
      case Term::Kind::string:
      case Term::Kind::slice:
      case Term::Kind::omitted:
      case Term::Kind::ellipsis: break;
    }
    return std::nullopt;
  }

  [[nodiscard]] Typed literal(const Term& term) const {
    Typed typed = make_.number(term.number);
    typed.is_oversized = typed.is_float() && term.text.find_first_of(".eE") == std::string_view::npos;
    return typed;
  }

  std::optional<Shaped> look_up(std::string_view text) {
    if (const auto found = assigned_.find(text); found != assigned_.end()) return found->second;
    if (const auto found = old_values_.find(text); found != old_values_.end())
      return variables_.given(text, {make_.element(found->second), found->second.shape()});
    const std::string name(text);
    if (targets_.contains(text)) {
      refuse("'{}' is read before it is assigned{}", excerpt(name),
             tensors_.has(name) ? "; to update it, give it a 'dtype' and a 'shape'" : "");
    }
    if (scalars_.contains(name)) return variables_.given(text, {make_.scalar(name)});
    if (name == "inf") return Shaped{make_.number(std::numeric_limits<double>::infinity())};
    if (name == "nan") return Shaped{make_.number(std::numeric_limits<double>::quiet_NaN())};
    if (name == "True" || name == "False") return Shaped{make_.truth(name == "True")};
    if (name == "None") return std::nullopt;
    std::vector<std::string_view> known = tensors_.names();
    std::erase_if(known, [&](std::string_view tensor) {
      return targets_.contains(tensor) || !tensors_.has(std::string(tensor));
    });
    for (const auto& entry : scalars_) known.emplace_back(entry.first);
    for (const auto& entry : assigned_) known.push_back(entry.first);
    std::ranges::sort(known);
    if (spec::same_name(name, "True") || spec::same_name(name, "False") || spec::same_name(name, "None"))
      known = {"True", "False", "None"};
    throw SpecError(spec::unknown_name("tensor or scalar", name, known));
  }

  [[nodiscard]] Shaped evaluate_call(const Term& term) const {
    if (const Form* form = spec::find_named(all_forms(), term.text))
      return form->evaluate(make_, Arguments(terms_, term, form->parameters, form->required));
    const Elementwise* function = spec::find_named(elementwise_functions(), term.text);
    if (!function) {
      std::vector<std::string_view> known = spec::names_in(elementwise_functions());
      for (const Form& form : all_forms()) known.push_back(form.name);
      throw SpecError(spec::unknown_name("function", term.text, known));
    }
    if (!term.keywords.empty())
      throw ErrorAt(term.keywords[0].name,
                    fmt::format("'{}' takes no '{}'", function->name, excerpt(term.keywords[0].name)));
    if (const std::size_t arity = function->arity; term.operands.size() != arity)
      refuse("'{}' takes {} value{}, not {}", function->name, arity, arity == 1 ? "" : "s",
             term.operands.size());
    return applied(*function, term);
  }

  [[nodiscard]] Shaped evaluate_operation(const Term& term) const {
    Shaped result = applied(operator_for(term.text, term.operands.size()), term);
    if (!term.chained_to) return result;
    const Shaped& earlier = terms_.value(*term.chained_to, "a comparison");
    result.shape = broadcast(earlier.shape, result.shape);
    result.typed.value = call(Function::logical_and, earlier.typed.value, result.typed.value);
    result.typed.reads_tensor |= earlier.typed.reads_tensor;
    return result;
  }

  [[nodiscard]] Shaped applied(const Elementwise& function, const Term& term) const {
    std::vector<Typed> operands;
    Dims shape;
    const std::string what = fmt::format("'{}'", function.name);
    for (const int operand : term.operands) {
      const Shaped& shaped = terms_.value(operand, what);
      operands.push_back(shaped.typed);
      shape = broadcast(shape, shaped.shape);
    }
    return {applied_elementwise(make_, function, std::move(operands)), shape};
  }

  void check_tensors_are_used() const {
    for (const std::string_view name : tensors_.names()) {
      if (old_values_.contains(name) || targets_.contains(name)) continue;
      std::vector<std::string_view> used = spec::names_in(syntax_.assignments);
      for (const auto& entry : old_values_) used.push_back(entry.first);
      std::ranges::sort(used);
      refuse("'program' never names it: {}", spec::unknown_name("tensor", name, used));
    }
    if (std::ranges::none_of(assigned_,
                             [&](const auto& entry) { return tensors_.has(std::string(entry.first)); })) {
      refuse(R"('program' has no output: list an assigned name in 'tensors', as in "{}": {{}})",
             excerpt(syntax_.assignments.back().name));
    }
  }

  std::string_view text_;
  const Scalars& scalars_;
  Tensors& tensors_;
  Syntax syntax_;
  Terms terms_;
  Values make_;
  Variables variables_;
  std::optional<DType> default_float_;
  std::unordered_map<std::string_view, Target> targets_;
  std::unordered_map<std::string_view, Value> old_values_;
  std::unordered_map<std::string_view, Shaped> assigned_;
};

}  // namespace

void translate(std::string_view program, const Scalars& scalars, Tensors& tensors, graph::Builder& builder) {
  Translator(program, scalars, tensors, builder).run();
}

}  // namespace hipkiln::language
