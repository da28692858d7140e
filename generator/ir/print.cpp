#include "generator/ir/print.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "generator/ir/queries.hpp"
#include "generator/scalar/functions.hpp"

namespace hipkiln::ir {
namespace {

class Printer {
 public:
  explicit Printer(const Program& program) : program_(program), numbers_(program.nodes.size()) {}

  std::vector<std::string> lines() {
    std::vector<std::string> lines;
    const std::vector<bool> needed = needed_by(program_, program_.stores);
    AxisSet used = 0;
    for (const Store& store : program_.stores) used |= store.axes;
    for (NodeId id = 0; id < std::ssize(needed); ++id) {
      if (const auto* reduce = std::get_if<Reduce>(&program_.nodes[id].op); reduce && needed[id])
        used |= reduce->over;
      if (const auto* sort = std::get_if<Sort>(&program_.nodes[id].op); sort && needed[id])
        used |= axes_of(sort->order);
      if (needed[id]) used |= program_.nodes[id].axes;
    }
    std::vector<std::string> loops;
    for (int axis = 0; axis < std::ssize(program_.extents); ++axis) {
      if (contains(used, axis)) loops.push_back(fmt::format("i{} < {}", axis, program_.extents[axis]));
    }
    if (!loops.empty()) lines.push_back(fmt::format("for {}", fmt::join(loops, ", ")));
    for (NodeId id = 0, shown = 0; id < std::ssize(needed); ++id) {
      if (!needed[id]) continue;
      numbers_[id] = shown++;
      const Node& node = program_.nodes[id];
      lines.push_back(fmt::format("{}: {} = {}{}", name(id), name_of(node.type), std::visit(*this, node.op),
                                  as_bound(node) ? " >= 0" : ""));
    }
    for (const Store& store : program_.stores) {
      lines.push_back(
          fmt::format("{} {}= {}{}{}{}", element(store), store.fold ? scalar::fold_name(store.fold) : "",
                      name(store.value), condition(store.when), store.is_atomic ? ", atomic" : "",
                      store.order.terms.empty() ? "" : ", in the order of " + text_of(store.order)));
    }
    return lines;
  }

  std::string operator()(const Constant& constant) const { return text_of(constant); }
  std::string operator()(const Argument& argument) const { return text_of(argument); }
  std::string operator()(const Position& position) const { return text_of(position.index); }
  std::string operator()(const Load& load) const { return element(load) + condition(load.when); }
  std::string operator()(const Apply& apply) const {
    return fmt::format("{}({})", scalar::info_of(apply.function).name, names(apply.operands));
  }
  std::string operator()(const Reduce& reduce) const {
    std::vector<std::string> axes;
    for (int axis = 0; axis < std::ssize(program_.extents); ++axis) {
      if (contains(reduce.over, axis)) axes.push_back(fmt::format("i{}", axis));
    }
    return fmt::format("{}({}) over [{}]", scalar::info_of(reduce.reduction).name, name(reduce.operand),
                       fmt::join(axes, ", "));
  }
  std::string operator()(const Scan& scan) const {
    return fmt::format("{}({}) up to {}{}{}", scalar::info_of(scan.reduction).name, name(scan.operand),
                       text_of(scan.order), scan.restart ? ", anew" : "", condition(scan.restart));
  }
  std::string operator()(const Sort& sort) const {
    return fmt::format("{}sort({}{}) over {} at {}", sort.gives_index ? "arg" : "", name(sort.operand),
                       sort.descends ? ", descending" : "", text_of(sort.order), text_of(sort.rank));
  }

 private:
  [[nodiscard]] std::string name(NodeId id) const { return fmt::format("%{}", numbers_[id]); }
  [[nodiscard]] std::string names(const std::vector<NodeId>& ids) const {
    std::string text;
    for (const NodeId id : ids) text += (text.empty() ? "" : ", ") + name(id);
    return text;
  }
  [[nodiscard]] std::string condition(std::optional<NodeId> when) const {
    return when ? " if " + name(*when) : "";
  }
  [[nodiscard]] std::string tensor(TensorId id) const {
    const Tensor& own = program_.tensors[id];
    return own.name.empty() ? fmt::format("workspace@{}", own.offset * size_of(own.dtype)) : own.name;
  }
  [[nodiscard]] std::string element(const Access& access) const {
    std::string index = names(access.computed);
    for (const Affine& entry : access.index) index += (index.empty() ? "" : ", ") + text_of(entry);
    const std::string view =
        access.view_strides ? fmt::format(" by strides [{}]", fmt::join(*access.view_strides, ", ")) : "";
    std::string bounds;
    for (const Affine& bound : access.bounds)
      bounds += (bounds.empty() ? " if " : ", ") + text_of(bound) + " >= 0";
    return fmt::format("{}[{}]{}{}", tensor(access.tensor), index, view, bounds);
  }

  const Program& program_;
  std::vector<int> numbers_;  // Of the nodes that are shown.
};

}  // namespace

std::vector<std::string> lines_of(const Program& program) { return Printer(program).lines(); }

}  // namespace hipkiln::ir
