// How random specs are drawn.
#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>
#include <sstream>
#include <string>
#include <tuple>

#include "cli/cases.hpp"
#include "cli/random/plan_change.hpp"
#include "cli/random/spec_builder.hpp"
#include "cli/random/thresholds.hpp"
#include "cli/runner/check.hpp"
#include "generator/make_schedule.hpp"

namespace hipkiln::cli {
namespace {

plan::Schedule schedule_of(const Spec& spec, const plan::Target& target) {
  return plan::make_schedule(Entry{.test_case = {.spec = spec}}.graph(), target);
}

TEST_CASE("any op's example gives valid specs of many shapes, dtypes and views") {
  const Context context("reference");
  const RandomOptions options{.max_size = {4096}};
  for (const ops::OpInfo& op : ops::op_table()) {
    CAPTURE(std::string(op.name));
    std::set<Dims> shapes;
    std::set<DType> dtypes;
    int views = 0;
    for (int index = 0; index < 20; ++index) {
      RandomSpecBuilder builder(options, Dice(1, index));
      builder.spec.op = op.name;
      draw_from_example(builder);
      CHECK_MESSAGE(check_case(context, {.spec = builder.spec}, {}) == std::nullopt, to_json(builder.spec));
      const TensorSpec& first = *builder.spec.tensors.begin()->second;
      shapes.insert(*first.shape);
      dtypes.insert(*first.dtype);
      views += first.strides ? 1 : 0;
    }
    // Its example fixes the number of elements.
    CHECK(shapes.size() >= (op.name == "reshape_backward" ? 5 : 15));
    CHECK(dtypes.size() >= (is_floating(*dtypes.begin()) ? 3 : 1));
    CHECK(views >= 5);
  }
}

std::vector<std::string> matches(const std::string& text, const std::regex& pattern) {
  return {std::sregex_token_iterator(text.begin(), text.end(), pattern), std::sregex_token_iterator()};
}

// Whether a reduction takes the result of an earlier line's, which went over other axes.
bool has_crossed_reductions(const std::string& program) {
  static const std::regex line("[^;]+"), temporary(R"(t\d+)"), axes(R"(axes=\[[^\]]+\])");
  std::map<std::string, std::set<std::string>> axes_behind;
  for (const std::string& text : matches(program, line)) {
    const std::vector<std::string> names = matches(text, temporary), own = matches(text, axes);
    std::set<std::string> behind(own.begin(), own.end());
    for (const std::string& name : names) behind.insert(axes_behind[name].begin(), axes_behind[name].end());
    if (!own.empty() && behind.size() > 1) return true;
    if (!names.empty()) axes_behind[names.front()] = behind;
  }
  return false;
}

std::vector<Entry> hundred_from(void (*draw)(RandomSpecBuilder&)) {
  const RandomOptions options;
  std::vector<Entry> entries;
  for (int index = 0; index < 100; ++index) {
    RandomSpecBuilder builder(options, Dice(1, index));
    builder.spec.op = "fused";
    draw(builder);
    entries.push_back({.test_case = {.spec = builder.spec}});
  }
  return entries;
}

TEST_CASE("random programs have every form of indexing, order and noise") {
  std::string texts;
  for (const Entry& entry : hundred_from(draw_indexing_program)) {
    CHECK_NOTHROW(std::ignore = entry.graph());
    texts += std::get<std::string>(entry.test_case.spec.attributes.at("program")) + '\n';
  }
  for (const std::string form :
       {"take", "take_along", "fill", "put", "put_along", "m = put", "drop", "cumsum", "cumprod", "cummax",
        "cummin", "logcumsumexp", "sort", "argsort", "topk", "argtopk", "uniform", "normal"})
    CHECK_MESSAGE(std::regex_search(texts, std::regex("\\b" + form + "[(=]")), form);
}

TEST_CASE("random programs are graphs, and some are long") {
  const std::regex temporary(R"(t\d+)"), term(R"(\b[a-z]\w*\b(?!=)| [-+*/] )");
  int shared_values = 0, several_outputs = 0, several_inputs = 0, crossed = 0, long_ones = 0;
  for (const Entry& entry : hundred_from(draw_program)) {
    const auto& program = std::get<std::string>(entry.test_case.spec.attributes.at("program"));
    const std::vector<std::string> names = matches(program, temporary);
    // Its assignment, and two users.
    shared_values += std::ranges::any_of(
        names, [&](const std::string& name) { return std::ranges::count(names, name) >= 3; });
    const std::vector<spec::Tensor> tensors = entry.graph().tensors;
    several_outputs += std::ranges::count(tensors, true, &spec::Tensor::is_output) > 1;
    several_inputs += std::ranges::count_if(tensors, [&](const spec::Tensor& tensor) {
                        return !tensor.is_output && tensor.shape == tensors.front().shape;
                      }) > 1;
    crossed += has_crossed_reductions(program);
    long_ones += matches(program, term).size() >= 100;
  }
  MESSAGE("of 100 programs, ", shared_values, " share a value, ", several_outputs, " have several outputs, ",
          several_inputs, " several whole inputs, ", crossed, " crossed reductions and ", long_ones,
          " 100 terms");
  CHECK(shared_values >= 30);
  CHECK(several_outputs >= 30);
  CHECK(several_inputs >= 50);
  CHECK(crossed >= 15);
  CHECK(long_ones >= 5);
}

TEST_CASE("a threshold's specs are neighbours in one extent, and their plans differ") {
  const plan::Target target = plan::parse_target("gfx90a");
  const RandomOptions options{
      .ops = {"softmax"}, .min_size = {256}, .max_size = {1 << 18}, .thresholds = "gfx90a"};
  for (const auto& [below, above, change] : find_thresholds(options, 20)) {
    INFO(change, ": ", to_json(below), " and ", to_json(above));
    const TensorSpec &low = *below.tensors.at("x"), &high = *above.tensors.at("x");
    const auto [from, to] = std::ranges::mismatch(*low.shape, *high.shape);
    REQUIRE(from != low.shape->end());
    CHECK(std::equal(from + 1, low.shape->end(), to + 1));
    CHECK(*to - *from >= 1);
    CHECK(*to - *from <= 16);
    CHECK(element_count(*low.shape) * size_of(*low.dtype) >= options.min_bytes());
    CHECK(element_count(*high.shape) * size_of(*high.dtype) <= options.max_bytes());
    CHECK(plan_change(schedule_of(below, target), schedule_of(above, target), target) == change);
  }
}

TEST_CASE("the search finds where indices widen, given room") {
  const RandomOptions huge{
      .ops = {"copy"}, .min_size = {1 << 30}, .max_size = {std::int64_t{32} << 30}, .thresholds = "gfx90a"};
  CHECK(std::ranges::any_of(find_thresholds(huge, 5), [](const Threshold& threshold) {
    return threshold.change.ends_with("index width");
  }));
}

TEST_CASE("sizes at which no plan changes are refused") {
  CHECK_THROWS_WITH(find_thresholds({.ops = {"copy"}, .max_size = {1}, .thresholds = "cpu"}, 1),
                    doctest::Contains("--max-bytes"));
}

TEST_CASE("the arguments that reproduce a random spec select it, with its name and seed") {
  for (const char* target : {"", "sm_90"}) {
    const Selection all{.random_count = 12,
                        .random = {.seed = 7, .max_size = {1 << 16}, .thresholds = target}};
    const Entry entry = all.load().at(8);
    Selection again;
    std::vector<std::string> words = {"hipkiln"};
    std::istringstream line(all.arguments_for(entry));
    for (std::string word; line >> word;) words.push_back(word);
    std::vector<const char*> arguments(words.size());
    std::ranges::transform(words, arguments.begin(), &std::string::c_str);
    const Command command{
        .name = "hipkiln", .options = again.all_options(), .run = [] { return Exit::success; }};
    REQUIRE(run_command_line(command, "", static_cast<int>(arguments.size()), arguments.data()) == 0);
    const std::vector<Entry> selected = again.load();
    REQUIRE(selected.size() == 1);
    CHECK(selected[0].test_case.spec == entry.test_case.spec);
    CHECK(again.random.seed == all.random.seed);
  }
}

}  // namespace
}  // namespace hipkiln::cli
