// Writes a group of stores as one loop program, in which views have become index arithmetic.
#pragma once

#include <span>

#include "generator/ir/program.hpp"
#include "generator/lower/grouping.hpp"

namespace hipkiln::lower {

// In both, Program::buffers holds places in Places::tensors.
ir::Program loop_program(const graph::Graph& graph, std::span<const Root> roots, Places& places);
ir::Program copying_program(const graph::Graph& graph, const Copy& copy, const Places& places);

}  // namespace hipkiln::lower
