// What `hipkiln build` finds for sizes that no spec lists. Nothing is compiled.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>

#include "cli/random/dice.hpp"
#include "cli/sizes/needs.hpp"
#include "cli/sizes/resizing.hpp"
#include "generator/make_schedule.hpp"
#include "generator/ops/graph_of.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::cli {
namespace {

using Definitions = std::set<std::string>;

// <A>, <B> and <C> stand for extents, and <AB> for a product.
Spec spec_at(std::string text, std::int64_t a, std::int64_t b, std::int64_t c) {
  for (const auto& [name, value] : std::initializer_list<std::pair<std::string_view, std::int64_t>>{
           {"<A>", a}, {"<B>", b}, {"<C>", c}, {"<AB>", a * b}, {"<BC>", b * c}}) {
    for (std::size_t at = text.find(name); at != std::string::npos; at = text.find(name))
      text.replace(at, name.size(), std::to_string(value));
  }
  return parse_spec(text);
}

Definitions built(const std::vector<Entry>& entries, const plan::Target& target, bool with_general,
                  const std::vector<std::string>& ranges = {}) {
  compiler::KernelStore store(compiler::StoreOptions{});
  const std::vector<plan::Target> targets{target};
  Definitions definitions;
  for (const Need& need : needs_of(entries, targets, RecordedRanges(ranges, entries), with_general, store, 1))
    definitions.insert(need.kernel.definition);
  return definitions;
}

bool has_kernels(const Definitions& shipped, const Spec& spec, const plan::Target& target) {
  return std::ranges::all_of(plan::make_schedule(ops::graph_of(spec), target).kernels,
                             [&](const plan::Kernel& kernel) { return shipped.contains(kernel.definition); });
}

constexpr const char* programs[] = {
    R"({"op": "softmax", "tensors": {"x": {"dtype": "bf16", "shape": [<A>, <B>, <C>]}}})",
    R"({"op": "permute", "perm": [2, 0, 1], "tensors": {"x": {"dtype": "f16", "shape": [<A>, <B>, <C>]}}})",
    R"({"op": "reduce", "fn": "argmax", "axes": [0, 2], "tensors": {"x": {"dtype": "f32", "shape": [<A>, <B>, <C>]}}})",
    R"({"op": "batch_norm", "tensors": {"x": {"dtype": "f16", "shape": [<A>, <C>, <B>], "strides": [<BC>, 1, <C>]}}})",
    R"json({"op": "fused", "program": "h = reshape(x, [<A>, <B>, <C>]) + r; y = h * rsqrt(mean(h * h, axes=[2])) * w; dw = sum(h, axes=[0, 1]) / <AB>.0",
        "tensors": {"x": {"dtype": "bf16", "shape": [<AB>, <C>]}, "r": {"dtype": "f32", "shape": [<A>, <B>, <C>]},
                    "w": {"dtype": "f32", "shape": [<C>]}, "y": {}, "dw": {}}})json",
    R"json({"op": "fused", "program": "y = take(table, token) + arange(<C>)",
        "tensors": {"table": {"dtype": "f32", "shape": [50257, <C>]}, "token": {"dtype": "i64", "shape": [<A>, <B>]}, "y": {}}})json",
    R"json({"op": "fused", "program": "table = put(table, token, dy, fn='add')",
        "tensors": {"table": {"dtype": "f32", "shape": [50257, <C>]}, "token": {"dtype": "i64", "shape": [<A>, <B>]},
                    "dy": {"dtype": "f32", "shape": [<A>, <B>, <C>]}}})json",
    R"json({"op": "fused", "program": "y = sum(take_along(log_softmax(x), reshape(label, [<AB>, 1]), axis=1))",
        "tensors": {"x": {"dtype": "f32", "shape": [<AB>, <C>]}, "label": {"dtype": "i64", "shape": [<A>, <B>]}, "y": {}}})json",
    R"json({"op": "fused", "program": "y = cumsum(x, axis=1)", "tensors": {"x": {"dtype": "f32", "shape": [<A>, <B>, <C>]}, "y": {}}})json",
    R"json({"op": "fused", "program": "y = argsort(x)", "tensors": {"x": {"dtype": "f32", "shape": [<A>, <B>, <C>]}, "y": {}}})json",
    R"json({"op": "fused", "program": "y = max(windows(pad(x, [[1, 1], [1, 1]], value=-inf), [3, 3], strides=[2, 2]), axes=[-2, -1])",
        "tensors": {"x": {"dtype": "f16", "shape": [<A>, <B>, <C>]}, "y": {}}})json",
};

TEST_CASE("the general kernels of one size serve all others, at any alignment") {
  for (const char* name : {"gfx90a", "sm_90", "cpu"}) {
    const plan::Target target = plan::parse_target(name);
    for (const char* program : programs) {
      const Definitions shipped =
          built({{.test_case = {.spec = spec_at(program, 8, 128, 768)}}}, target, true);
      Dice dice(7);
      const auto extent = [&] { return dice.chance(0.15) ? 1 : std::llround(dice.log_uniform(1, 3000)); };
      for (int draw = 0; draw < 150; ++draw) {
        const Dims extents{extent(), extent(), extent()};
        Spec spec = spec_at(program, extents[0], extents[1], extents[2]);
        spec.specialize = Specialize::general;
        TensorSpec& first = spec.tensors.begin()->second.value();
        // As PyTorch may give them.
        if (!first.strides) first.strides = spec::row_major_strides(first.shape.value());
        for (std::size_t axis = 0; axis < first.shape.value().size(); ++axis) {
          if (first.shape.value()[axis] == 1 && dice.chance(0.5)) first.strides.value()[axis] = 1;
        }
        first.offset = dice.between(0, 3);
        first.alignment = dice.pick({4, 16});
        CHECK_MESSAGE(has_kernels(shipped, spec, target), std::string(name), " ", to_json(spec));
      }
    }
  }
}

