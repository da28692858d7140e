// What kernels read and write, as `sim` counts it. A thread past the end of a row or tile reads its last
// piece again, so the counts are exact only for sizes that the threads divide.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <vector>

#include "generator/spec/layout.hpp"
#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

std::int64_t bytes_of(const TensorLayout& tensor) {
  return spec::element_count(tensor.shape) * size_of(tensor.dtype);
}

// One launch of a spec on `sim`.
class Counted {
 public:
  Counted(const std::string& target, const std::string& spec, const plan::Tuning& tuning = {})
      : context_("sim:" + target), plan_(runtime::prepare(context_, parse_spec(spec), tuning)) {
    std::vector<Buffer> memory;
    std::vector<const void*> buffers;
    for (const TensorLayout& tensor : plan_.tensors()) {
      const std::vector<std::byte> zeros(tensor.buffer_bytes);
      memory.push_back(context_.allocate(zeros.size()));
      memory.back().upload(zeros.data(), zeros.size());
      buffers.push_back(memory.back().data());
      largest_ = std::max(largest_, bytes_of(tensor));
    }
    const Buffer workspace = context_.allocate(plan_.workspace_bytes());
    traffic_ = runtime::count_traffic(
        [&](Stream stream) { plan_.launch(buffers, workspace.as_workspace(), stream); });
    REQUIRE(traffic_.size() == kernels().size());
  }

  [[nodiscard]] const std::vector<plan::Kernel>& kernels() const {
    return runtime::schedule_of(plan_).kernels;
  }
  [[nodiscard]] const std::vector<runtime::KernelTraffic>& traffic() const { return traffic_; }

  // How many times over all the kernels together read the tensor.
  [[nodiscard]] double reads_of(std::string_view name) const { return passes(name, &runtime::Traffic::read); }

  // `slack` is the share of an input that threads past an edge may read again.
  void check_one_pass(std::string_view strategy, double slack = 0) const {
    CHECK(kernels().front().strategy == strategy);
    for (const TensorLayout& tensor : plan_.tensors()) {
      CAPTURE(tensor.name);
      CHECK(passes(tensor.name, &runtime::Traffic::written) == (tensor.is_output ? 1 : 0));
      if (!tensor.is_output) CHECK(reads_of(tensor.name) >= 1);
      if (!is_repeated(tensor)) CHECK(reads_of(tensor.name) <= (tensor.is_output ? 0 : 1 + slack));
    }
    check_bytes_moved(slack);
  }

  // The planner counts weights, statistics and totals once a kernel, since the caches serve their other
  // reads.
  void check_bytes_moved(double slack = 0) const {
    double counted = 0, planned = 0;
    for (std::size_t kernel = 0; kernel < traffic_.size(); ++kernel) {
      const runtime::Traffic& workspace = traffic_[kernel].workspace;
      std::int64_t bytes =
          std::min(workspace.read + workspace.written, runtime::schedule_of(plan_).workspace_bytes);
      for (std::size_t index = 0; const TensorLayout& tensor : plan_.tensors()) {
        const auto [read, written] = traffic_[kernel].tensors[index++];
        bytes += written + (is_repeated(tensor) ? std::min(read, bytes_of(tensor)) : read);
      }
      counted += static_cast<double>(bytes);
      planned += static_cast<double>(kernels()[kernel].bytes_moved);
    }
    CHECK(counted >= 0.97 * planned);
    CHECK(counted <= (1.03 + slack) * planned);
  }

 private:
  [[nodiscard]] bool is_repeated(const TensorLayout& tensor) const {
    return 16 * bytes_of(tensor) < largest_;
  }

  [[nodiscard]] double passes(std::string_view name, std::int64_t runtime::Traffic::* way) const {
    const std::size_t index = plan_.index_of(name);
    std::int64_t bytes = 0;
    for (const runtime::KernelTraffic& kernel : traffic_) bytes += kernel.tensors[index].*way;
    return static_cast<double>(bytes) / static_cast<double>(bytes_of(plan_.tensors()[index]));
  }

  Context context_;
  Plan plan_;
  std::int64_t largest_ = 0;
  std::vector<runtime::KernelTraffic> traffic_;
};

