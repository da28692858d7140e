// The winners of `hipkiln tune`, as records in the kernel cache.
#pragma once

#include "generator/graph/graph.hpp"
#include "generator/plan/schedule.hpp"
#include "runtime/compiler/kernel_store.hpp"

namespace hipkiln::runtime {

// Keeps `tuning` for this program, with these shapes and strides, on the target's architecture.
void store_tuning(compiler::KernelStore& store, const graph::Graph& graph, const plan::Target& target,
                  const plan::Tuning& tuning);

// The schedule that `prepare` runs: with the stored tuning if there is one.
plan::Schedule stored_schedule(compiler::KernelStore& store, const graph::Graph& graph,
                               const plan::Target& target);

}  // namespace hipkiln::runtime
