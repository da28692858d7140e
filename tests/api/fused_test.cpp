// Updates in place and the language's limits, through Context::fused and the C API.
#include <hipkiln/hipkiln.h>
#include <hipkiln/hipkiln.hpp>

#include <algorithm>
#include <array>
#include <random>

#include "device/support.hpp"

namespace hipkiln {
namespace {

using enum DType;
using Four = std::array<float, 4>;

Tensor view(Four& values) { return {values.data(), f32, {4}}; }

// `y0 = x0 + 1` and so on.
struct Pairs {
  explicit Pairs(std::size_t count) : values(2 * count) {
    names.reserve(2 * count);
    for (std::size_t pair = 0; pair < count; ++pair) {
      const std::string& x = names.emplace_back("x" + std::to_string(pair));
      const std::string& y = names.emplace_back("y" + std::to_string(pair));
      program.append(y).append(" = ").append(x).append(" + 1\n");
      values[2 * pair] = static_cast<float>(2 * pair);
      inputs.push_back({x, {&values[2 * pair], f32, {1}}});
      outputs.push_back({y, {&values[2 * pair + 1], f32, {1}}});
    }
  }

  std::vector<float> values;
  std::vector<std::string> names;
  std::string program;
  std::vector<Named<ConstTensor>> inputs;
  std::vector<Named<Tensor>> outputs;
};

struct InC {
  InC() { REQUIRE(hipkiln_context_create("reference", &context) == HIPKILN_OK); }
  ~InC() { hipkiln_context_destroy(context); }

  template <class... Lists>
  hipkiln_status call(const std::string& program, const Lists&... lists) {
    std::vector<hipkiln_tensor> tensors;
    const auto add = [&](const auto& list) {
      for (const auto& [name, tensor] : list) {
        // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): each views a whole string.
        tensors.push_back({name.data(), const_cast<void*>(tensor.data), HIPKILN_F32,
                           static_cast<std::int32_t>(tensor.shape.size()), tensor.shape.begin()});
      }
    };
    (add(lists), ...);
    const std::string spec = to_json({.op = "fused", .attributes = {{"program", program}}});
    return hipkiln_call(context, spec.c_str(), tensors.data(), tensors.size(), nullptr);
  }