TEST_CASE("they serve few long scans, narrow scatters, and slices whose axes don't merge") {
  const auto serves = [](const char* target, const char* program, const Dims& recorded, const Dims& other,
                         const Dims& strides = {}) {
    const auto at = [&](const Dims& extents) { return spec_at(program, extents[0], extents[1], extents[2]); };
    Spec spec = at(other);
    spec.specialize = Specialize::general;
    if (!strides.empty()) spec.tensors.at("x").value().strides = strides;
    return has_kernels(built({{.test_case = {.spec = at(recorded)}}}, plan::parse_target(target), true), spec,
                       plan::parse_target(target));
  };
  CHECK(serves("cpu", programs[8], {8, 100, 12}, {2, 9001, 300}));
  CHECK(serves("cpu", R"json({"op": "fused", "program": "y = put(x, i, x, fn='add')",
      "tensors": {"x": {"dtype": "f32", "shape": [<A>, <B>, <C>]}, "i": {"dtype": "i64", "shape": [<A>]}, "y": {}}})json",
               {8, 12, 100}, {33, 1, 2}));
  CHECK(serves("sm_90", R"({"op": "copy", "tensors": {"x": {"dtype": "f32", "shape": [4, <A>, <B>, <C>]}}})",
               {6, 10, 64}, {6, 10, 5001}, {500'000, 70'000, 6001, 1}));
}

TEST_CASE("an exact spec's ranges are listed") {
  CHECK(parse_entries(R"({"op": "copy", "specialize": "exact", "vary": {"N": {"min": 1, "max": 4097}},
      "tensors": {"x": {"dtype": "f32", "shape": ["N"]}}})",
                      "", true)
            .size() == 4097);
}

TEST_CASE("a sample of a range finds the kernels that listing it does") {
  const char* text =
      R"({"op": "layer_norm", "vary": {"B": {"min": 1, "max": 16}, "T": {"min": 1, "max": 300}},
      "tensors": {"x": {"dtype": "bf16", "shape": ["B", "T", 768], "strides": ["T*2304", 2304, 1]}}})";
  const std::vector<Entry> kept = parse_entries(text, "", true);
  REQUIRE(kept.size() == 1);
  CHECK(kept[0].test_case.spec.tensors.at("x").value().strides == Dims{691'200, 2304, 1});
  for (const char* name : {"gfx90a", "cpu"}) {
    const plan::Target target = plan::parse_target(name);
    const Definitions listed = built(parse_entries(text, ""), target, false);
    CHECK(listed.size() > 1);
    CHECK((built(kept, target, false) == listed));
  }
}

TEST_CASE("a recording's extents stand for ranges, also where they were flattened or written in a program") {
  const char* flat =
      R"({"op": "reduce", "fn": "sum", "axes": [0], "tensors": {"x": {"dtype": "f32", "shape": [<AB>, <C>]}}})";
  const std::vector<Entry> recording{{.test_case = {.spec = spec_at(programs[4], 8, 128, 768)}},
                                     {.test_case = {.spec = spec_at(flat, 8, 128, 768)}}};
  const plan::Target target = plan::parse_target("gfx90a");
  const Definitions shipped = built(recording, target, false, {"8=1..64", "128=1..8192"});
  CHECK(shipped.size() > built(recording, target, false).size());
  for (const std::int64_t batch : {1, 7, 64}) {
    for (const std::int64_t tokens : {1, 33, 1000, 8192})
      CHECK_MESSAGE(has_kernels(shipped, spec_at(flat, batch, tokens, 768), target), batch, " x ", tokens);
  }
}

TEST_CASE("strides follow a new size, with their order, signs and gaps") {
  const Spec spec = parse_spec(R"({"op": "copy", "tensors": {"y": {},
      "x": {"dtype": "f32", "shape": [4, 5, 6, 9], "strides": [-90, 1, 15, 0], "offset": 272}}})");
  const std::vector<Size> sizes = sizes_of(spec);
  REQUIRE(sizes.size() == 4);
  const TensorSpec x = resized(spec, sizes, Dims{2, 7, 10, 3}).value().tensors.at("x").value();
  CHECK(x.shape == Dims{2, 7, 10, 3});
  CHECK(x.strides == Dims{-210, 1, 21, 0});
  CHECK(x.offset == 212);
}

TEST_CASE("only a program's extents change with a size") {
  const Spec spec =
      parse_spec(R"json({"op": "fused", "tensors": {"x": {"dtype": "f32", "shape": [2, 3, 10]}, "y": {}},
      "program": "y = sum(reshape(x, [2, 30])[:2, ::2] * 2, axes=[1]) + permute(x, [1, 2, 0])[0, 2] + arange(2)"})json");
  const std::vector<Size> sizes = sizes_of(spec);
  REQUIRE(sizes.at(0).value == 2);
  CHECK(std::get<std::string>(resized(spec, {sizes.data(), 1}, Dims{5}).value().attributes.at("program")) ==
        "y = sum(reshape(x, [5, 30])[:5, ::2] * 2, axes=[1]) + permute(x, [1, 2, 0])[0, 2] + arange(5)");
}

}  // namespace
}  // namespace hipkiln::cli
