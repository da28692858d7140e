#include "arguments.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <set>

#include "generator/language/parser.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::python {
namespace {

[[noreturn]] void refuse_call(std::string_view op, std::string_view problem) {
  throw nb::type_error(fmt::format("{}: {}", op, problem).c_str());
}

bool is_unset(nb::handle value) { return !value || value.is_none(); }

// What a call says of one output. Null handles are arguments that it leaves out.
struct OutputArguments {
  nb::handle value = {}, dtype = {}, shape = {};
};

void add_output(Invocation& invocation, std::string_view name, const OutputArguments& given,
                bool is_default) {
  if (given.value.is(Py_False)) {
    if (!is_unset(given.dtype) || !is_unset(given.shape))
      spec::refuse("output '{}' isn't computed, so it takes no dtype or shape", name);
    invocation.call().dropped(name);
    return;
  }
  Output output;
  if (!is_unset(given.value) && !given.value.is(Py_True)) {
    if (nb::isinstance<Output>(given.value)) {
      output = nb::cast<const Output&>(given.value);
    } else {
      output.array = nb::borrow(given.value);
    }
  }
  if ((output.dtype && !is_unset(given.dtype)) || (output.shape && !is_unset(given.shape)))
    spec::refuse("output '{}': its dtype or shape is given twice", name);
  if (!is_unset(given.dtype)) output.dtype = dtype_from(given.dtype);
  if (!is_unset(given.shape)) output.shape = integers_from("shape", given.shape);
  invocation.output(name, output, is_default);
}

// Lowering checks the value against the table, on a miss.
void add_attribute(runtime::Call& call, const ops::AttributeInfo& attribute, nb::handle value) {
  const std::string_view name = attribute.name;
  if (attribute.type == ops::AttributeType::integers) {
    call.integers(name, integers_from(name, value));
  } else if (nb::isinstance<nb::str>(value)) {
    call.text(name, text_of(value));
  } else if (attribute.is_launch_scalar) {
    call.launch_scalar(name, real_from(name, value));
  } else if (std::int64_t number = 0; nb::isinstance<nb::int_>(value) && nb::try_cast(value, number)) {
    call.integer(name, number);
  } else if (attribute.type == ops::AttributeType::choice) {
    refuse_type(name, "a string", value);
  } else {
    call.real(name, real_from(name, value));
  }
}

using Bound = std::array<nb::handle, 32>;

Bound bind(const Signature& signature, const Arguments& arguments) {
  const std::string_view op = signature.op.name;
  const std::vector<Parameter>& parameters = signature.parameters;
  const std::span<PyObject* const> positional = arguments.positional;
  if (positional.size() > signature.positional) {
    refuse_call(op, fmt::format("it takes at most {} arguments by position", signature.positional));
  }
  Bound values;
  for (std::size_t index = 0; index < positional.size(); ++index) values.at(index) = positional[index];
  for (std::size_t index = 0; index < arguments.named.size(); ++index) {
    const auto [name, value] = arguments.keyword(index);
    const auto found = std::ranges::find(parameters, name, &Parameter::name);
    if (found == parameters.end())
      refuse_call(op, spec::unknown_name("argument", name, spec::names_in(parameters)));
    nb::handle& bound = values.at(found - parameters.begin());
    if (bound) refuse_call(op, fmt::format("'{}' is given twice", name));
    bound = value;
  }
  return values;
}

struct ProgramNames {
  [[nodiscard]] std::vector<std::string_view> keywords() const {
    std::set<std::string_view> all{"out", "dtype", "deterministic"};
    for (const auto& entry : assigned) all.insert(entry.first);
    all.insert(read.begin(), read.end());
    return {all.begin(), all.end()};
  }

  std::map<std::string, std::size_t, std::less<>> assigned;  // With the number of its assignment.
  std::set<std::string, std::less<>> read;
  std::set<std::string, std::less<>> updated;  // Read before they are assigned.
  std::string last;
};

// Parsing would take as long as the rest of a call. The GIL guards what is remembered.
std::shared_ptr<const ProgramNames> names_in(std::string_view program) {
  constexpr std::size_t most_remembered = 1024;
  static std::map<std::string, std::shared_ptr<const ProgramNames>, std::less<>> known;
  if (const auto found = known.find(program); found != known.end()) return found->second;
  const language::Syntax syntax = language::parse(program);
  const auto names = std::make_shared<ProgramNames>();
  int next = 0;
  for (const language::Assignment& assignment : syntax.assignments) {
    for (; next <= assignment.value; ++next) {
      const language::Term& term = syntax.terms[next];
      const bool is_constant = term.text == "True" || term.text == "False" || term.text == "None";
      if (term.kind == language::Term::Kind::name && !is_constant) names->read.emplace(term.text);
    }
    const auto [entry, is_new] = names->assigned.emplace(assignment.name, names->assigned.size());
    if (is_new && names->read.contains(assignment.name)) names->updated.emplace(assignment.name);
    names->last = entry->first;
  }
  if (known.size() == most_remembered) known.clear();
  return known[std::string(program)] = names;
}

void add_assigned(Invocation& invocation, const ProgramNames& names, std::string_view name,
                  const OutputArguments& given, bool is_default) {
  if ((is_unset(given.value) || PyBool_Check(given.value.ptr())) && names.updated.contains(name))
    spec::refuse("'{0}' is read before it is assigned, so it needs an array to update: {0}=...", name);
  add_output(invocation, name, given, is_default);
}

}  // namespace

