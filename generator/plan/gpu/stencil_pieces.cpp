#include "generator/plan/gpu/stencil_pieces.hpp"

#include <algorithm>
#include <map>

#include "generator/plan/gpu/stencil_tile.hpp"

namespace hipkiln::plan::gpu {

StencilPieces::StencilPieces(const Body& body) : elements_(body.operands), places_(elements_.size()) {
  std::vector<Operand>& operands = nest_.operands;
  std::vector<std::vector<int>> members;
  for (int e = 0; e < std::ssize(elements_); ++e) {
    const auto is_alike = [&](const Operand& operand) { return move_together(operand, elements_[e]); };
    const std::size_t k = std::ranges::find_if(operands, is_alike) - operands.begin();
    if (k == members.size()) {
      members.emplace_back();
      operands.push_back(elements_[e]);
    }
    members[k].push_back(e);
  }
  for (const std::int64_t extent : body.program().extents) {
    Axis axis{.extent = extent};
    for (const Operand& operand : operands) axis.strides.push_back(operand.strides[nest_.reduced.size()]);
    nest_.reduced.push_back(std::move(axis));
  }
  nest_.kept = {{.strides = Dims(members.size())}};
  if (nest_.reduced.empty()) nest_.reduced = nest_.kept;
  for (int k = 0; k < std::ssize(members); ++k) add_pieces(k, std::move(members[k]));
  const auto weight = [](const Operand& operand) { return std::pair(operand.written, operand.footprint); };
  nest_.primary = static_cast<int>(std::ranges::max_element(operands, {}, weight) - operands.begin());
}

bool StencilPieces::starts_a_vector(std::span<const int> elements, int width) const {
  const Operand& first = elements_[elements.front()];
  const auto is_aligned = [&](std::int64_t offset) { return offset % width == 0; };
  if (first.is_position || std::ssize(elements) < width || first.alignment < width * first.bytes() ||
      !is_aligned(first.offset) || !std::ranges::all_of(first.strides, is_aligned))
    return false;
  for (int lane = 1; lane < width; ++lane) {
    const Operand& next = elements_[elements[lane]];
    if (next.offset != first.offset + lane || next.bounds != first.bounds) return false;
  }
  return true;
}

void StencilPieces::add_pieces(int k, std::vector<int> members) {
  std::ranges::stable_sort(members, {},
                           [&](int e) { return std::tie(elements_[e].bounds, elements_[e].offset); });
  Operand& operand = nest_.operands[k];
  operand.bounds.clear();
  operand.footprint = 0;
  for (const int e : members) {
    operand.offset = std::min(operand.offset, elements_[e].offset);
    operand.footprint += elements_[e].footprint;
  }
  for (const int e : members) operand.reach = std::max(operand.reach, elements_[e].offset - operand.offset);
  operand.footprint = std::min(operand.footprint, (nest_.span_of(k) + 1) * operand.bytes());

  Route& route = routes_.emplace_back(Route{operand.is_position ? Access::position : Access::special});
  const std::size_t first_piece = pieces_.size();
  for (std::span<const int> rest = members; !rest.empty();) {
    int width = vector_bytes / operand.bytes();
    while (width > 1 && !starts_a_vector(rest, width)) width /= 2;
    for (int lane = 0; lane < width; ++lane) places_[rest[lane]] = {std::ssize(pieces_), lane};
    pieces_.push_back({k, rest.front(), width});
    route.width = std::max(route.width, width);
    rest = rest.subspan(width);
  }
  add_offsets(std::span(pieces_).subspan(first_piece));
}

// An instruction adds a constant to its address for nothing.
void StencilPieces::add_offsets(std::span<Piece> pieces) {
  const Operand& operand = nest_.operands[pieces.front().operand];
  std::multimap<std::int64_t, Piece*> by_offset;
  for (Piece& piece : pieces) by_offset.emplace(elements_[piece.first].offset - operand.offset, &piece);
  std::int64_t end = -1;
  for (const auto& [offset, piece] : by_offset) {
    if (offset > end || operand.is_position) offsets_.push_back(offset);
    piece->start = static_cast<int>(offsets_.size()) - 1;
    piece->shift = static_cast<int>(offset - offsets_.back());
    end = std::max(end, offset + piece->width);
  }
}

bool StencilPieces::follows(const Piece& before, const Piece& piece) const {
  const Operand& a = elements_[before.first];
  const Operand& b = elements_[piece.first];
  return before.operand == piece.operand && before.width == piece.width && a.bounds == b.bounds &&
         a.offset + before.width == b.offset;
}

int StencilPieces::stage_runs(int room) {
  int taken = 0;
  for (std::span<Piece> rest = pieces_; !rest.empty();) {
    const auto ends = [&](const Piece& before, const Piece& piece) { return !follows(before, piece); };
    const auto length = static_cast<int>(
        std::min(std::ranges::adjacent_find(rest, ends) - rest.begin() + 1, std::ssize(rest)));
    const Operand& operand = nest_.operands[rest.front().operand];
    const int run_bytes = length * rest.front().width * operand.bytes();
    const int bytes = run_bytes + static_cast<int>(sizeof(std::int64_t));
    // Within a sector, the neighbours' stores meet anyway.
    if (operand.written && length > 1 && run_bytes >= sector_bytes && taken + bytes <= room) {
      for (int place = 0; place < length; ++place) {
        rest[place].run_length = length;
        rest[place].place_in_run = place;
        rest[place].on_chip = taken;
      }
      taken += bytes;
    }
    rest = rest.subspan(length);
  }
  return taken;
}

void StencilPieces::add_to(KernelConfig& config) const {
  Table pieces{"TilePiece", "piece"};
  Table bounds{"Bound", "bound"};
  for (const Piece& piece : pieces_) {
    const std::vector<Bound>& own = elements_[piece.first].bounds;
    pieces.rows.push_back({piece.operand, piece.width, piece.start, piece.shift, std::ssize(bounds.rows),
                           std::ssize(own), piece.run_length, piece.place_in_run, piece.on_chip});
    for (const Bound& bound : own)
      bounds.rows.push_back({places_[bound.operand].front(), bound.is_negative ? 1 : 0});
  }
  config.set("offsets", offsets_.size());
  config.pieces.routes = routes_;
  config.geometry.add_array("offset", offsets_);
  config.set("pieces", pieces_.size());
  config.tables = {std::move(pieces), std::move(bounds), {"TileElement", "element", places_}};
  config.add_detail("pieces a thread", std::ssize(pieces_));
}

}  // namespace hipkiln::plan::gpu
