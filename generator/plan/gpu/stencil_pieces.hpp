// The operands of an unrolled body are single elements. Those that move together become one operand of the
// kernel, and those of them that fill an aligned vector one piece.
#pragma once

#include <span>
#include <vector>

#include "generator/plan/gpu/config.hpp"

namespace hipkiln::plan::gpu {

class StencilPieces {
 public:
  explicit StencilPieces(const Body& body);

  // Sends stores that follow one another through shared memory, as far as `room` bytes a thread go. Returns
  // the bytes taken.
  int stage_runs(int room);
  // What templates/gpu/stencil.hip needs to know of the pieces.
  void add_to(KernelConfig& config) const;

  [[nodiscard]] const Nest& nest() const { return nest_; }

 private:
  struct Piece {
    int operand = 0;
    int first = 0;  // Element.
    int width = 1;
    int start = 0;  // These are TilePiece's members.
    int shift = 0;
    int run_length = 1;
    int place_in_run = 0;
    int on_chip = 0;
  };

  [[nodiscard]] bool starts_a_vector(std::span<const int> elements, int width) const;
  [[nodiscard]] bool follows(const Piece& before, const Piece& piece) const;
  void add_pieces(int k, std::vector<int> members);
  void add_offsets(std::span<Piece> pieces);

  const std::vector<Operand>& elements_;
  Nest nest_;
  std::vector<Route> routes_;
  std::vector<Piece> pieces_;
  Dims offsets_;
  std::vector<Dims> places_;  // Of each element: its piece, and its lane there.
};

}  // namespace hipkiln::plan::gpu