nb::object call_op(const Signature& signature, const Arguments& arguments) {
  const ops::OpInfo& op = signature.op;
  const Bound values = bind(signature, arguments);
  Invocation invocation(op.name);
  OutputArguments first;
  for (std::size_t index = 0; const Parameter& parameter : signature.parameters) {
    const nb::handle value = values.at(index++);
    if (is_unset(value)) {
      if (parameter.is_required) refuse_call(op.name, fmt::format("it needs '{}'", parameter.name));
      continue;
    }
    using enum Parameter::Kind;
    // Where a name can be either, a bare array is only ever read.
    const bool is_output = parameter.output && (parameter.kind == output || !library_of(value));
    if (parameter.kind == out || (is_output && parameter.output == &op.outputs.front())) {
      if (first.value) refuse_call(op.name, fmt::format("'out' is '{}', which is given too", parameter.name));
      first.value = value;
    } else if (is_output) {
      add_output(invocation, parameter.name, {value},
                 parameter.output->presence == ops::Presence::by_default);
    } else if (parameter.kind == input) {
      invocation.input(parameter.name, value);
    } else if (parameter.kind == attribute) {
      add_attribute(invocation.call(), *parameter.attribute, value);
    } else {
      (parameter.kind == dtype ? first.dtype : first.shape) = value;
    }
  }
  add_output(invocation, op.outputs.front().name, first, true);
  return invocation.run();
}

nb::object call_fused(const Arguments& arguments) {
  if (arguments.positional.size() != 1)
    refuse_call("fused", "it takes the program by position, and all else by name");
  const nb::handle text = arguments.positional[0];
  if (!nb::isinstance<nb::str>(text)) refuse_type("program", "a string", text);
  const std::string_view program = text_of(text);
  const std::shared_ptr<const ProgramNames> names = names_in(program);
  Invocation invocation("fused");
  std::string truths;  // A launch takes only numbers, so bools are assigned ahead of the program.
  OutputArguments last;
  std::vector<std::pair<std::size_t, std::size_t>> asked;  // Each other output's assignment, and its keyword.
  for (std::size_t index = 0; index < arguments.named.size(); ++index) {
    const auto [name, value] = arguments.keyword(index);
    if (value.is_none()) continue;
    const bool is_assigned = names->assigned.contains(name);
    const bool is_in_program = is_assigned || names->read.contains(name);
    if (name == names->last || (name == "out" && !is_in_program)) {
      if (last.value) refuse_call("fused", fmt::format("'out' is '{}', which is given too", names->last));
      last.value = value;
    } else if (name == "dtype" && !is_in_program) {
      last.dtype = value;
    } else if (name == "deterministic" && !is_in_program) {
      if (!PyBool_Check(value.ptr())) refuse_type(name, "a bool", value);
      if (value.is(Py_False)) invocation.call().flag(name, false);
    } else if (is_assigned) {
      asked.emplace_back(names->assigned.find(name)->second, index);
    } else if (!is_in_program) {
      refuse_call("fused", spec::unknown_name("argument", name, names->keywords()));
    } else if (library_of(value) || is_list(value)) {
      invocation.input(name, value);
    } else if (const std::optional<bool> truth = truth_from(value)) {
      truths += fmt::format("{} = {}; ", name, *truth ? "True" : "False");
    } else if (const std::optional<Scalar> number = scalar_from(value)) {
      invocation.scalar(name, *number, value);
    } else {
      refuse_type(name, "a number, or an array of NumPy, PyTorch or CuPy or a list of them", value);
    }
  }
  invocation.call().text("program", truths.empty() ? program : truths.append(program));
  std::ranges::sort(asked);  // The results are in the order of the program.
  for (const auto& output : asked) {
    const auto [name, value] = arguments.keyword(output.second);
    add_assigned(invocation, *names, name, {value}, false);
  }
  add_assigned(invocation, *names, names->last, last, true);
  return invocation.run();
}

}  // namespace hipkiln::python
