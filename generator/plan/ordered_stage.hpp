// The subject of a stage that keeps an order, or is for a general kernel, on either backend.
#pragma once

#include "generator/plan/nest.hpp"

namespace hipkiln::plan {

template <Work work>
struct OrderedStage {
  explicit OrderedStage(const Stage& stage) : body(make_body(stage)), nest(make_nest(body)) {}

  Body body;
  Nest nest;
};

using GeneralStage = OrderedStage<Work::reduce>;
using ScanStage = OrderedStage<Work::scan>;
using SortStage = OrderedStage<Work::sort>;
using ScatterStage = OrderedStage<Work::scatter>;

}  // namespace hipkiln::plan