// A spec whose `inputs` all have one dtype and shape. `head` is the op with its attributes, and `more` adds
// tensors.
std::string spec_of(std::string_view head, std::string_view dtype, const Dims& shape,
                    const std::vector<std::string>& inputs = {"x"}, std::string_view more = "") {
  std::vector<std::string> tensors;
  tensors.reserve(inputs.size() + 1);
  for (const std::string& name : inputs)
    tensors.push_back(
        fmt::format(R"("{}": {{"dtype": "{}", "shape": [{}]}})", name, dtype, fmt::join(shape, ", ")));
  if (!more.empty()) tensors.emplace_back(more);
  return fmt::format(R"({{"op": {}, "tensors": {{{}}}}})", head, fmt::join(tensors, ", "));
}

std::string fused(std::string_view program) { return fmt::format(R"("fused", "program": "{}")", program); }

TEST_CASE("sim counts each kernel's bytes for each buffer") {
  const Counted sum("gfx90a", spec_of(R"("reduce", "fn": "sum")", "f32", {1 << 18}));
  REQUIRE(sum.traffic().size() == 2);
  const runtime::KernelTraffic &parts = sum.traffic()[0], &finish = sum.traffic()[1];
  CHECK(parts.tensors[0].read == 4 << 18);
  CHECK(parts.tensors[1].written == 0);
  CHECK(parts.workspace.read == 0);
  CHECK(parts.workspace.written == 4 * sum.kernels()[0].grid_x);
  CHECK(finish.tensors[0].read == 0);
  CHECK(finish.tensors[1].written == 4);
  CHECK(finish.workspace.read >= parts.workspace.written);
  CHECK(finish.workspace.written == 0);
  sum.check_one_pass("split_rows");
}

TEST_CASE("a concat reads no part beyond its ends, and a tile shares all but its rim") {
  Counted("gfx90a",
          spec_of(fused("y = concat([x, z], axis=1) + 1"), "f16", {64, 1024}, {"x", "z"}, R"("y": {})"))
      .check_one_pass("map");
  const auto pooled = [](std::string_view windows) {
    const std::string program =
        fmt::format("y = max(windows({}, axes=[0, 1], strides=[2, 2]), axes=[-2, -1])", windows);
    return Counted("gfx90a", spec_of(fused(program), "f32", {64, 256}, {"x"}, R"("y": {})"), {{"unroll", 4}});
  };
  pooled("x, [2, 2]").check_one_pass("windows");
  // A tile of 4 x 4 windows reads 9 x 9 elements for its 8 x 8. Each window alone would read 2.25 times its
  // own.
  pooled("pad(x, [[1, 1], [1, 1]]), [3, 3]").check_one_pass("windows", 0.3);
}

TEST_CASE("maps read each input once") {
  Counted("gfx90a", spec_of(fused("y = x * z + x"), "f16", {64, 1024}, {"x", "z"}, R"("y": {})"))
      .check_one_pass("map");
  // At this size a thread has 2 pieces.
  Counted("gfx90a",
          spec_of(R"("prelu")", "f16", {4096, 64}, {"x"}, R"("weight": {"dtype": "f32", "shape": [64]})"),
          {{"unroll", 2}, {"broadcast", 1}})
      .check_one_pass("broadcast_map");
  Counted("gfx90a",
          R"({"op": "copy", "tensors": {"x": {"dtype": "f16", "shape": [40, 3001], "strides": [3007, 1]}}})")
      .check_one_pass("peeled_map", 0.05);
  Counted("gfx90a",
          R"({"op": "copy", "tensors": {"x": {"dtype": "u8", "shape": [8192, 3], "strides": [4, 1]}}})")
      .check_one_pass("scattered_map");
}

TEST_CASE("transposes read their input once, but for the overlap of odd tiles") {
  constexpr std::string_view swap = R"("permute", "perm": [0, 2, 1])";
  Counted("gfx90a", spec_of(swap, "f32", {2, 128, 192})).check_one_pass("transpose");
  Counted("sm_90", spec_of(swap, "f16", {2, 256, 256})).check_one_pass("transpose");
  Counted("gfx90a", spec_of(swap, "u8", {2, 1024, 3})).check_one_pass("interleave");
  Counted("gfx90a", spec_of(swap, "f32", {1, 1001, 1003})).check_one_pass("transpose", 0.25);
}

