// From graphs to loop programs: indices, what is stored, and updates in place.
#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "generator/lower/cone.hpp"
#include "generator/make_schedule.hpp"
#include "plan/printed.hpp"

namespace hipkiln::test {
namespace {

Dims large() { return {4096, 4096}; }

std::size_t programs_for(const std::string& text, const Dims& shape, std::string_view inputs = "x") {
  return lower::lower(fused(text, shape, inputs)).programs.size();
}

std::size_t kernels_for(const std::string& text, const Dims& shape) {
  return plan::make_schedule(fused(text, shape), plan::parse_target("gfx90a")).kernels.size();
}

std::string chain_of(int steps, std::string_view step) {
  std::string text = "t0 = x\n";
  for (int number = 0; number < steps; ++number)
    text +=
        fmt::format("t{} = {}\n", number + 1, fmt::format(fmt::runtime(step), fmt::format("t{}", number)));
  return text + fmt::format("y = t{}", steps);
}

TEST_CASE("a view of a computed value becomes the indices of its loads") {
  CHECK(lowered(fused("e = exp(x); y = e[1:] - e[:-1]", {6})) ==
        "for i1 < 5; %0: f32 = x[i1]; %1: f32 = x[i1 + 1]; %2: f32 = exp(%0); %3: f32 = exp(%1); "
        "%4: f32 = subtract(%3, %2); y[i1] = %4");
}

TEST_CASE("a dimension of size 1 has no axis, and a reduction over it is its operand") {
  CHECK(lowered(fused("y = sum(x, axes=[1])", {4, 1})) == "for i0 < 4; %0: f32 = x[i0, 0]; y[i0, 0] = %0");
}

TEST_CASE("a reshape cuts an axis where that keeps it affine, and strides may undo a division") {
  CHECK(lowered(fused("y = -reshape(permute(x, [1, 0]), [6])", {2, 3})) ==
        "for i0 < 3, i1 < 2; %0: f32 = x[i1, i0]; %1: f32 = negate(%0); y[2i0 + i1] = %1");
  CHECK(lowered(fused("y = -reshape(x, [7, 2, 15])", {5, 3, 14})).find("quotient") == std::string::npos);
  CHECK(lowered(fused("y = -reshape(permute(x, [1, 0]), [2, 3])", {2, 3})).find("quotient") !=
        std::string::npos);
}

TEST_CASE("a reduction shares its axes with the values that meet it again, through views too") {
  CHECK(kernels_for("y = permute(softmax(x), [1, 0, 2])", {64, 64, 512}) == 1);
  CHECK(
      kernels_for("g = reshape(x, [4096, 32, 128]); y = reshape(g / max(abs(g), axes=[2]), [4096, 4096]) + x",
                  large()) == 1);
  CHECK(kernels_for("i = arange(4096); y = softmax(where(i[:, None] >= i, x, -inf))", large()) == 1);
}

TEST_CASE("equal parts of an output are stores of one loop") {
  CHECK(lowered(fused("y = concat([x[3:], x[:3]])", {6})) ==
        "for i1 < 3; %0: f32 = x[i1]; %1: f32 = x[i1 + 3]; y[i1] = %1; y[i1 + 3] = %0");
}

TEST_CASE("a value is stored where that moves fewer bytes than computing it again") {
  const std::string twice = "; y = h - max(h) - sum(h * h)";
  const std::string thrice = "; y = h - max(h - mean(h, axes=[0, 1])) - sum(h, axes=[1, 2])";
  CHECK(programs_for("h = a + b" + twice, large(), "ab") == 1);
  CHECK(programs_for("h = a + b + c + d" + twice, large(), "abcd") == 2);
  CHECK(programs_for("h = a + b + c + d" + twice, {64, 64}, "abcd") == 1);  // A launch costs more.
  CHECK(programs_for("h = a + b + c" + twice, large(), "abc") == 1);
  CHECK(programs_for("h = a + b + c" + thrice, {64, 512, 512}, "abc") == 2);
  // Rows that stay on chip are read once either way, and so are inputs that are needed anyway.
  CHECK(programs_for("h = a + b + c + d; y = h - max(h, axes=[1])", large(), "abcd") == 1);
  CHECK(programs_for("h = a + b + c + d; y = h * a * b * c * d - max(h * a * b * c * d)", large(), "abcd") ==
        2);
  CHECK(programs_for("h = a + b + c + d; y = h * a * b * c * d - max(h + a * b * c * d)", large(), "abcd") ==
        1);
}

TEST_CASE("a filter that is written as slices of a pad is one program") {
  std::string text = "p = pad(x, [[2, 2], [2, 2]]); y = 0";
  for (int tap = 0; tap < 25; ++tap)
    text += fmt::format(" + p[{0}:{0} + 4096, {1}:{1} + 4096]", tap / 5, tap % 5);
  CHECK(programs_for(text, large()) == 1);
}

TEST_CASE("what windows would repeat is stored if it is dear") {
  const std::string pool = "; y = max(windows(h, [3, 3]), axes=[2, 3])";
  CHECK(programs_for("h = relu(x)" + pool, large()) == 1);
  CHECK(programs_for("h = erf(tanh(exp(x)))" + pool, large()) == 2);
  CHECK(programs_for("h = sum(x, axes=[2], keepdims=False)" + pool, {1024, 1024, 16}) == 2);
}

TEST_CASE("a reduction is not done again for each element that a division leads to it") {
  CHECK(programs_for("g = reshape(x, [1500, 7]); y = -reshape(g - max(g, axes=[0]), [21, 500])", {10500}) ==
        2);
}

TEST_CASE("windows of windows need a workspace no larger than a few of their inputs") {
  const std::string text = chain_of(8, "max(windows({0}, [3, 3]), axes=[-2, -1], keepdims=False)");
  CHECK(plan::make_schedule(fused(text, {64, 64}), plan::parse_target("gfx90a")).workspace_bytes <=
        32 * 64 * 64 * 4);
}

TEST_CASE("a graph of any size becomes programs of bounded size, with little workspace") {
  for (const std::string_view step : {"{0} * 0.5 + x", "{0} - mean({0}, axes=[0]) * mean({0}, axes=[1])",
                                      "roll({0}, 1, axis=0) + permute({0}, [1, 0])"}) {
    CAPTURE(step);
    const graph::Graph graph = fused(chain_of(2500, step), {256, 256});
    const lower::Lowered result = lower::lower(graph);
    std::size_t nodes = 0;
    for (const ir::Program& program : result.programs) {
      CHECK(program.nodes.size() <= 2 * lower::most_for_a_program.nodes);
      nodes += program.nodes.size();
    }
    CHECK(graph.nodes.size() >= 5000);
    CHECK(nodes <= 16 * graph.nodes.size());
    CHECK(result.workspace_bytes <= 8 * 256 * 256 * 4);
  }
}

TEST_CASE("operands with many strides are spread over more kernels, so that their arguments fit") {
  std::string text = "y = x";
  for (int turn = 1; turn < 32; ++turn) {
    Dims order(16);
    for (int d = 0; d < 16; ++d) order[d] = (d * (turn < 16 ? 5 : 11) + turn) % 16;
    text += fmt::format(" + permute(x, [{}])", fmt::join(order, ", "));
  }
  const graph::Graph graph = fused(text, Dims(16, 4));
  CHECK(lower::lower(graph).programs.size() == 1);
  CHECK(plan::make_schedule(graph, plan::parse_target("gfx90a")).kernels.size() > 1);
}

TEST_CASE("an update is staged only if it would overwrite what is still to be read") {
  CHECK(lowered(fused("x = -x", {6}, "x", "x")) ==
        "for i0 < 6; %0: f32 = x[i0]; %1: f32 = negate(%0); x[i0] = %1");
  CHECK(lowered(fused("x = flip(x)", {6}, "x", "x")) ==
        "for i0 < 6; %0: f32 = x[-i0 + 5]; workspace@0[i0] = %0 | for i0 < 6; %0: f32 = workspace@0[i0]; "
        "x[i0] = %0");
}

TEST_CASE("an output may be an input that earlier programs read anywhere, or its own reads in place") {
  const auto pairs = [](const std::string& text) {
    return lower::lower(fused(text, large(), "abcd")).in_place.size();
  };
  CHECK(pairs("y = a + b + c + d") == 4);
  CHECK(pairs("y = flip(a) + b + c + d") == 3);
  CHECK(pairs("h = flip(a) + b + c + d; y = h - max(h)") == 4);
}

}  // namespace
}  // namespace hipkiln::test
