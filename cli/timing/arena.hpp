// One allocation that every timed case reuses, filled on the device so that no large tensor crosses the bus.
#pragma once

#include <hipkiln/context.hpp>

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "generator/ops/op_table.hpp"
#include "generator/spec/spec_file.hpp"

namespace hipkiln::cli {

class Arena {
 public:
  explicit Arena(Context context) : context_(std::move(context)) {}

  // Lays out the case's tensors, in place of the last case's, and gives their buffers. They get values that
  // suit the op, the same on every call; outputs get some too.
  std::vector<const void*> place(const spec::Case& test_case, const graph::Graph& graph);

  // Copies out of one of the buffers that `place` gave.
  void download(const void* buffer, std::span<std::byte> into) const;

  Workspace workspace(std::size_t bytes);

 private:
  void reserve(Buffer& buffer, std::size_t bytes) const;
  void repeat_pattern(DType dtype, ops::ValueHint hint, std::size_t start, std::size_t bytes);

  Context context_;
  Buffer memory_;
  Buffer workspace_;
  std::map<std::pair<DType, ops::ValueHint>, Buffer> patterns_;
};

}  // namespace hipkiln::cli
