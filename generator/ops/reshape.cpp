// Reshape between any two layouts. Where both sides can be cut into the same axes it is a plain strided copy.
#include <algorithm>
#include <utility>

#include "generator/ops/families.hpp"
#include "generator/ops/lowering.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops {
namespace {

using spec::element_count;
using spec::refuse;
using spec::show;

struct Run {
  std::int64_t extent;
  std::int64_t stride;
};

// The longest stretches of logical order that have one stride, outermost first.
std::vector<Run> runs_of(const spec::Tensor& tensor) {
  std::vector<Run> runs;
  for (std::size_t d = 0; d < tensor.shape.size(); ++d) {
    const Run next{tensor.shape[d], tensor.strides[d]};
    if (next.extent == 1) continue;
    if (!runs.empty() && runs.back().stride == static_cast<__int128>(next.stride) * next.extent) {
      runs.back() = {runs.back().extent * next.extent, next.stride};
    } else {
      runs.push_back(next);
    }
  }
  return runs;
}

// Takes `extent` elements off the inner end, and gives their stride.
std::int64_t split_off(std::vector<Run>& runs, std::int64_t extent) {
  const Run inner = runs.back();
  runs.pop_back();
  if (inner.extent != extent) runs.push_back({inner.extent / extent, inner.stride * extent});
  return inner.stride;
}

struct SharedAxes {
  Dims extents;
  Dims source_strides;
  Dims target_strides;
};

std::optional<SharedAxes> shared_axes(std::vector<Run> source, std::vector<Run> target) {
  SharedAxes shared;
  while (!source.empty()) {
    const std::int64_t extent = std::min(source.back().extent, target.back().extent);
    if (source.back().extent % extent != 0 || target.back().extent % extent != 0) return {};
    shared.extents.insert(shared.extents.begin(), extent);
    shared.source_strides.insert(shared.source_strides.begin(), split_off(source, extent));
    shared.target_strides.insert(shared.target_strides.begin(), split_off(target, extent));
  }
  return shared;
}

// Finds each element of `source` by dividing its place in logical order.
Value gather_in_order(Lowering& op, const spec::Tensor& source, const View& target) {
  const DType type = std::in_range<std::int32_t>(element_count(source.shape)) ? DType::i32 : DType::i64;
  const Dims weights = spec::row_major_strides(target.shape);
  ir::Affine place;
  for (int d = 0; d < target.rank(); ++d) place.terms.push_back({target.index[d].terms[0].axis, weights[d]});

  Value rest = op.position(type, place);
  std::vector<Value> index(source.shape.size());
  for (std::size_t d = index.size() - 1; d > 0; --d) {
    const Value extent = op.argument(type, {"extent " + std::to_string(d), source.shape[d]});
    const Value outer = call(Function::quotient, rest, extent);
    index[d] = rest - outer * extent;
    rest = outer;
  }
  index[0] = rest;
  return op.gather(op.id_of(source), index);
}

void move_in_order(Lowering& op, const spec::Tensor& source, const std::string& target_name,
                   const Dims& shape) {
  const std::int64_t count = element_count(source.shape);
  if (element_count(shape) != count) {
    refuse("shape {} has {} elements, but tensor '{}' of shape {} has {}", show(shape), element_count(shape),
           source.name, show(source.shape), count);
  }
  if (!op.has(target_name)) return;
  const spec::Tensor& target = op.output(target_name, shape, source.dtype);
  if (count == 0) return;
  if (const auto shared = shared_axes(runs_of(source), runs_of(target))) {
    const ir::Index index = op.loop_over(shared->extents).index;
    const Value value = op.fetch(source.name, {source.shape, index, shared->source_strides});
    op.write(target_name, {shape, index, shared->target_strides}, value, source.dtype);
  } else {
    const View view = op.loop_over(shape);
    op.write(target_name, view, gather_in_order(op, source, view), source.dtype);
  }
}

void reshape(Lowering& op) {
  const spec::Tensor& x = op.input("x");
  const auto& listed = op.attribute<Dims>("shape");
  if (std::ranges::count(listed, -1) > 1) refuse("'shape' {} has more than one -1", show(listed));
  Dims shape = listed;
  const auto unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  spec::check_shape("reshape", shape);
  if (unknown != shape.end()) {
    const std::int64_t known = element_count(shape);
    if (known == 0 || element_count(x.shape) % known != 0) {
      refuse("'shape' {}: no single extent for -1 gives the {} elements of x's shape {}", show(listed),
             element_count(x.shape), show(x.shape));
    }
    *unknown = element_count(x.shape) / known;
  }
  move_in_order(op, x, "y", shape);
}

void reshape_backward(Lowering& op) {
  const spec::Tensor& dy = op.input("dy");
  move_in_order(op, dy, "dx", op.required_shape("dx"));
}

}  // namespace

std::vector<OpInfo> reshape_ops() {
  return {
      {.name = "reshape",
       .summary = "the same elements in logical row-major order, for any strides of x and y",
       .attributes = {{.name = "shape",
                       .type = AttributeType::integers,
                       .summary = "y's shape; one extent may be -1, and 0 means 0",
                       .required = true}},
       .inputs = {needed("x", "any dtype and layout")},
       .outputs = {result("y", "as many elements as x")},
       .example =
           R"({"op":"reshape","shape":[3,-1],"tensors":{"x":{"dtype":"f32","shape":[4,6],"strides":[1,4]}}})",
       .lower = reshape},
      {.name = "reshape_backward",
       .summary = "the gradient of reshape",
       .inputs = {needed("dy", "the gradient of y")},
       .outputs = {result("dx", "needs its shape")},
       .example =
           R"({"op":"reshape_backward","tensors":{"dy":{"dtype":"f32","shape":[3,8]},"dx":{"shape":[4,6],"beta":1}}})",
       .lower = reshape_backward},
  };
}

}  // namespace hipkiln::ops
