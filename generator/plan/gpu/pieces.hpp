// Chooses how many neighbouring elements a thread handles at once, and how each operand's are moved: the
// planner's side of templates/gpu/pieces.hip and runs.hip.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "generator/plan/geometry.hpp"
#include "generator/plan/nest.hpp"

namespace hipkiln::plan::gpu {

constexpr int vector_bytes = 16;
constexpr int line_bytes = 128;
constexpr int sector_bytes = 32;  // The least that memory delivers.

enum class Access : std::uint8_t { aligned, unaligned, broadcast, strided, position, sign, special };

enum class Fit : std::uint8_t { exact, peeled, overlapping };

struct Route {
  Access access = Access::strided;
  bool backwards = false;
  int width = 1;  // Elements an access.
  int on_chip = -1;
  int register_step = -1;  // The first step that reads it, if it stays in registers from then on.
  bool is_bounded = false;
  bool straddles = true;  // A bound may hold for only a part of a piece.
  bool is_still = false;  // All elements of a piece are the same.
  bool streams = false;   // Its lines needn't stay in the cache.
  bool counts = false;    // A position that goes up by 1 from a multiple of the width.
};

struct Pieces {
  int width = 1;
  bool peeled = false;        // They start wherever the nest's primary operand is aligned, and leave edges.
  std::vector<Route> routes;  // One an operand.
  bool overlaps = false;      // A run's last piece moves back, to end with the run.

  [[nodiscard]] Fit fit() const { return peeled ? Fit::peeled : overlaps ? Fit::overlapping : Fit::exact; }
  // Whether a piece of operand k can go to shared memory as it lies, in one access.
  [[nodiscard]] bool can_copy(int k) const {
    return !routes[k].is_bounded &&
           (width == 1 || (routes[k].access == Access::aligned && !routes[k].backwards));
  }
};

// Pieces lie along the first of `axes`, which are all the axes of the nest, in any order.
Route route_of(const Nest& nest, std::span<const Axis> axes, int operand, int width, bool peeled = false);
Pieces pieces_of(const Nest& nest, std::span<const Axis> axes, int width, bool peeled = false);

// The width at which the largest contiguous element type fills a vector.
int full_width(const Nest& nest, const Axis& along);

Pieces choose_pieces(const Nest& nest, std::span<const Axis> axes, int widest, bool may_peel);
// For inputs alone, in runs that start anywhere and that `width` needn't divide.
Pieces overlapping_pieces(const Nest& nest, std::span<const Axis> axes, int width);

// The bytes a point of the large operands that are read, or else written: what a thread has in flight.
int bytes_in_flight(const Nest& nest);

std::int64_t slots_in(std::span<const Axis> axes, int width);
std::int64_t edges_in(std::span<const Axis> axes, const Pieces& pieces);
Geometry runs_geometry(std::span<const Axis> axes, const Pieces& pieces);

Axes joined(const Axes& inner, const Axes& outer);

}  // namespace hipkiln::plan::gpu
