#include "generator/emit/functors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <set>

#include "generator/emit/expressions.hpp"
#include "generator/ir/queries.hpp"
#include "generator/plan/arguments.hpp"
#include "generator/plan/cpu/borders.hpp"
#include "generator/plan/gpu/costs.hpp"
#include "generator/scalar/functions.hpp"
#include "generator/spec/layout.hpp"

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
  template <int n> static HK_FN void gather(const Arguments& arguments, const Kept& kept, Inputs<n>& in) {{{gathers} }}
  template <class AnyTotals, int n>
  static HK_FN void apply(const Arguments& arguments, Kept& kept, AnyTotals& totals, const Inputs<n>& in,
                          Outputs<n>& out, int i, Turn turn) {{
{statements}  }}
{accumulate}}};
)";

constexpr std::string_view accumulate_pattern = R"(  template <int n>
  static HK_FN void accumulate(const Arguments& arguments, const Kept& kept, Totals& totals,
                               const Inputs<n>& in, int i, Turn turn) {{
{}  }}
)";

// Whether it has elements, and 32 bits reach them all.
bool is_short(const ir::Tensor& tensor) {
  if (spec::element_count(tensor.shape) == 0) return false;
  const auto [least, greatest] = plan::cpu::span_of(tensor);
  return greatest - least <= std::numeric_limits<std::int32_t>::max();
}

// A store rounds as a conversion to its dtype does, so it may start from that one's operand.
ir::NodeId before_rounding(const plan::Body& body, const plan::Write& write) {
  const std::vector<ir::Node>& nodes = body.program().nodes;
  ir::NodeId id = write.value;
  for (ir::NodeId at = id;
       applies(nodes[at], ir::Function::convert) && (nodes[at].axes & body.reduced) != 0;) {
    const ir::NodeId source = ir::operands_of(nodes[at]).front();
    const DType stored = body.operands[write.operand].dtype;
    const bool is_widening = at == id && nodes[at].type == DType::f32 && nodes[source].type == stored;
    if (nodes[at].type == stored && nodes[source].type == DType::f32) return source;
    if (!is_widening || !is_floating(stored)) break;
    at = source;
  }
  return id;
}

bool is_narrowed(const plan::Body& body, const plan::Write& write) {
  return body.program().nodes[before_rounding(body, write)].type == DType::f32 &&
         body.operands[write.operand].bytes() < 4;
}

class StepWriter {
 public:
  StepWriter(const plan::Body& body, const plan::gpu::KernelConfig& config, int number)
      : body_(body),
        program_(body.program()),
        whole_(config.whole),
        number_(number),
        step_(body.steps[number]),
        nodes_(body, number) {
    if (config.memo && std::ranges::binary_search(step_.nodes, *config.memo))
      (number == plan::gpu::first_step_of(body, *config.memo) ? remembered_ : recalled_) = config.memo;
  }

  [[nodiscard]] std::string text(bool ascending) const {
    std::string inputs;
    std::string loads;
    for (const int k : step_.reads) {
      inputs += fmt::format(" Vec<{}, n> x{};", storage_type(body_.operands[k].dtype), k);
      loads += fmt::format(" io.template load<{0}>(in.x{0});", k);
    }
    for (const ir::NodeId id : among(whole_.gathers))
      inputs += fmt::format(" Vec<{}, n> g{};", nodes_.type(id), id);
    for (const ir::NodeId id : among(whole_.shared)) inputs += fmt::format(" {} s{};", nodes_.type(id), id);
    std::string outputs;
    std::string stores;
    for (const plan::Write& write : step_.writes) {
      const int k = write.operand;
      const bool narrows = is_narrowed(body_, write);
      outputs += fmt::format(" {}<{}, n> x{};", narrows ? "Narrowed" : "Vec",
                             storage_type(body_.operands[k].dtype), k);
      const std::string values = fmt::format("out.x{}{}", k, narrows ? ".packed()" : "");
      if (write.when) outputs += fmt::format(" Vec<bool, n> when{};", k);
      stores += write.when ? fmt::format(" io.template store_where<{0}>({1}, out.when{0});", k, values)
                           : fmt::format(" io.template store<{}>({});", k, values);
    }
    for (const int number : step_.scatters) {
      const ir::Store& store = program_.stores[number];
      outputs += fmt::format(" Scattered<{}, {}, n, Fold::{}, {}, {}> s{};", element_type(store),
                             update_type(store), scalar::fold_name(store.fold), store.is_atomic,
                             whole_.scatters.contains(number), number);
      stores += fmt::format(" out.s{}.write();", number);
    }
    if (remembered_) outputs += fmt::format(" Vec<{}, n> memo;", nodes_.type(*remembered_));
    if (recalled_) {
      inputs += fmt::format(" Vec<{}, n> memo; bool has_memo;", nodes_.type(*recalled_));
      loads += " in.has_memo = io.recall(in.memo);";
    }
    return fmt::format(step_pattern, fmt::arg("step", number_),
                       fmt::arg("totals", totals_type(step_.totals, ascending)), fmt::arg("inputs", inputs),
                       fmt::arg("outputs", outputs), fmt::arg("loads", loads), fmt::arg("stores", stores),
                       fmt::arg("gathers", gathers()), fmt::arg("statements", statements()),
                       fmt::arg("accumulate", accumulate()));
  }

