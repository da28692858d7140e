#include "generator/ir/verify.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>

#include "generator/ir/queries.hpp"
#include "generator/scalar/functions.hpp"

namespace hipkiln::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Program& program) : program_(program) {}

  void run() {
    require(program_.extents.size() <= max_axes, "it has too many axes");
    for (const std::int64_t extent : program_.extents) require(extent > 1, "an axis has no two points");
    check_order();
    const std::vector<bool> needed = needed_by(program_, program_.stores);
    kind_ = "node";
    for (place_ = 0; place_ < std::ssize(needed); ++place_) {
      if (!needed[place_]) continue;
      const Node& node = program_.nodes[place_];
      const AxisSet axes = std::visit([&](const auto& op) { return checked(op, node.type); }, node.op);
      require((axes & ~node.axes) == 0, "it varies along an axis that it doesn't list");
    }
    kind_ = "store";
    for (place_ = 0; place_ < std::ssize(program_.stores); ++place_) check(program_.stores[place_]);
  }

 private:
  void require(bool holds, std::string_view otherwise) const {
    if (!holds) throw InternalError(fmt::format("loop program, {} {}: {}", kind_, place_, otherwise));
  }

  void check_order() {
    for (place_ = 0; place_ < std::ssize(program_.nodes); ++place_) {
      for (const NodeId operand : operands_of(program_.nodes[place_]))
        require(operand >= 0 && operand < place_, "an operand doesn't come before it");
    }
    kind_ = "store";
    for (place_ = 0; place_ < std::ssize(program_.stores); ++place_) {
      const Store& store = program_.stores[place_];
      for (const NodeId id : store.operands())
        require(id >= 0 && id < std::ssize(program_.nodes), "its node doesn't exist");
    }
  }

  [[nodiscard]] const Tensor& tensor(TensorId id) const {
    require(id >= 0 && id < std::ssize(program_.tensors), "its tensor doesn't exist");
    return program_.tensors[id];
  }

  // These return the axes that their subject varies along.
  [[nodiscard]] AxisSet checked(const Affine& index) const {
    AxisSet axes = 0;
    for (const Affine::Term& term : index.terms) {
      require(term.axis >= 0 && term.axis < std::ssize(program_.extents), "its axis doesn't exist");
      axes |= axis_bit(term.axis);
    }
    return axes;
  }

  [[nodiscard]] AxisSet checked_index(const Access& access) const {
    const Dims& shape = tensor(access.tensor).shape;
    require(access.index.size() == (access.view_strides ? *access.view_strides : shape).size(),
            "its index has another rank than the tensor");
    AxisSet axes = 0;
    for (const Affine& entry : access.index) axes |= checked(entry);
    for (const Affine& bound : access.bounds) axes |= checked(bound);
    if (access.view_strides) return axes;
    for (const Affine& needed : bounds_inside(access.index, shape, program_.extents))
      require(std::ranges::count(access.bounds, needed) > 0, "its index leaves the tensor");
    return axes;
  }

  [[nodiscard]] AxisSet checked(std::optional<NodeId> when) const {
    require(!when || program_.nodes[*when].type == DType::boolean, "its condition is no boolean");
    return when ? program_.nodes[*when].axes : 0;
  }

  [[nodiscard]] AxisSet checked(const Constant& constant, DType type) const {
    require(is_floating(type) == std::holds_alternative<double>(constant.value),
            "its number has another type");
    return 0;
  }

  [[nodiscard]] AxisSet checked(const Argument& argument, DType type) const {
    return checked(Constant{argument.value}, type);
  }

  [[nodiscard]] AxisSet checked(const Position& position, DType type) const {
    require(type == DType::i32 || type == DType::i64 || type == DType::boolean,
            "a position is i32, i64 or boolean");
    return checked(position.index);
  }

  [[nodiscard]] AxisSet checked(const Load& load, DType type) const {
    require(tensor(load.tensor).dtype == type, "it has another type than its tensor");
    require(load.is_gather() || !load.when, "only a gather may have a condition");
    return load.is_gather() ? checked_computed(load) : checked_index(load);
  }

  [[nodiscard]] AxisSet checked_computed(const Access& access) const {
    require((access.view_strides ? *access.view_strides : tensor(access.tensor).shape).size() ==
                access.computed.size(),
            "its index has another rank than the tensor");
    AxisSet axes = checked(access.when);
    for (const NodeId id : access.computed) {
      const Node& index = program_.nodes[id];
      require(index.type == DType::i32 || index.type == DType::i64, "an index is i32 or i64");
      axes |= index.axes;
    }
    return axes;
  }

  [[nodiscard]] AxisSet checked(const Apply& apply, DType type) const {
    std::vector<DType> types;
    types.reserve(apply.operands.size());
    AxisSet axes = 0;
    for (const NodeId id : apply.operands) {
      types.push_back(program_.nodes[id].type);
      axes |= program_.nodes[id].axes;
    }
    require(
        scalar::converts(apply.function, types, type) || scalar::result_type(apply.function, types) == type,
        "its function doesn't give this type for these operands");
    return axes;
  }

  [[nodiscard]] AxisSet checked(const Reduce& reduce, DType type) const {
    const Node& operand = program_.nodes[reduce.operand];
    require(type == (scalar::info_of(reduce.reduction).gives_index ? DType::i64 : operand.type),
            "its reduction doesn't give this type");
    require(reduce.over != 0, "it reduces no axis");
    return operand.axes & ~reduce.over;
  }

  [[nodiscard]] AxisSet checked_order(const Affine& order) const {
    const AxisSet axes = checked(order);
    require(is_order(order, program_.extents, points_in(program_, axes)), "its order has gaps");
    return axes;
  }

  [[nodiscard]] AxisSet checked(const Scan& scan, DType type) const {
    require(type == program_.nodes[scan.operand].type, "it has another type than its operand");
    require(!scan.order.terms.empty(), "it runs along no axis");
    return program_.nodes[scan.operand].axes | checked_order(scan.order) | checked(scan.restart);
  }

  [[nodiscard]] AxisSet checked(const Sort& sort, DType type) const {
    const Node& operand = program_.nodes[sort.operand];
    require(type == (sort.gives_index ? DType::i64 : operand.type), "it has another type than its operand");
    const AxisSet ranked = checked_order(sort.rank);
    require(ranked != 0 && (ranked & (operand.axes | checked_order(sort.order))) == 0,
            "its ranks have no axes of their own");
    return (operand.axes & ~axes_of(sort.order)) | ranked;
  }

  void check(const Store& store) const {
    require(store.bounds.empty(), "it has bounds");
    if (store.is_scatter()) {
      require(((checked_computed(store) | checked_order(store.order)) & ~store.axes) == 0,
              "its index has other axes");
    } else {
      require(checked_index(store) == store.axes, "its axes are not those of its index");
      require(!store.fold && !store.is_atomic && store.order.terms.empty(), "only a scatter may collide");
    }
    const AxisSet others = (program_.nodes[store.value].axes | checked(store.when)) & ~store.axes;
    require(others == 0, "several values go to one element");
  }

  const Program& program_;
  std::string_view kind_ = "node";
  int place_ = 0;
};

}  // namespace

void verify(const Program& program) { Verifier(program).run(); }

}  // namespace hipkiln::ir