  hipkiln_context* context = nullptr;
};

TEST_CASE_FIXTURE(InC, "a fused program updates and fills the caller's tensors") {
  Four p{1, 2, 3, 4}, m{2, 2, 2, 2}, y{};
  const std::string program = "m = m / 2 + p; p = flip(p) - m; y = 3";
  const std::vector<Named<Tensor>> outputs{{"p", view(p)}, {"m", view(m)}, {"y", view(y)}};
  SUBCASE("C++") { Context("reference").fused(program, {}, outputs); }
  SUBCASE("C") { CHECK(call(program, outputs) == HIPKILN_OK); }
  CHECK((m == Four{2, 3, 4, 5}));
  CHECK((p == Four{2, 0, -2, -4}));
  CHECK((y == Four{3, 3, 3, 3}));
  CHECK_REFUSES(SpecError, "given as an input, but is written",
                Context("reference").fused("p += 1", {{"p", view(p)}}, {}));
}

TEST_CASE_FIXTURE(InC, "a fused program takes rank 16, and a named op rank 8") {
  std::vector<float> x(1 << 16, 1), y(x.size());
  Dims shape(16, 2);
  const std::vector<Named<Tensor>> input{{"x", {x.data(), f32, shape}}},
      output{{"y", {y.data(), f32, shape}}};
  const Context one_line("reference");
  const std::string program = "y = x + sum(x, axes=[0, 15])";
  SUBCASE("C++") { one_line.fused(program, {{"x", input[0].value}}, output); }
  SUBCASE("C") { CHECK(call(program, input, output) == HIPKILN_OK); }
  CHECK(y == std::vector<float>(x.size(), 5));
  CHECK_REFUSES(SpecError, "rank", one_line.copy(input[0].value, output[0].value));
  shape.push_back(1);
  CHECK_REFUSES(SpecError, "rank is at most 16", Tensor(x.data(), f32, shape));
}

TEST_CASE_FIXTURE(InC, "a fused program takes 1,024 tensors, and no more") {
  const Pairs most(512), too_many(50'000);
  SUBCASE("C++") {
    const Context one_line("reference");
    one_line.fused(most.program, most.inputs, most.outputs);
    CHECK_REFUSES(SpecError, "limit of 1024",
                  one_line.fused(too_many.program, too_many.inputs, too_many.outputs));
  }
  SUBCASE("C") {
    CHECK(call(most.program, most.inputs, most.outputs) == HIPKILN_OK);
    CHECK(call(too_many.program, too_many.inputs, too_many.outputs) == HIPKILN_SPEC_ERROR);
    CHECK(hipkiln_last_error() == doctest::Contains("limit of 1024"));
  }
  for (std::size_t place = 0; place < most.values.size(); ++place) REQUIRE(most.values[place] == place);
}

// So many that a launch sorts them. Each is every other element of a stretch, so that two can interleave.
TEST_CASE("of many tensors, just those that share a byte with an output are refused") {
  constexpr int pairs = 24;
  Spec spec{.op = "fused", .attributes = {{"program", Pairs(pairs).program}}};
  for (const char* letter : {"x", "y"}) {
    for (int pair = 0; pair < pairs; ++pair)
      spec.tensors[letter + std::to_string(pair)] = {
          .dtype = f32, .shape = Dims{2 + pair}, .strides = Dims{2}, .alignment = 4};
  }
  const Plan plan = Context("reference").prepare(spec);
  std::vector<float> memory(8192);
  std::mt19937 dice(1);
  int refusals = 0;
  for (int trial = 0; trial < 400; ++trial) {
    // Apart, and then two of them moved to or beside another.
    std::vector<int> starts(std::size_t{2} * pairs);
    for (int place = 0; int& start : starts) start = 128 * ++place;
    std::ranges::shuffle(starts, dice);
    for (int move = 0; move < 2; ++move) {
      const std::size_t moved = dice() % starts.size(),
                        other = trial % 4 == 0 ? (moved + pairs) % starts.size() : dice() % starts.size();
      starts[moved] = starts[other] + (trial % 8 == 0 ? 0 : static_cast<int>(dice() % 80) - 40);
    }
    bool is_allowed = true;
    const auto last_of = [&](int tensor) { return starts[tensor] + 2 * (1 + tensor % pairs); };
    for (int output = pairs; output < 2 * pairs; ++output) {
      for (int other = 0; other < output; ++other) {
        const bool is_in_place = other == output - pairs && starts[other] == starts[output];
        const bool meet = starts[other] <= last_of(output) && starts[output] <= last_of(other);
        if (meet && (starts[other] - starts[output]) % 2 == 0 && !is_in_place) is_allowed = false;
      }
    }
    std::vector<const void*> buffers;
    buffers.reserve(starts.size());
    for (const int start : starts) buffers.push_back(&memory[start]);
    if (is_allowed) CHECK_NOTHROW(plan.launch(buffers));
    if (!is_allowed) CHECK_REFUSES(SpecError, "may overlap", plan.launch(buffers));
    refusals += is_allowed ? 0 : 1;
  }
  CHECK(refusals > 40);
  CHECK(refusals < 360);
}

TEST_CASE("many outputs may be columns of one matrix, but no two may share one") {
  constexpr int pairs = 24;
  constexpr std::int64_t row = std::int64_t{4} * pairs;
  Spec spec{.op = "fused", .attributes = {{"program", Pairs(pairs).program}}};
  for (const char* letter : {"x", "y"}) {
    for (int pair = 0; pair < pairs; ++pair)
      spec.tensors[letter + std::to_string(pair)] = {
          .dtype = f32, .shape = Dims{3, 2}, .strides = Dims{row, 1}, .alignment = 4};
  }
  const Plan plan = Context("reference").prepare(spec);
  std::vector<float> memory(8 * row);
  std::vector<const void*> buffers;
  for (std::int64_t column = 0; column < row; column += 2) buffers.push_back(&memory[column]);
  CHECK_NOTHROW(plan.launch(buffers));
  // The last output may be in its own columns, or below the rest.
  for (std::int64_t start = 1; start < 4 * row; ++start) {
    if (start < row / 2 && start % 2 == 0) continue;  // The very same view as an input.
    CAPTURE(start);
    buffers.back() = &memory[start];
    const bool is_free = start % row == row - 2 || start >= 3 * row - 2;
    if (is_free) CHECK_NOTHROW(plan.launch(buffers));
    if (!is_free) CHECK_REFUSES(SpecError, "may overlap", plan.launch(buffers));
  }
}

}  // namespace
}  // namespace hipkiln
