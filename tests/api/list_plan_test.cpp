// Lists: their results against each entry's own plan, their launches, and what they refuse.
#include <hipkiln/hipkiln.hpp>

#include <algorithm>
#include <thread>

#include "device/support.hpp"

namespace hipkiln {
namespace {

using enum DType;

constexpr const char* devices[] = {"sim:gfx90a", "cpu"};

// Exact on small whole numbers, so every device gives the same bits.
constexpr const char* momentum = "m = b * m + g; p = p - lr * m";

// `p` and `m` are laid out as `g` is, unless they are given.
Spec step_of(const TensorSpec& g, const std::optional<TensorSpec>& state = {},
             const std::string& program = momentum, double b = 0.5) {
  return {.op = "fused",
          .attributes = {{"program", program}, {"scalars", Scalars{{"b", b}}}},
          .tensors = {
              {"g", g}, {"lr", TensorSpec{f32, Dims{}}}, {"m", state.value_or(g)}, {"p", state.value_or(g)}}};
}

TensorSpec dense(const Dims& shape) { return {f32, shape}; }

std::vector<Spec> steps_of(const Dims& lengths) {
  std::vector<Spec> specs;
  for (const std::int64_t length : lengths) specs.push_back(step_of(dense({length})));
  return specs;
}

// The tensors of a list, one after another with a gap behind each. All entries share one `lr`.
class Memory {
 public:
  explicit Memory(const ListPlan& plan) {
    for (std::size_t entry = 0; entry < plan.size(); ++entry) {
      for (const TensorLayout& tensor : plan.tensors(entry)) {
        starts_.push_back(entry > 0 && tensor.name == "lr" ? starts_[plan.index_of(0, "lr")] : values.size());
        values.resize(values.size() +
                      (tensor.buffer_bytes / full_alignment + 2) * full_alignment / sizeof(float));
      }
    }
    for (std::size_t at = 0; at < values.size(); ++at) values[at] = static_cast<float>(at * 7 % 13) - 4;
  }

  [[nodiscard]] std::vector<const void*> buffers() const {
    std::vector<const void*> all;
    all.reserve(starts_.size());
    for (const std::size_t start : starts_) all.push_back(&values[start]);
    return all;
  }

  std::vector<float> values;

