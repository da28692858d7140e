// Small hand-written kernels, right and wrong, for `sim` to run or to catch.
#include <fmt/format.h>
#include <hipkiln/hipkiln.hpp>

#include <array>
#include <numeric>

#include "device/support.hpp"
#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

constexpr int threads = 128;

// Its body has x, y, the thread's index t, and checked accesses of any type.
constexpr const char* frame = R"(#define HK_WAVE {}
#include "gpu/cluster.hip"
using namespace hk;
using Four = int __attribute__((ext_vector_type(4)));
template <class T = int> T get(const int* at) {{
  HK_ACCESS(Space::global, at, sizeof(T), sizeof(T), false);
  return *(const T*)at;
}}
void put(int* at, int value) {{ HK_ACCESS(Space::global, at, 4, 4, true); *at = value; }}
int peek(const int* at) {{ HK_ACCESS(Space::shared, at, 4, 4, false); return *at; }}
void poke(int* at, int value) {{ HK_ACCESS(Space::shared, at, 4, 4, true); *at = value; }}
int* of_block(int* at, int rank) {{ return (int*)in_block((u8*)at, rank); }}
struct Arguments {{ int *x, *y; }};
extern "C" __global__ void probe(Arguments arguments) {{
  auto [x, y] = arguments;
  int* tile = (int*)shared_memory();
  const int t = thread_index();
  {}
}}
)";

struct Probe {
  Probe() { std::iota(x.begin(), x.end(), 0); }

  void run(std::string_view body) {
    const Context context(device, {.sim_reverse = reverse});
    kernel.definition = fmt::format(frame, runtime::target_of(context)->wave_size, body);
    const graph::Graph graph{.tensors = {{"x", DType::i32, {threads}, {1}},
                                         {"y", DType::i32, {threads}, {1}, 0, full_alignment, true}}};
    runtime::prepare_schedule(context, graph, {.kernels = {kernel}}).launch({x.data(), y.data()});
  }

  std::string device = "sim:gfx90a";
  bool reverse = false;
  plan::Kernel kernel{.name = "probe",
                      .block = threads,
                      .shared_bytes = 4 * threads,
                      .arguments = std::vector<std::byte>(16),
                      .pointers = {{0, 0}, {8, 1}}};
  alignas(16) std::array<int, threads> x = {};
  std::array<int, threads> gap = {};
  alignas(16) std::array<int, threads> y = {};
};

TEST_CASE_FIXTURE(Probe, "sim: a missing barrier is a race, in either order") {
  for (const bool order : {false, true}) {
    reverse = order;
    CHECK_REFUSES(DeviceError, "race", run("poke(tile + t, get(x + t)); put(y + t, peek(tile + 127 - t));"));
    CHECK_REFUSES(DeviceError, "race",
                  run("poke(tile + t, 0); block_barrier(); poke(tile + t, peek(tile + (t ^ 64)));"));
    run("poke(tile + t, get(x + t)); block_barrier(); put(y + t, peek(tile + 127 - t));");
    CHECK(std::equal(x.rbegin(), x.rend(), y.begin()));
  }
}

TEST_CASE_FIXTURE(Probe, "sim: a barrier or shuffle that some threads skip") {
  CHECK_REFUSES(DeviceError, "barrier that other threads skip", run("if (t < 100) block_barrier();"));
  CHECK_REFUSES(DeviceError, "shuffle that other threads skip", run("if (t != 70) exchange_word(t, 1);"));
}

TEST_CASE_FIXTURE(Probe, "sim: shuffles stay in the target's wave") {
  run("put(y + t, exchange_word(t, 33));");
  CHECK(y[0] == 33);
  CHECK(y[100] == 69);
  device = "sim:gfx1030";
  run("put(y + t, exchange_word(t, 33));");
  CHECK(y[0] == 1);
  CHECK(y[100] == 101);
}

TEST_CASE_FIXTURE(Probe, "sim: misaligned and stray accesses fault before they happen") {
  CHECK_REFUSES(DeviceError, "misaligned global read of 16", run("put(y + t, get<Four>(x + 1).x);"));
  CHECK_REFUSES(DeviceError, "thread 127 of block (0, 0): global write", run("put(y + t + 1, 5);"));
  CHECK_REFUSES(DeviceError, "outside the outputs", run("put(y - 1, 5);"));
  CHECK(gap.back() == 0);
  CHECK_REFUSES(DeviceError, "outside the outputs", run("put(x + t, 5);"));
  CHECK(x[0] == 0);
  CHECK_REFUSES(DeviceError, "outside the tensors", run("put(y + t, get(x + t + 1));"));
  CHECK_REFUSES(DeviceError, "outside the launch's 512 bytes", run("poke(tile + t + 1, 0);"));
}

TEST_CASE_FIXTURE(Probe, "sim: shared memory starts poisoned, and the order can be reversed") {
  run("put(y + t, peek(tile + t));");
  CHECK(y[3] == -1);
  kernel.grid_x = 3;
  run("put(y, 1000 * block_x() + t);");
  CHECK(y[0] == 2127);
  reverse = true;
  run("put(y, 1000 * block_x() + t);");
  CHECK(y[0] == 0);
}

TEST_CASE_FIXTURE(Probe, "sim: a launch past the target's limits") {
  SUBCASE("threads") { kernel.block = 1025; }
  SUBCASE("shared memory") { kernel.shared_bytes = 65537; }
  SUBCASE("AMD's grid") { kernel.grid_x = 1 << 25; }
  SUBCASE("no grid") { kernel.grid_x = 0; }
  SUBCASE("a cluster") { kernel.grid_x = kernel.cluster = 2; }
  SUBCASE("NVIDIA's grid") { device = "sim:sm_90", kernel.grid_y = 65536; }
  CHECK_REFUSES(DeviceError, "past the target's limits", run(""));
}

TEST_CASE_FIXTURE(Probe, "sim: arguments of another size than the kernel's") {
  kernel.arguments.resize(24);
  CHECK_REFUSES(DeviceError, "takes 16 bytes of arguments", run(""));
}

TEST_CASE_FIXTURE(Probe, "sim: a cluster's blocks read each other between two barriers") {
  device = "sim:sm_90";
  kernel.grid_x = 4;
  kernel.cluster = 2;
  const std::string write = "poke(tile + t, 1000 * block_x() + t);";
  const std::string meet = "cluster_arrive(); cluster_wait();";
  const std::string read = "if (t == 5) put(y + block_x(), peek(of_block(tile + 9, 1 - block_x() % 2)));";
  for (const bool order : {false, true}) {
    reverse = order;
    run(fmt::format("{0}{1}{2}{1}", write, meet, read));
    CHECK(y[0] == 1009);
    CHECK(y[3] == 2009);
    CHECK_REFUSES(DeviceError, "race", run(fmt::format("{}{}{}", write, read, meet)));
    CHECK_REFUSES(DeviceError, "may still use its shared memory",
                  run(fmt::format("{}{}{}", write, meet, read)));
  }
}

}  // namespace
}  // namespace hipkiln