 private:
  [[nodiscard]] std::string_view element_type(const ir::Store& store) const {
    return storage_type(program_.tensors[store.tensor].dtype);
  }
  [[nodiscard]] std::string_view update_type(const ir::Store& store) const {
    return store.fold ? storage_type(program_.nodes[store.value].type) : element_type(store);
  }
  [[nodiscard]] std::string condition(const ir::Access& access) const {
    return access.when ? nodes_.value(*access.when) : "true";
  }

  [[nodiscard]] std::vector<ir::NodeId> among(const std::set<ir::NodeId>& nodes) const {
    std::vector<ir::NodeId> ids;
    std::ranges::set_intersection(step_.nodes, nodes, std::back_inserter(ids));
    return ids;
  }

  // Whether a sweep divides by a value that it doesn't compute. The compiler knows a power of two's
  // reciprocal.
  [[nodiscard]] bool shares_divisor(const ir::Node& node) const {
    if (number_ % 2 == 0 || node.type != DType::f32 || !applies(node, ir::Function::divide)) return false;
    // A map's size decides which values stay out of its loop, and a batch's whether short rows become a map.
    if (program_.is_batch_invariant && points_in(program_, body_.stage->reduced) <= plan::few_terms)
      return false;
    const ir::NodeId divisor = std::get<ir::Apply>(node.op).operands[1];
    const auto* constant = std::get_if<ir::Constant>(&program_.nodes[divisor].op);
    int exponent = 0;
    return constant ? std::abs(std::frexp(std::get<double>(constant->value), &exponent)) != 0.5
                    : !std::ranges::binary_search(step_.nodes, divisor);
  }

  // It wraps, but only where the gather's condition fails.
  [[nodiscard]] std::string short_offset(const ir::Load& gather, ir::NodeId id) const {
    std::string text;
    for (std::size_t d = 0; d < gather.computed.size(); ++d) {
      text += fmt::format("{}u32({})", d > 0 ? " + " : "", nodes_.value(gather.computed[d]));
      if (program_.strides_of(gather)[d] != 1) text += fmt::format(" * u32(arguments.v{}_stride{})", id, d);
    }
    return text;
  }

  [[nodiscard]] std::string definition(ir::NodeId id) const {
    const ir::Node& node = program_.nodes[id];
    if (whole_.gathers.contains(id)) return fmt::format("in.g{}.get(i)", id);
    if (const ir::Load* gather = ir::as_gather(node);
        gather && !program_.is_general() && is_short(program_.tensors[gather->tensor]))
      return fmt::format("fetch_near(arguments.v{}_start, {}, {})", id, condition(*gather),
                         short_offset(*gather, id));
    if (!shares_divisor(node)) return nodes_.definition(id);
    const std::vector<ir::NodeId> operands = ir::operands_of(node);
    return fmt::format("divide_by_shared({}, {})", nodes_.value(operands[0]), nodes_.value(operands[1]));
  }

  [[nodiscard]] std::string statement(ir::NodeId id, bool is_for_piece = false) const {
    if (!is_for_piece && whole_.shared.contains(id))
      return fmt::format("    const {0} v{1} = in.s{1};\n", nodes_.type(id), id);
    return fmt::format("    const {} v{} = {}{};\n", nodes_.type(id), id,
                       id == recalled_ ? "in.has_memo ? in.memo.get(i) : " : "", definition(id));
  }

  // Those of the step's nodes that `needed` starts with, or that they follow from without one between that
  // `gather` has left in the inputs.
  [[nodiscard]] std::set<ir::NodeId> with_operands(std::set<ir::NodeId> needed,
                                                   bool is_for_piece = false) const {
    std::set<ir::NodeId> own;
    for (auto id = step_.nodes.rbegin(); id != step_.nodes.rend(); ++id) {
      if (!needed.contains(*id)) continue;
      own.insert(*id);
      if (whole_.gathers.contains(*id) || (!is_for_piece && whole_.shared.contains(*id))) continue;
      for (const ir::NodeId operand : ir::operands_of(program_.nodes[*id])) needed.insert(operand);
    }
    return own;
  }

  [[nodiscard]] std::string gathers() const {
    std::set<ir::NodeId> needed;
    std::string reads;
    for (const ir::NodeId id : among(whole_.gathers)) {
      const std::vector<ir::NodeId> operands = ir::operands_of(program_.nodes[id]);
      needed.insert(operands.begin(), operands.end());
      const ir::Load* load = ir::as_gather(program_.nodes[id]);
      reads += load ? fmt::format("    fetch_piece(in.g{}, {}, {});\n", id, condition(*load),
                                  nodes_.address(*load, fmt::format("v{}", id)))
                    : fmt::format("    draw_piece(in.g{}, {}, {}, {});\n", id, nodes_.value(operands[0]),
                                  nodes_.value(operands[1]), nodes_.value(operands[2]));
    }
    for (const ir::NodeId id : among(whole_.shared)) {
      needed.insert(id);
      reads += fmt::format("    in.s{0} = v{0};\n", id);
    }
    if (reads.empty()) return "";
    std::string text = "\n    constexpr int i = 0;\n";
    for (const ir::NodeId id : with_operands(needed, true)) text += statement(id, true);
    return text + reads + " ";
  }

