// What the spec runner can't see: the bits across thread counts, and outputs that are their inputs.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <vector>

#include "cli/cases.hpp"
#include "cli/data/values.hpp"
#include "cli/runner/check.hpp"
#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

// As in CMakeLists.txt, so that the kernels are compiled once.
plan::Tuning many_tasks() { return {{"stream", 1}, {"task_bytes", 4096}, {"cursors", 4}}; }

// A spec's tensors with their seeded values.
class Tensors {
 public:
  Tensors(const Context& context, const cli::Entry& entry) : context_(context), graph_(entry.graph()) {
    for (spec::TensorId id = 0; id < std::ssize(graph_.tensors); ++id) {
      cli::HostTensor host(graph_.tensors[id]);
      host.fill_bytes(std::byte{0});
      cli::fill_values(host, entry.test_case, graph_, id, {});
      buffers_.push_back(context.allocate(host.buffer().size()));
      buffers_.back().upload(host.buffer().data(), host.buffer().size());
    }
  }

  void share_memory(spec::TensorId output, spec::TensorId input) { buffers_[output] = buffers_[input]; }

  // The bytes of every output.
  [[nodiscard]] std::string after(const Plan& plan) const {
    std::vector<const void*> addresses(buffers_.size());
    std::ranges::transform(buffers_, addresses.begin(), [](const Buffer& buffer) { return buffer.data(); });
    const Buffer workspace = context_.allocate(plan.workspace_bytes());
    plan.launch(addresses, workspace.as_workspace());
    std::string bytes;
    for (std::size_t id = 0; id < buffers_.size(); ++id) {
      if (graph_.tensors[id].is_output)
        bytes.append(static_cast<const char*>(addresses[id]), buffers_[id].size());
    }
    return bytes;
  }

 private:
  const Context& context_;
  graph::Graph graph_;
  std::vector<Buffer> buffers_;
};

// Runs the tasks of each kernel through another division among the threads.
Plan with_grain(const Context& context, const cli::Entry& entry, plan::Schedule schedule, int grain) {
  for (plan::Kernel& kernel : schedule.kernels) kernel.block = grain;
  return runtime::prepare_schedule(context, entry.graph(), std::move(schedule));
}

TEST_CASE("every strategy agrees with the interpreter") {
  const Context context("cpu");
  for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) {
    for (const cli::DataKind kind : {cli::DataKind::plain, cli::DataKind::ties, cli::DataKind::special}) {
      const cli::Fault fault = cli::check_case(context, entry.test_case, {.data = {.kind = kind}});
      CHECK_MESSAGE(!fault, entry.label, ": ", fault.value_or(""));
    }
  }
}

// By default the core decides, so a machine would only ever test one of the two.
TEST_CASE("a kernel with cursors agrees with the interpreter whether or not it uses them") {
  const Context context("cpu");
  for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) {
    if (!entry.label.ends_with("/cursors")) continue;
    for (const int one_stretch : {0, 1}) {
      const cli::Fault fault =
          cli::check_case(context, entry.test_case, {.tuning = plan::Tuning{{"one_stretch", one_stretch}}});
      CHECK_MESSAGE(!fault, entry.label, " with one_stretch=", one_stretch, ": ", fault.value_or(""));
    }
  }
}

TEST_CASE("the bits don't depend on the thread count, or on how tasks fall to threads") {
  const Context alone("cpu", {.threads = 1});
  for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) {
    // Cursors would take the place of rows abreast.
    const plan::Tuning tuning =
        entry.label.find("/abreast-apart") != std::string::npos ? plan::Tuning{} : many_tasks();
    const Plan plan = runtime::prepare(alone, entry.test_case.spec, tuning);
    const std::string wanted = Tensors(alone, entry).after(plan);
    for (const int threads : {2, 3, 64}) {
      const Context context("cpu", {.threads = threads});
      const Plan own = runtime::prepare(context, entry.test_case.spec, tuning);
      for (const Plan& shared : {own, with_grain(context, entry, runtime::schedule_of(own), threads)}) {
        CHECK_MESSAGE((Tensors(context, entry).after(shared) == wanted), entry.label, " on ", threads);
      }
    }
  }
}

// The last pack of a ragged run overlaps the one before, whose inputs are by then overwritten.
TEST_CASE("an output that is its input gets the bits of one that is not") {
  const Context context("cpu");
  int pairs = 0;
  for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) {
    const Plan plan = runtime::prepare(context, entry.test_case.spec, many_tasks());
    const std::string wanted = Tensors(context, entry).after(plan);
    for (const auto& [output, input] : runtime::schedule_of(plan).in_place) {
      const TensorLayout& written = plan.tensors()[output];
      const TensorLayout& read = plan.tensors()[input];
      if (written.dtype != read.dtype || written.offset != read.offset || written.strides != read.strides)
        continue;
      Tensors tensors(context, entry);
      tensors.share_memory(output, input);
      CHECK_MESSAGE((tensors.after(plan) == wanted), entry.label);
      ++pairs;
    }
  }
  CHECK(pairs >= 6);
}

// The addresses decide where a streamed row's packs start, and in which direction they are walked.
TEST_CASE("a streamed output gets the same bits wherever it lies in a page, and touches nothing round it") {
  constexpr std::size_t three_pages = 3072;
  const Context context("cpu");
  // One long row, short ones, and short ones with something computed for each column.
  for (const auto& [graph, shape] :
       {std::pair{"y = x * w", Dims{1, 3000}}, std::pair{"y = x * w", Dims{45, 64}},
        std::pair{"y = x * sqrt(w)", Dims{45, 64}}}) {
    const Spec spec{.op = "fused",
                    .attributes = {{"program", graph}},
                    .tensors = {{"x", TensorSpec{.dtype = DType::f32, .shape = shape}},
                                {"w", TensorSpec{.dtype = DType::f32, .shape = Dims{shape[1]}}},
                                {"y", TensorSpec{}}}};
    const Plan cached = runtime::prepare(context, spec, plan::Tuning{{"stream", 0}});
    const Plan streamed = runtime::prepare(context, spec, plan::Tuning{{"stream", 1}});
    std::vector<float> before(3 * three_pages);
    std::iota(before.begin(), before.end(), 1.0F);
    // x starts on a line, so that some of the outputs do.
    const auto after = [&](const Plan& plan, std::size_t output) {
      alignas(64) std::array<float, 3 * three_pages> memory{};
      std::ranges::copy(before, memory.begin());
      std::vector<const void*> buffers;
      for (const TensorLayout& tensor : plan.tensors())
        buffers.push_back(tensor.name == "w" ? before.data() : &memory.at(tensor.is_output ? output : 0));
      plan.launch(buffers);
      return memory;
    };
    for (std::size_t output = three_pages - 64; output <= three_pages + 64; output += 4)
      CHECK_MESSAGE((after(streamed, output) == after(cached, output)), graph, " at ", output);
  }
}

}  // namespace
}  // namespace hipkiln
