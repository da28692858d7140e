// A random spec in the making: the draws that the ops' recipes share.
#pragma once

#include <hipkiln/spec.hpp>

#include <string>
#include <vector>

#include "cli/random/dice.hpp"
#include "cli/random/specs.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::cli {

class RandomSpecBuilder {
 public:
  RandomSpecBuilder(const RandomOptions& options, const Dice& seeded, Resize resize = {});

  DType any_dtype();
  DType floating_dtype();
  // Usually `dtype` itself.
  DType floating_like(DType dtype);

  // The shape of the op's largest tensor.
  Dims shape(DType dtype, int min_rank = 0, int rank_limit = spec::max_op_rank);
  // Another shape with the same number of elements.
  Dims refactor(const Dims& shape);
  // Some of the axes, in any order. A few count from the end.
  Dims axes(const Dims& shape);

  // Both add the tensor to the spec, in a random view.
  TensorSpec& input(const std::string& name, DType dtype, const Dims& shape);
  TensorSpec& output(const std::string& name, DType dtype, const Dims& shape, bool may_scale = true);

  void set(const std::string& attribute, Attribute value) { spec.attributes[attribute] = std::move(value); }

  // As Dice::chance, but never for a portable spec.
  bool exotic(double probability) { return !options_.portable && dice.chance(probability); }

  Dice dice;
  Spec spec;

 private:
  enum class Layout : std::uint8_t { dense, channels_last, mixed };

  Dims extents(double elements, int rank);
  TensorSpec& add(const std::string& name, DType dtype, const Dims& shape, bool is_output);
  const TensorSpec* input_to_overwrite(DType dtype, const Dims& shape);

  const RandomOptions& options_;
  Resize resize_;
  Layout layout_;
  std::vector<std::string> overwritable_;  // The inputs whose views an output could have.
};

// `shape` with `axes` dropped, or kept at size 1.
Dims reduced_shape(const Dims& shape, const Dims& axes, bool keep);

// Fills in a spec of any op, from its example in the op table.
void draw_from_example(RandomSpecBuilder& builder);

// Both fill in a `fused` spec. The second's program is short, and has gathers, scatters, scans, sorts or
// draws.
void draw_program(RandomSpecBuilder& builder);
void draw_indexing_program(RandomSpecBuilder& builder);

}  // namespace hipkiln::cli
