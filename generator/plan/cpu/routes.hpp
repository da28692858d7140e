// How each operand's packs travel between memory and registers: Operand of templates/cpu/access.hip.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "generator/plan/cpu/tiling.hpp"

namespace hipkiln::plan::cpu {

enum class Streaming : std::uint8_t { none, lines, stretch, inner };

// How far an operand is prefetched, in bytes.
struct Prefetch {
  std::int64_t ahead = 0;
  std::int64_t last_ahead = 0;  // In the last sweep of a row.
};

struct Route {
  std::optional<int> step;  // Elements between lanes, where that is compiled in.
  Streaming streaming = Streaming::none;
  // The outputs that fill each other's gaps with this one, by address. The first stores them all.
  std::vector<int> zipped;

  int prefetched_pages = 0;  // How many at a time; 0 for no prefetches.
  bool fetches_ends = false;
  Prefetch prefetch;
  Prefetch lone_prefetch;  // On a core that reads one stretch of memory at a time.
};
using Routes = std::vector<Route>;

Routes routes_of(const Tiling& tiling, const Body& body, const Nest& nest, const Planning& planning);

bool any_streams(const Routes& routes);

}  // namespace hipkiln::plan::cpu
