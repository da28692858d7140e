// A fused program's text to a graph.
#pragma once

#include <hipkiln/spec.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "generator/graph/builder.hpp"

namespace hipkiln::language {

inline constexpr std::size_t max_program_tensors = 1024;

// The tensors that a program's names may stand for. Those that read or declare one throw SpecError if it
// isn't fit.
class Tensors {
 public:
  virtual ~Tensors() = default;

  [[nodiscard]] virtual std::vector<std::string_view> names()
      const = 0;  // With the outputs that are dropped.
  [[nodiscard]] virtual bool has(const std::string& name) const = 0;
  [[nodiscard]] virtual const Dims* given_shape(const std::string& name) const = 0;

  virtual graph::Value read(const std::string& name, bool is_updated) = 0;
  // Returns its dtype.
  virtual DType declare_output(const std::string& name, const Dims& shape, DType default_dtype,
                               std::optional<std::int64_t> greatest_index) = 0;
  virtual void write(const std::string& name, graph::Value value) = 0;
};

// Throws SpecError, with the place in the program where there is one.
void translate(std::string_view program, const Scalars& scalars, Tensors& tensors, graph::Builder& builder);

}  // namespace hipkiln::language
