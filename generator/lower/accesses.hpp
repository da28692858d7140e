// The loads and stores of one loop program, and its list of tensors.
#pragma once

#include <optional>
#include <vector>

#include "generator/ir/builder.hpp"
#include "generator/lower/coordinates.hpp"

namespace hipkiln::lower {

// The longest stretches of a tensor's logical order that have one stride, outermost first.
struct Runs {
  Dims extents;
  Dims strides;
  std::vector<Affine> index;  // Along each, by the tensor's dimensions.
};
Runs runs_of(const spec::Tensor& tensor);

class Accesses {
 public:
  // Its callers name a tensor by its place in `tensors`.
  Accesses(ir::Program& program, ir::Builder& builder, Coordinates& coordinates,
           const std::vector<spec::Tensor>& tensors)
      : program_(program), builder_(builder), coordinates_(coordinates), tensors_(tensors) {}

  // Nothing if its address is not affine. It has bounds if it may leave the tensor.
  std::optional<ir::Access> affine(spec::TensorId tensor, const Index& index);
  // With a condition in their place.
  // A dense tensor may be indexed in another shape.
  ir::Access computed(spec::TensorId tensor, const Index& index, const Dims& shape);
  // Gives 0 where the index leaves the tensor.
  ir::Value load(spec::TensorId tensor, const Index& index);

  // For a dense tensor of this shape, written at `index`: the order of the program's largest load along those
  // axes.
  [[nodiscard]] Dims strides_like_loads(const Dims& shape, const Index& index) const;

 private:
  ir::TensorId listed(spec::TensorId tensor);

  ir::Program& program_;
  ir::Builder& builder_;
  Coordinates& coordinates_;
  const std::vector<spec::Tensor>& tensors_;
};

}  // namespace hipkiln::lower
