#include "generator/plan/list_entry.hpp"

#include <algorithm>

#include "generator/plan/arguments.hpp"

namespace hipkiln::plan {
namespace {

// Every width divides it, and it is too long to stay in a core's cache.
constexpr std::int64_t typical_length = std::int64_t{1} << 22;

}  // namespace

std::optional<Decline> ListEntry::objection() const {
  const auto is_dense_or_uniform = [](std::int64_t stride) { return stride == 0 || stride == 1; };
  const bool is_one_run =
      nest.reduced.size() == 1 && std::ranges::all_of(nest.reduced.front().strides, is_dense_or_uniform);
  const bool uses_indices =
      body.gathered_bytes > 0 ||
      std::ranges::count(parameters_of(body), Parameter::Kind::faults, &Parameter::kind) > 0 ||
      std::ranges::any_of(nest.operands, &Operand::is_position);
  return first_of({{!is_one_run, "its operands aren't all dense in one order"},
                   {uses_indices, "it computes with indices"},
                   {std::ranges::count(nest.operands, workspace_buffer, &Operand::buffer) > 0,
                    "it uses the workspace, which entries take by turns"},
                   {nest.needs_wide_indices(), "it is too long for 32-bit indices"}});
}

Nest ListEntry::typical_nest() const {
  Nest typical = nest;
  Axis& run = typical.reduced.front();
  if (run.extent > 1) run.extent = typical_length;
  for (std::size_t k = 0; k < typical.operands.size(); ++k) {
    Operand& operand = typical.operands[k];
    operand.alignment = full_alignment;
    operand.offset = 0;
    operand.footprint = operand.bytes() * (run.strides[k] == 0 ? 1 : run.extent);
  }
  return typical;
}

std::optional<ListEntry> as_list_entry(const Stage& stage) {
  if (stage.program.specialize != Specialize::list || stage.reduced != 0) return std::nullopt;
  Body body = make_body(stage);
  Nest nest = make_nest(body);
  return ListEntry{.body = std::move(body), .nest = std::move(nest)};
}

}  // namespace hipkiln::plan
