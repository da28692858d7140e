// Guard bytes show only stray stores. Here each buffer touches a page that can't be read, so a stray load
// ends the test.
#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "cli/cases.hpp"
#include "cli/data/values.hpp"
#include "cli/runner/check.hpp"

namespace hipkiln {
namespace {

// Pages between two that can't be read.
class Fenced {
 public:
  explicit Fenced(std::size_t bytes)
      : size_((bytes + page_ - 1) / page_ * page_),
        start_(static_cast<std::byte*>(
            mmap(nullptr, size_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    REQUIRE(mprotect(start_ + page_, size_, PROT_READ | PROT_WRITE) == 0);
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { munmap(start_, size_ + 2 * page_); }

  [[nodiscard]] std::span<std::byte> memory() const { return {start_ + page_, size_}; }

 private:
  std::size_t page_ = sysconf(_SC_PAGESIZE);
  std::size_t size_;
  std::byte* start_;
};

// Runs with every buffer against its first fence, and then as near its last as a plan's alignment allows.
void run_between_fences(const Context& context, const cli::Entry& entry) {
  constexpr std::size_t alignment = 16;
  INFO(to_json(entry.test_case.spec));
  const graph::Graph graph = entry.graph();
  const Plan plan = context.prepare(entry.test_case.spec);
  const Buffer workspace = context.allocate(plan.workspace_bytes());
  for (const bool is_last : {false, true}) {
    std::deque<Fenced> pages;
    std::vector<const void*> buffers;
    for (spec::TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
      cli::HostTensor host(graph.tensors[id]);
      host.fill_bytes(std::byte{0});
      cli::fill_values(host, entry.test_case, graph, id, {});
      const std::size_t bytes = (host.buffer().size() + alignment - 1) / alignment * alignment;
      const std::span<std::byte> memory = pages.emplace_back(bytes).memory();
      const std::span<std::byte> buffer = is_last ? memory.last(bytes) : memory;
      std::ranges::copy(host.buffer(), buffer.begin());
      buffers.push_back(buffer.data());
    }
    CHECK_NOTHROW(plan.launch(buffers, workspace.as_workspace()));
  }
}

TEST_CASE("no strategy or random spec reads outside its buffers") {
  const Context context("cpu");
  for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) run_between_fences(context, entry);
  for (const cli::Entry& entry : cli::random_entries({}, 150)) run_between_fences(context, entry);
}

TEST_CASE("a short run with gaps is read only up to its last element") {
  const Context context("cpu");
  for (const DType dtype : {DType::f64, DType::f32, DType::u8}) {
    for (const std::int64_t extent : {2, 3, 4, 7, 8}) {
      for (std::int64_t stride = 2; stride <= 8; ++stride) {
        // The offset brings the last element to the end of 64, and so against the fence.
        const TensorSpec x{.dtype = dtype,
                           .shape = Dims{extent},
                           .strides = Dims{stride},
                           .offset = 63 - (extent - 1) * stride};
        const cli::Entry entry{.test_case = {.spec = {.op = "copy", .tensors = {{"x", x}}}}};
        run_between_fences(context, entry);
        CHECK_FALSE(cli::check_case(context, entry.test_case, {}));
      }
    }
  }
}

}  // namespace
}  // namespace hipkiln
