// A map that is one entry of a list. Its kernel takes addresses and lengths as rows of a table, so its source
// says nothing of the entry's size or alignment, and one launch can take many entries.
#pragma once

#include <optional>
#include <string_view>

#include "generator/plan/decline.hpp"
#include "generator/plan/nest.hpp"

namespace hipkiln::plan {

inline constexpr std::string_view list_strategy = "list_map";

// All its axes are in `nest.reduced`.
struct ListEntry {
  Body body;
  Nest nest;

  [[nodiscard]] std::int64_t length() const { return points_in(nest.reduced); }
  // Why an address for each operand and a length don't say all there is to know of it.
  [[nodiscard]] std::optional<Decline> objection() const;
  // The nest as it would be at one long length, with every operand aligned. Choices that are made for it suit
  // all entries alike.
  [[nodiscard]] Nest typical_nest() const;
};

// Nothing unless the stage is a map, of a spec that is specialised for lists.
std::optional<ListEntry> as_list_entry(const Stage& stage);

}  // namespace hipkiln::plan
