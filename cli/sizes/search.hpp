// Finds the kernels that a program needs at many sizes, by planning a sample of them until none has anything
// new. The sample depends only on the spec, so every machine draws the same.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/cases.hpp"
#include "cli/sizes/resizing.hpp"

namespace hipkiln::cli {

// Says whether the spec needed anything that the earlier ones didn't.
using Visit = std::function<bool(const Spec& spec)>;

// `--range`: extents of a recording that stand for ranges.
class RecordedRanges {
 public:
  // Throws SpecError for a text that isn't "8=1..64", or an extent that none of the specs has. Names on
  // standard error the specs that no range changes.
  RecordedRanges(const std::vector<std::string>& texts, const std::vector<Entry>& entries);

  [[nodiscard]] bool apply_to(const Entry& entry) const { return !ranges_.empty() || entry.test_case.ranges; }
  // Visits the entry's spec, and others within these ranges and those of its `vary`.
  void search(const Entry& entry, const Visit& visit) const;

 private:
  // The ways in which an extent of a spec may be a size.
  struct Reading {
    std::set<std::int64_t> factors;
    std::vector<Size> sizes = {};
  };
  using Readings = std::map<std::int64_t, Reading>;

  [[nodiscard]] Readings readings_of(const Spec& spec) const;
  void report_unreached(const std::vector<Entry>& entries) const;

  std::map<std::int64_t, scalar::Range> ranges_;
  // An extent, and those of `ranges_` that it is in proportion to: itself, or the factors that were
  // flattened.
  std::map<std::int64_t, std::set<std::int64_t>> factors_;
};

Option range_option(std::vector<std::string>& texts);

// Both visit the spec at other extents: 1, a few, odd and even, and up to more than a device holds. The first
// changes only those that a batch size or a sequence length would be.
void search_leading_sizes(const Spec& spec, const std::vector<Size>& sizes, const Visit& visit);
void search_all_sizes(const Spec& spec, const std::vector<Size>& sizes, const Visit& visit);

}  // namespace hipkiln::cli
