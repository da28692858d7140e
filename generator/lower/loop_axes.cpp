#include "generator/lower/loop_axes.hpp"

#include <algorithm>

#include "generator/ir/builder.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::lower {
namespace {

// Beyond it, divisions take the place of cuts, so that reductions still find axes.
constexpr int most_axes_for_cuts = 32;

}  // namespace

Affine LoopAxes::walk(const Dimension& dimension, ir::AxisSet& busy) {
  const Walk* best = nullptr;
  int best_score = 0;
  for (auto [entry, end] = walks_.equal_range(dimension.extent); entry != end; ++entry) {
    const Walk& known = entry->second;
    if (!joins_strangers_ && known.dimension.family != dimension.family) continue;
    const int score = (known.dimension.family == dimension.family ? 2 : 0) +
                      (known.dimension.place == dimension.place ? 1 : 0);
    if (score <= best_score || (ir::axes_of({&known.index, 1}) & busy) != 0) continue;
    best = &known;
    best_score = score;
  }
  Affine index = best ? best->index : new_walk(dimension);
  remember(dimension, index);
  busy |= ir::axes_of({&index, 1});
  return index;
}

Affine LoopAxes::new_walk(const Dimension& dimension) {
  Affine index;
  if (dimension.extent == 1) return index;
  std::set<std::int64_t>& strides = cuts_[dimension.family];
  strides.insert(1);
  std::int64_t reach = dimension.extent;
  for (auto stride = strides.rbegin(); stride != strides.rend(); reach = *stride++) {
    if (std::ssize(extents_) == ir::max_axes)
      spec::refuse("one kernel would need more than the limit of {} loop axes", ir::max_axes);
    index.terms.push_back({static_cast<int>(extents_.size()), *stride});
    extents_.push_back(reach / *stride);
    origins_.push_back({dimension.family, *stride});
  }
  return index;
}

bool LoopAxes::is_walk(const Affine& index, std::int64_t extent) const {
  std::vector<Affine::Term> terms = index.terms;
  std::ranges::sort(terms, {}, &Affine::Term::coefficient);
  std::int64_t reach = 1;
  for (const auto& [axis, coefficient] : terms) {
    if (axis >= ir::max_axes || coefficient != reach) return false;
    reach *= extents_[axis];
  }
  return index.constant == 0 && reach == extent;
}

void LoopAxes::remember(const Dimension& dimension, const Affine& index) {
  if (dimension.extent == 1) return;
  for (auto [entry, end] = walks_.equal_range(dimension.extent); entry != end; ++entry) {
    const Walk& known = entry->second;
    if (known.dimension.family == dimension.family && known.dimension.place == dimension.place &&
        known.index == index)
      return;
  }
  walks_.emplace(dimension.extent, Walk{dimension, index});
}

void LoopAxes::cut(int axis, std::int64_t inner_extent) {
  const auto [family, stride] = origins_[axis];
  // Two cuts that each divide a dimension need not divide each other.
  if (std::ssize(extents_) + std::ssize(newly_cut_) < most_axes_for_cuts && newly_cut_.insert(family).second)
    cuts_[family].insert(stride * inner_extent);
}

}  // namespace hipkiln::lower
