#include "generator/emit/functors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "generator/emit/expressions.hpp"
#include "generator/plan/arguments.hpp"
#include "generator/scalar/functions.hpp"

namespace hipkiln::emit {
namespace {

constexpr std::string_view op_pattern = R"(struct Op {{
  static constexpr int operands = {};
  static constexpr int steps = {};
  struct alignas(8) Arguments {{{} }};
  struct Kept {{{} }};
  template <int>
  struct Step : IdleStep {{}};
}};
)";

constexpr std::string_view step_pattern = R"(
template <>
struct Op::Step<{step}> {{
  static constexpr bool idle = false;
  using Totals = {totals};
  template <int n> struct Inputs {{{inputs} }};
  template <int n> struct Outputs {{{outputs} }};
  template <class Io, int n> static HK_FN void load(const Io& io, Inputs<n>& in) {{{loads} }}
  template <class Io, int n> static HK_FN void store(const Io& io, const Outputs<n>& out) {{{stores} }}
  template <class AnyTotals, int n>
  static HK_FN void apply(const Arguments& arguments, Kept& kept, AnyTotals& totals, const Inputs<n>& in,
                          Outputs<n>& out, int i, Turn turn) {{
{statements}  }}
}};
)";

std::string statements_of(const plan::Body& body, int number) {
  const plan::Step& step = body.steps[number];
  const Expressions nodes(body, number);
  std::string text;
  std::vector<bool> is_added(step.totals.size());
  const auto add_to = [&](std::size_t t) {
    if (is_added[t]) return;
    is_added[t] = true;
    const plan::Total& total = step.totals[t];
    const std::string beside = total.finds_position() ? fmt::format("in.x{}.get(i), ", body.position_operand)
                               : total.restart        ? nodes.value(*total.restart) + ", "
                                                      : "";
    text += fmt::format("    {}.add({}, {}turn);\n", total_name(t, step.totals.size()),
                        nodes.value(total.operand), beside);
  };
  for (const ir::NodeId id : step.nodes) {
    if (const auto* scan = std::get_if<ir::Scan>(&body.program().nodes[id].op))
      add_to(nodes.total_for(*scan));
    text += fmt::format("    const {} v{} = {};\n", nodes.type(id), id, nodes.definition(id));
    if (std::ranges::binary_search(body.carried, id)) text += fmt::format("    kept.v{0} = v{0};\n", id);
  }
  for (std::size_t t = 0; t < step.totals.size(); ++t) add_to(t);
  for (const plan::Write& write : step.writes) {
    text += fmt::format("    out.x{}.set(i, convert<{}>({}));\n", write.operand,
                        storage_type(body.operands[write.operand].dtype), nodes.name(write.value));
    if (write.when)
      text += fmt::format("    out.when{}.set(i, {});\n", write.operand, nodes.value(*write.when));
  }
  return text;
}

std::string step_text(const plan::Body& body, int number, bool ascending) {
  const plan::Step& step = body.steps[number];
  std::string inputs;
  std::string loads;
  for (const int k : step.reads) {
    inputs += fmt::format(" Vec<{}, n> x{};", storage_type(body.operands[k].dtype), k);
    loads += fmt::format(" io.template load<{0}>(in.x{0});", k);
  }
  std::string outputs;
  std::string stores;
  for (const plan::Write& write : step.writes) {
    const int k = write.operand;
    outputs += fmt::format(" Vec<{}, n> x{};", storage_type(body.operands[k].dtype), k);
    if (write.when) outputs += fmt::format(" Vec<bool, n> when{};", k);
    stores += write.when ? fmt::format(" io.template store_where<{0}>(out.x{0}, out.when{0});", k)
                         : fmt::format(" io.template store<{0}>(out.x{0});", k);
  }
  return fmt::format(step_pattern, fmt::arg("step", number),
                     fmt::arg("totals", totals_type(step.totals, ascending)), fmt::arg("inputs", inputs),
                     fmt::arg("outputs", outputs), fmt::arg("loads", loads), fmt::arg("stores", stores),
                     fmt::arg("statements", statements_of(body, number)));
}

}  // namespace

std::string function_includes(const plan::Body& body, std::string_view folder) {
  std::set<std::string_view> files;
  for (const plan::Step& step : body.steps) {
    for (const ir::NodeId id : step.nodes) {
      const auto* apply = std::get_if<ir::Apply>(&body.program().nodes[id].op);
      if (apply && !info_of(apply->function).file.empty()) files.insert(info_of(apply->function).file);
    }
  }
  std::string text;
  for (const std::string_view file : files) text += fmt::format("#include \"{}/{}\"\n", folder, file);
  return text;
}

std::string argument_members(const plan::Body& body) {
  std::string text;
  for (const plan::Parameter parameter : plan::parameters_of(body)) {
    const auto [kind, id] = parameter;
    if (kind == plan::Parameter::Kind::faults) {
      text += " Faults* faults;";
    } else if (const ir::Access* access = access_of(body.program(), parameter)) {
      const bool is_written = kind == plan::Parameter::Kind::scatter;
      const std::string name = fmt::format("{}{}", is_written ? 's' : 'v', id);
      text += fmt::format(" {}{}* {}_start;", is_written ? "" : "const ",
                          storage_type(body.program().tensors[access->tensor].dtype), name);
      for (std::size_t d = 0; d < access->computed.size(); ++d)
        text += fmt::format(" i64 {}_stride{};", name, d);
    } else {
      const std::string_view type = storage_type(body.program().nodes[id].type);
      text += kind == plan::Parameter::Kind::divisor ? fmt::format(" Divisor<{}> v{}_divisor;", type, id)
                                                     : fmt::format(" {} v{};", type, id);
    }
  }
  return text;
}

std::string op_text(const plan::Body& body, const plan::Nest& nest) {
  std::string kept;
  for (const ir::NodeId id : body.carried) kept += fmt::format(" {} v{};", Expressions(body, 0).type(id), id);
  std::string text =
      fmt::format(op_pattern, nest.operands.size(), body.steps.size(), argument_members(body), kept);
  const bool ascending = body.position_operand >= 0 && nest.ascends(body.position_operand);
  for (int number = 0; number < std::ssize(body.steps); ++number) {
    const plan::Step& step = body.steps[number];
    if (step.is_idle()) continue;
    text += step_text(body, number, ascending);
  }
  return text;
}

}  // namespace hipkiln::emit