 private:
  std::vector<std::size_t> starts_;
};

// It compares the gaps too.
void check_against_each_entry(const Context& context, const ListPlan& plan, const std::vector<Spec>& specs,
                              ScalarValues scalars = {}) {
  const Context reference("reference");
  Memory got(plan);
  Memory wanted(plan);
  plan.run(context, got.buffers(), nullptr, scalars);
  const std::vector<const void*> buffers = wanted.buffers();
  const std::size_t count = plan.buffer_count() / plan.size();
  for (std::size_t entry = 0; entry < specs.size(); ++entry)
    reference.prepare(specs[entry])
        .launch(std::span(buffers).subspan(entry * count, count), {}, nullptr, scalars);
  CHECK((wanted.values != Memory(plan).values));
  CHECK((got.values == wanted.values));
}

std::uint64_t kernels_loaded(const Context& context) {
  return context.counters().kernels_compiled + context.counters().kernels_from_cache;
}

TEST_CASE("dense entries of any size, order and alignment share one kernel and one launch") {
  std::vector<Spec> specs = steps_of({2, 3, 15, 16, 17, 0, 1023, 1024, 1025, 30001, 1024});
  specs.push_back(step_of(dense({4, 3, 5, 5})));
  specs.push_back(step_of({f32, Dims{4, 3, 5, 5}, Dims{75, 1, 15, 3}}));
  specs.push_back(step_of({f32, Dims{3001}, {}, 1}, dense({3001})));
  specs.push_back(step_of({f32, Dims{2050}, {}, 3}));
  specs.push_back(step_of({f32, Dims{70}, Dims{-1}, 69}));
  for (const std::string device : devices) {
    CAPTURE(device);
    const Context context(device);
    const ListPlan plan(context, specs);
    CHECK(plan.kernel_count() == 1);
    CHECK(kernels_loaded(context) == 1);
    check_against_each_entry(context, plan, specs);
    check_against_each_entry(context, plan, specs, {{"b", 2.0}});
  }
}

TEST_CASE("entries that can't share a kernel get the same results as alone") {
  std::vector<Spec> specs = steps_of({100, 1, 200});
  specs.push_back(step_of(dense({})));
  specs.push_back(step_of({f32, Dims{50}, Dims{2}}, dense({50})));
  specs.push_back(step_of({f32, Dims{50}, Dims{2}}, dense({50})));
  specs.push_back(step_of(dense({300}), {}, momentum, 4));
  for (const std::string device : {"reference", devices[0], devices[1]}) {
    CAPTURE(device);
    const Context context(device);
    const ListPlan plan(context, specs);
    // The long entries, those of one element, each strided one, and the one with another scalar.
    CHECK(plan.kernel_count() == (device == "reference" ? 0 : 5));
    check_against_each_entry(context, plan, specs);
  }
}

TEST_CASE("entries take the workspace by turns") {
  std::vector<Spec> specs;
  for (const std::int64_t length : {400, 800, 0, 400})
    specs.push_back(step_of(dense({length}), {}, "m = flip(m, axes=[0]) + b * g; p = p - lr"));
  for (const std::string device : devices) {
    CAPTURE(device);
    const Context context(device);
    const ListPlan plan(context, specs);
    REQUIRE(plan.workspace_bytes() >= 800 * sizeof(float));
    check_against_each_entry(context, plan, specs);

    const Memory memory(plan);
    std::vector<const void*> buffers = memory.buffers();
    CHECK_REFUSES(SpecError, "needs a workspace", plan.launch(buffers));
    // Past what entry 0 needs of the workspace.
    const Buffer room = context.allocate(2 * plan.workspace_bytes());
    buffers[plan.index_of(0, "g")] =
        static_cast<std::byte*>(room.data()) + plan.workspace_bytes() - full_alignment;
    CHECK_REFUSES(SpecError, "the workspace may overlap tensor 'g' of entry 0",
                  plan.launch(buffers, room.as_workspace()));
  }
}

TEST_CASE("a long list takes a launch for each full table") {
  Dims lengths;
  for (int entry = 0; entry < 1610; ++entry) lengths.push_back(2 + entry % 23);
  for (const std::string device : devices) {
    CAPTURE(device);
    const Context context(device);
    // `sim` looks for each access among all the buffers.
    const std::vector<Spec> specs =
        steps_of(device == "cpu" ? lengths : Dims(lengths.begin(), lengths.begin() + 200));
    const ListPlan plan(context, specs);
    CHECK(plan.kernel_count() > 1);
    CHECK(plan.kernel_count() <= 1 + specs.size() / 90);
    CHECK(context.counters().plans_prepared == 23);
    check_against_each_entry(context, plan, specs);
  }
}

TEST_CASE("an entry may not write what another touches, and then nothing runs") {
  const ListPlan plan(Context("cpu"), steps_of({8, 8, 8}));
  const Memory memory(plan);
  const auto launch_with = [&](std::size_t place, std::size_t from, int elements = 0) {
    std::vector<const void*> buffers = memory.buffers();
    buffers[place] = static_cast<const float*>(buffers[from]) + elements;
    plan.launch(buffers);
  };
  CHECK_REFUSES(SpecError, "output 'p' of entry 0 may overlap tensor 'g' of entry 2",
                launch_with(plan.index_of(2, "g"), plan.index_of(0, "p"), 4));
  CHECK_REFUSES(SpecError, "would depend on their order",
                launch_with(plan.index_of(2, "m"), plan.index_of(1, "m")));
  CHECK_REFUSES(SpecError, "entry 2: output", launch_with(plan.index_of(2, "m"), plan.index_of(2, "p")));
  CHECK_REFUSES(SpecError, "entry 2: tensor 'g': its buffer at",
                launch_with(plan.index_of(2, "g"), plan.index_of(2, "g"), 1));
  CHECK_REFUSES(SpecError, "4 buffers for each of 3 entries, but is given 0", plan.launch({}));
  CHECK_REFUSES(SpecError, "unknown scalar 'c'", plan.launch(memory.buffers(), {}, nullptr, {{"c", 1}}));
  CHECK((memory.values == Memory(plan).values));
  launch_with(plan.index_of(2, "g"), plan.index_of(0, "g"));
  CHECK((memory.values != Memory(plan).values));
}

TEST_CASE("the columns of a matrix are separate entries, unless two share an element") {
  constexpr std::int64_t rows = 3, pitch = 160, width = 4;
  const auto launch = [&](std::int64_t last_start) {
    std::vector<Spec> specs;
    for (std::int64_t start = 0; start < pitch; start += width) {
      const TensorSpec columns{f32, Dims{rows, width}, Dims{pitch, 1},
                               start + width < pitch ? start : last_start};
      specs.push_back({.op = "fused", .attributes = {{"program", "x = x + 1"}}, .tensors = {{"x", columns}}});
    }
    std::vector<float> matrix((2 * rows + 1) * pitch);
    ListPlan(Context("reference"), specs).launch(std::vector<const void*>(specs.size(), matrix.data()));
    return std::ranges::count(matrix, 1.0F);
  };
  CHECK(launch(pitch - width) == rows * pitch);
  CHECK(launch(rows * pitch) == rows * pitch);
  CHECK_REFUSES(SpecError, "of entry 39", launch(pitch - width - 1));
  CHECK_REFUSES(SpecError, "of entry 39", launch(pitch - width + 1));  // It runs into the next row.
  CHECK_REFUSES(SpecError, "of entry 39", launch(2 * pitch + 8));
}

TEST_CASE("a list's errors name the entry") {
  const Context context("reference");
  std::vector<Spec> specs = steps_of({4, 4});
  specs.push_back(step_of(dense({4}), dense({5})));
  CHECK_REFUSES(SpecError, "entry 2: ", ListPlan(context, specs));
  specs.back() = step_of(dense({4}), {}, "g = b * m + p * lr");
  CHECK_REFUSES(SpecError, "entry 2: its inputs and outputs are lr, m, p, g", ListPlan(context, specs));
  specs.back() = specs.front();
  specs.back().tensors.at("p")->alpha = 2;
  CHECK_REFUSES(SpecError, "entry 2: its scalars are [b, p.alpha]", ListPlan(context, specs));

  const ListPlan empty(context, {});
  empty.run(context, {});
  CHECK(empty.kernel_count() == 0);
  CHECK_REFUSES(SpecError, "no entry 0", empty.index_of(0, "p"));
}

TEST_CASE("threads launch one list at once") {
  const ListPlan plan(Context("cpu"), steps_of(Dims(100, 8)));
  std::vector<Memory> memories(3, Memory(plan));
  const auto train = [&](const Memory& memory) {
    for (int step = 0; step < 300; ++step) plan.launch(memory.buffers());
  };
  train(memories[0]);
  {
    const std::jthread other(train, std::cref(memories[1]));
    train(memories[2]);
  }
  CHECK((memories[1].values == memories[0].values));
  CHECK((memories[2].values == memories[0].values));
}

}  // namespace
}  // namespace hipkiln