TEST_CASE("held rows and columns are read once, by a block or by a cluster") {
  for (const std::string target : {"gfx90a", "sm_90"}) {
    CAPTURE(target);
    Counted(target, spec_of(R"("softmax")", "f32", {64, 1024})).check_one_pass("register_rows");
    Counted(target, spec_of(R"("batch_norm")", "f32", {16, 3, 196})).check_one_pass("held_rows");
    Counted(target, spec_of(R"("softmax", "axis": 0)", "f32", {256, 64})).check_one_pass("held_columns");
  }
  Counted("gfx90a", spec_of(R"("layer_norm")", "bf16", {3, 5027})).check_one_pass("held_rows", 0.01);
  const Counted long_rows("sm_90", spec_of(R"("softmax")", "f32", {2, 60000}));
  CHECK(long_rows.kernels().front().cluster > 1);
  long_rows.check_one_pass("held_rows");
}

TEST_CASE("streamed rows are read once") {
  Counted("gfx90a", spec_of(R"("reduce", "fn": "var", "axes": [1])", "f16", {700, 49}))
      .check_one_pass("streamed_rows");
  Counted("gfx90a", spec_of(R"("softmax")", "f16", {300, 151})).check_one_pass("streamed_rows");
}

TEST_CASE("tallied rows are read once for the rows' sweeps and the columns' sums") {
  // A small stage has a thread for each piece, and a large one several turns.
  for (const Dims& shape : {Dims{256, 1024}, Dims{1024, 768}}) {
    const std::string statistics = fmt::format(
        R"("mean": {{"dtype": "f32", "shape": [{0}]}}, "rstd": {{"dtype": "f32", "shape": [{0}]}})",
        shape[0]);
    const Counted gradient("gfx90a",
                           spec_of(R"("layer_norm_backward")", "bf16", shape, {"x", "dy"}, statistics));
    CHECK(gradient.kernels().front().strategy == "tallied_rows");
    CHECK(gradient.reads_of("x") == 1);
    CHECK(gradient.reads_of("dy") == 1);
    // The plan counts the blocks' column sums where they are read, but not where they are written.
    if (shape[0] > 256) gradient.check_bytes_moved(0.05);
  }
}

TEST_CASE("a ring that fits is read once, and one that wraps less than twice") {
  Counted("sm_90", spec_of(R"("batch_norm")", "f32", {37, 5, 480}), {{"ring", 1}})
      .check_one_pass("ring_rows");
  const std::string columns = spec_of(R"("batch_norm")", "f32", {2000, 64});
  Counted("sm_90", columns, {{"ring", 1}}).check_one_pass("ring_columns");
  const Counted wrapping("sm_90", columns, {{"ring", 1}, {"parts", 2}, {"items", 16}, {"unit_kib", 128}});
  CHECK(wrapping.reads_of("x") > 1);
  CHECK(wrapping.reads_of("x") < 2);
  wrapping.check_bytes_moved();
}

TEST_CASE("a row on chip is read once for all the reductions and maps that use it") {
  std::string chain = "t0 = x";
  for (int i = 0; i < 8; ++i) chain += fmt::format("; t{0} = t{1} / l2(t{1} + z, axes=[1]) + 1", i + 1, i);
  Counted("gfx90a", spec_of(fused(chain), "f32", {64, 1000}, {"x", "z"}, R"("t8": {})"), {{"keep", 0}})
      .check_one_pass("held_rows");
  Counted("gfx90a", spec_of(fused("step = max(abs(x), axes=[1]) / 127; q = x / step"), "f16", {64, 1024},
                            {"x"}, R"("step": {"dtype": "f32"}, "q": {"dtype": "i8"})"))
      .check_one_pass("register_rows");
}

TEST_CASE("a row that isn't held is read for each sweep, and the plan says so") {
  const std::vector<Counted> twice = {
      Counted("gfx90a", spec_of(R"("softmax")", "f32", {64, 1024}), {{"keep", 0}, {"hold", 0}}),
      Counted("gfx90a", spec_of(R"("softmax")", "f32", {2, 65536})),
      Counted("gfx90a", spec_of(fused("a = x - mean(x, axes=[1]); y = a - mean(a, axes=[0])"), "f32",
                                {256, 256}, {"x"}, R"("y": {})"))};
  for (const Counted& counted : twice) {
    CHECK(counted.reads_of("x") == 2);
    counted.check_bytes_moved();
  }
}

}  // namespace
}  // namespace hipkiln
