#include <fmt/ranges.h>
#include <hipkiln/program.hpp>

#include <unordered_map>

#include "generator/ops/graph_of.hpp"
#include "generator/spec/float_mode.hpp"
#include "generator/spec/messages.hpp"
#include "runtime/api/engine.hpp"
#include "runtime/api/expr_node.hpp"
#include "runtime/api/traced_program.hpp"

namespace hipkiln::expr {
namespace {

using runtime::Call;
using runtime::ExprNode;
using runtime::Trace;
using runtime::TracedProgram;
using spec::refuse;

// Numbers the nodes from left to right, as the language evaluates them, whichever C++ happened to make first.
class Tracer {
 public:
  Tracer(const std::vector<Expr>& parameters, const std::vector<Result>& results) {
    for (const Expr& parameter : parameters) {
      const ExprNode& node = ExprNode::of(parameter);
      if (!node.is_parameter)
        refuse("entry {} of the program's parameters is computed, and not made by parameter()",
               trace.parameters);
      if (ids_.contains(&node))
        refuse("entry {} of the program's parameters is the same as entry {}", trace.parameters, ids_[&node]);
      add(node);
      ++trace.parameters;
    }
    for (const auto& [value, name, target] : results) {
      if (target && !ExprNode::of(*target).is_parameter)
        refuse("only a parameter can be updated, and not a computed value");
      trace.results.push_back({id_of(value), target ? std::optional(id_of(*target)) : std::nullopt, name});
    }
  }

  Trace trace;

 private:
  int id_of(const Expr& value) {
    std::vector<std::pair<const ExprNode*, std::size_t>> path;  // With how many operands of each are done.
    const auto visit = [&](const ExprNode& node) {
      if (ids_.contains(&node)) return;
      if (node.is_parameter)
        refuse("the program uses {}, which isn't among its parameters",
               node.pattern.empty() ? "a parameter()" : "'" + spec::excerpt(node.pattern) + "'");
      path.emplace_back(&node, 0);
    };
    visit(ExprNode::of(value));
    while (!path.empty()) {
      auto& [node, done] = path.back();
      if (done < node->operands.size()) {
        visit(ExprNode::of(node->operands[done++]));
      } else {
        add(*node);
        path.pop_back();
      }
    }
    return ids_.at(&ExprNode::of(value));
  }

  void add(const ExprNode& node) {
    ids_.emplace(&node, static_cast<int>(trace.steps.size()));
    Trace::Step& step = trace.steps.emplace_back(Trace::Step{.pattern = node.pattern, .place = node.place});
    for (const Expr& operand : node.operands) step.operands.push_back(ids_.at(&ExprNode::of(operand)));
  }

  std::unordered_map<const ExprNode*, int> ids_;
};

Call call_of(const TracedProgram& traced, ListOf<Operand> operands) {
  using Use = TracedProgram::Use;
  const std::vector<TracedProgram::Slot>& slots = traced.slots();
  if (operands.size() != slots.size()) {
    refuse("the program takes {} operands ({}), but is given {}", slots.size(),
           spec::excerpt(fmt::format("{}", fmt::join(spec::names_in(slots), ", "))), operands.size());
  }
  Call call("fused");
  traced.add_to(call);
  for (std::size_t place = 0; place < slots.size(); ++place) {
    const auto& [name, use] = slots[place];
    if (use == Use::none) continue;
    const auto* writable = std::get_if<Tensor>(&operands[place]);
    const ConstTensor* tensor = writable ? writable : std::get_if<ConstTensor>(&operands[place]);
    if (tensor && !tensor->present) {
      if (use != Use::result)
        refuse("operand {}, '{}', is left out, which only a result may be", place, name);
    } else if (use != Use::read) {
      if (!writable)
        refuse("operand {}, '{}', is written, so it must be a Tensor and not a {}", place, name,
               tensor ? "ConstTensor" : "number");
      call.output(name, *writable);
    } else if (tensor) {
      call.input(name, *tensor);
    } else {
      call.scalar(name, std::get<Scalar>(operands[place]));
    }
  }
  return call;
}

}  // namespace

Program::Program(const std::vector<Expr>& parameters, const std::vector<Result>& results,
                 const FusedOptions& options)
    : traced_(std::make_shared<const TracedProgram>(Tracer(parameters, results).trace, options)) {}

void Program::run(const Context& context, ListOf<Operand> operands, Stream stream) const {
  traced_->explaining([&] { runtime::Access::engine_of(context).run(call_of(*traced_, operands), stream); });
}

void Program::run(const Context& context, ListOf<Operand> operands, Stream stream,
                  Workspace workspace) const {
  traced_->explaining(
      [&] { runtime::Access::engine_of(context).run(call_of(*traced_, operands), stream, &workspace); });
}

std::size_t Program::workspace_bytes(const Context& context, ListOf<Operand> operands) const {
  runtime::Engine& engine = runtime::Access::engine_of(context);
  const Call call = call_of(*traced_, operands);
  std::shared_ptr<const runtime::CallPlan> found = engine.find_plan(call);
  if (!found) found = traced_->explaining([&] { return engine.add_plan(call); });
  return found->plan.workspace_bytes();
}

Spec Program::spec(ListOf<Operand> operands) const {
  const DefaultFloatMode mode;
  Spec described = call_of(*traced_, operands).describe().spec;
  traced_->explaining([&] { ops::graph_of(described); });  // Later, an error could only point into the text.
  return described;
}

const std::string& Program::text() const { return traced_->program()->text; }

}  // namespace hipkiln::expr
