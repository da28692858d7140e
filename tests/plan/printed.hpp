// Small fused programs, and what each IR prints for them.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <string_view>

#include "generator/ir/print.hpp"
#include "generator/ir/verify.hpp"
#include "generator/lower/lower.hpp"
#include "generator/ops/graph_of.hpp"

namespace hipkiln::test {

inline graph::Graph graph_of(std::string_view spec) { return ops::graph_of(parse_spec(spec)); }

// Each input is f32 and has this shape. `output` may be one of them.
inline graph::Graph fused(const std::string& text, const Dims& shape, std::string_view inputs = "x",
                          const std::string& output = "y") {
  Spec spec{.op = "fused", .attributes = {{"program", text}}};
  for (const char name : inputs) spec.tensors[std::string(1, name)] = TensorSpec{DType::f32, shape};
  spec.tensors.emplace(output, TensorSpec{});
  return ops::graph_of(spec);
}

inline std::string printed(const graph::Graph& graph) {
  return fmt::format("{}", fmt::join(lines_of(graph), "; "));
}

inline std::string printed(const ir::Program& program) {
  verify(program);
  return fmt::format("{}", fmt::join(lines_of(program), "; "));
}

// The loop programs, with " | " between them.
inline std::string lowered(const graph::Graph& graph) {
  std::string text;
  for (const ir::Program& program : lower::lower(graph).programs)
    text += (text.empty() ? "" : " | ") + printed(program);
  return text;
}

}  // namespace hipkiln::test
