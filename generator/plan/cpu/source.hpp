// A kernel's text: its Op, the Config that the templates read, and its entry point.
#pragma once

#include <string>

#include "generator/plan/arguments.hpp"
#include "generator/plan/cpu/draft.hpp"
#include "generator/plan/cpu/routes.hpp"

namespace hipkiln::plan::cpu {

struct Parts {
  const Draft& draft;
  const Body& body;
  const Nest& nest;
  const Routes& routes;
  const Geometry& geometry;
};

// `kernel` has its name and arguments already.
std::string source_of(const Kernel& kernel, const Parts& parts, const Planning& planning);

}  // namespace hipkiln::plan::cpu