  [[nodiscard]] std::set<ir::NodeId> operands_of_totals() const {
    std::set<ir::NodeId> needed;
    for (const plan::Total& total : step_.totals)
      needed.insert({total.operand, total.restart.value_or(total.operand)});
    return needed;
  }

  // All but those that only `gather` needs.
  [[nodiscard]] std::set<ir::NodeId> applied_nodes() const {
    if (among(whole_.gathers).empty() && among(whole_.shared).empty())
      return {step_.nodes.begin(), step_.nodes.end()};
    std::set<ir::NodeId> needed = operands_of_totals();
    for (const plan::Write& write : step_.writes)
      needed.insert({write.value, before_rounding(body_, write), write.when.value_or(write.value)});
    for (const int store : step_.scatters) {
      for (const ir::NodeId operand : program_.stores[store].operands()) needed.insert(operand);
    }
    if (remembered_) needed.insert(*remembered_);
    return with_operands(needed);
  }

  [[nodiscard]] std::string addition(std::size_t number) const {
    const plan::Total& total = step_.totals[number];
    const std::string beside = total.finds_position() ? fmt::format("in.x{}.get(i), ", body_.position_operand)
                               : total.restart        ? nodes_.value(*total.restart) + ", "
                                                      : "";
    return fmt::format("    {}.add({}, {}turn);\n", total_name(number, step_.totals.size()),
                       nodes_.value(total.operand), beside);
  }

  // What follows from a total that isn't yet the true one must not run: it might report a bad index.
  [[nodiscard]] std::string accumulate() const {
    if (body_.stage->work != plan::Work::scan || step_.totals.empty()) return "";
    std::string text;
    for (const ir::NodeId id : with_operands(operands_of_totals())) text += statement(id);
    for (std::size_t total = 0; total < step_.totals.size(); ++total) text += addition(total);
    return fmt::format(accumulate_pattern, text);
  }

  [[nodiscard]] std::string statements() const {
    std::string text;
    std::set<std::size_t> added;
    const auto add_once = [&](std::size_t total) {
      text += added.insert(total).second ? addition(total) : "";
    };
    for (const ir::NodeId id : applied_nodes()) {
      if (const auto* scan = std::get_if<ir::Scan>(&program_.nodes[id].op)) add_once(nodes_.total_for(*scan));
      text += statement(id);
      if (std::ranges::binary_search(body_.carried, id)) text += fmt::format("    kept.v{0} = v{0};\n", id);
    }
    for (std::size_t total = 0; total < step_.totals.size(); ++total) add_once(total);
    if (remembered_) text += fmt::format("    out.memo.set(i, v{});\n", *remembered_);
    for (const plan::Write& write : step_.writes) {
      const std::string value =
          is_narrowed(body_, write)
              ? nodes_.name(before_rounding(body_, write))
              : fmt::format("convert<{}>({})", storage_type(body_.operands[write.operand].dtype),
                            nodes_.name(write.value));
      text += fmt::format("    out.x{}.set(i, {});\n", write.operand, value);
      if (write.when)
        text += fmt::format("    out.when{}.set(i, {});\n", write.operand, nodes_.value(*write.when));
    }
    for (const int number : step_.scatters) {
      const ir::Store& store = program_.stores[number];
      text += fmt::format("    out.s{}.set(i, {}, {}, convert<{}>({}));\n", number, condition(store),
                          nodes_.address(store, fmt::format("s{}", number)), update_type(store),
                          nodes_.name(store.value));
    }
    return text;
  }

  const plan::Body& body_;
  const ir::Program& program_;
  const plan::gpu::WholePieces& whole_;
  int number_;
  const plan::Step& step_;
  Expressions nodes_;
  std::optional<ir::NodeId> remembered_;
  std::optional<ir::NodeId> recalled_;
};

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

std::string op_text(const plan::Body& body, const plan::Nest& nest, const plan::gpu::KernelConfig& config) {
  std::string kept;
  for (const ir::NodeId id : body.carried) kept += fmt::format(" {} v{};", Expressions(body, 0).type(id), id);
  std::string text =
      fmt::format(op_pattern, nest.operands.size(), body.steps.size(), argument_members(body), kept);
  const bool ascending = body.position_operand >= 0 && nest.ascends(body.position_operand);
  for (int number = 0; number < std::ssize(body.steps); ++number) {
    const plan::Step& step = body.steps[number];
    if (step.is_idle()) continue;
    text += StepWriter(body, config, number).text(ascending);
  }
  return text;
}

}  // namespace hipkiln::emit
