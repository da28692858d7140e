// A test double of the CUDA driver, with two sm_90 devices. It runs no kernel: it reads the real CUBIN,
// refuses a launch that the driver's documentation forbids, and logs the others.
#pragma once

#include <hipkiln/export.h>

#include <atomic>
#include <string>
#include <vector>

namespace cuda_test_double {

struct Launch {
  std::string kernel;
  int argument_bytes = 0;  // As the CUBIN has it.
  unsigned grid_x = 0;
  unsigned shared_bytes = 0;
  unsigned cluster = 1;
  bool may_overlap = false;
  bool is_cooperative = false;
  void* stream = nullptr;
};

struct State {
  std::vector<Launch> launches;
  unsigned largest_cluster = 16;  // A part of a GPU, under MIG, runs only smaller ones.
  int units = 132;
  int most_blocks_a_unit = 32;
  std::atomic<int> live_modules = 0;
};

HIPKILN_API State& state();
HIPKILN_API void*& current_context();

}  // namespace cuda_test_double
