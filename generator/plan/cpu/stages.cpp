#include "generator/plan/cpu/stages.hpp"

#include "generator/plan/cpu/maps.hpp"
#include "generator/plan/cpu/reductions.hpp"

namespace hipkiln::plan::cpu {

bool is_worth_chaining(const Stage& stage, const Planning& planning) {
  return planning.switch_on("chain", gains_from_chaining(stage, planning));
}

std::vector<Kernel> plan_stage(const Stage& stage, Planning& planning) {
  if (stage.reduced == 0) return {plan_map(stage, planning)};
  return plan_reduction(stage, planning);
}

std::vector<Tuning> alternatives(const Schedule& /*schedule*/) {
  return {{{"stream", 0}},
          {{"stream", 1}},
          {{"chain", 0}},
          {{"chain", 1}},
          {{"prefetch_bytes", 0}},
          {{"prefetch_bytes", 16 * kib}},
          {{"prefetch_pages", 1}},
          {{"cursors", 1}},
          {{"one_stretch", 0}},
          {{"overlap", 0}},
          {{"double_packs", 0}},
          {{"double_packs", 1}},
          {{"tile_bytes", 128}},
          {{"tile_bytes", 512}},
          {{"band_columns", 64}},
          {{"band_columns", 128}},
          {{"band_columns", 256}},
          {{"band_rows", 1024}},
          {{"band_rows", 2048}},
          {{"strip", 1024}},
          {{"task_bytes", 32 * kib}},
          {{"task_bytes", 512 * kib}}};
}

std::vector<std::string_view> strategy_names() {
  return {"map",        "column_map", "tiles",           "rows",         "chained_rows",
          "split_rows", "columns",    "chained_columns", "split_columns"};
}

}  // namespace hipkiln::plan::cpu
