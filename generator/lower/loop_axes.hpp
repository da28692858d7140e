// Chooses the loop axes that run over each dimension. Values fuse where they get the same ones.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "generator/ir/program.hpp"

namespace hipkiln::lower {

// For each family, the strides at which its dimensions are cut into several axes, so that reshapes stay
// affine.
using Cuts = std::map<int, std::set<std::int64_t>>;

class LoopAxes {
 public:
  struct Dimension {
    int family = 0;  // A negative one is the caller's own.
    int place = 0;   // From the right, which is where shapes meet.
    std::int64_t extent = 1;
  };

  // With `joins_strangers`, dimensions of different families share axes where their extents are equal.
  LoopAxes(Dims& extents, Cuts& cuts, bool joins_strangers)
      : extents_(extents), cuts_(cuts), joins_strangers_(joins_strangers) {}

  // An index that passes each place of the dimension once, along none of the `busy` axes, to which its own
  // are added.
  Affine walk(const Dimension& dimension, ir::AxisSet& busy);
  // The same along new axes, which come after all others.
  Affine new_walk(const Dimension& dimension);

  [[nodiscard]] bool is_walk(const Affine& index, std::int64_t extent) const;
  // Lets later walks of the dimension be this one.
  void remember(const Dimension& dimension, const Affine& index);

  // Asks that the axis be two, of which the inner has this extent. It takes effect when the program is built
  // again.
  void cut(int axis, std::int64_t inner_extent);
  [[nodiscard]] bool has_new_cuts() const { return !newly_cut_.empty(); }

  [[nodiscard]] const Dims& extents() const { return extents_; }

 private:
  struct Origin {
    int family = 0;
    std::int64_t stride = 1;
  };
  struct Walk {
    Dimension dimension;
    Affine index;
  };

  Dims& extents_;
  Cuts& cuts_;
  bool joins_strangers_;
  std::vector<Origin> origins_;              // Of each axis.
  std::multimap<std::int64_t, Walk> walks_;  // By extent.
  std::set<int> newly_cut_;
};

}  // namespace hipkiln::lower
