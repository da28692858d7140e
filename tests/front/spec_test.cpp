// Reading spec files: what reads the same, what is inferred, and what is refused with which words.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include "front/sandbox.hpp"
#include "generator/ops/graph_of.hpp"
#include "generator/ops/op_table.hpp"

namespace hipkiln::test {
namespace {

using doctest::Contains;

doctest::String refusal(std::string_view text) { return refusal_of(text).c_str(); }

std::string on_matrix(std::string_view keys, std::string_view other_tensors = "") {
  return fmt::format("{{{}, 'tensors': {{'x': {{'dtype': 'f32', 'shape': [4, 6]}}{}{}}}}}", keys,
                     other_tensors.empty() ? "" : ", ", other_tensors);
}

std::string copy_of(std::string_view x) { return fmt::format("{{'op': 'copy', 'tensors': {{'x': {}}}}}", x); }

struct Refused {
  std::string text;
  const char* words;
};

void check_refused(std::initializer_list<Refused> table) {
  for (const Refused& row : table) {
    INFO(row.text.substr(0, 300));
    CHECK(refusal(row.text) == Contains(row.words));
  }
}

TEST_CASE("a file as people save or type it reads the same as a clean one") {
  const std::string clean = on_matrix("'op': 'reduce', 'fn': 'sum', 'axes': [1]");
  const Spec expected = case_of(clean).spec;
  REQUIRE(expected.tensors.at("x")->shape == Dims{4, 6});
  for (const std::string& text : std::initializer_list<std::string>{
           "\xef\xbb\xbf" + clean,
           "\r\n" + on_matrix("'op': 'reduce',\r\n\t'fn': 'sum',\r\n'axes': [1]") + "\r\n\r\n",
           "// sums\r\n" + on_matrix("'op': /* of rows */ 'reduce', 'fn': 'sum', // or mean\n'axes': [1]") +
               "// end",
           "[" + clean + "]",
           on_matrix("'op': 'reduce', 'fn': 'sum', 'axes': 1, 'name': null, 'vary': null"),
           on_matrix("'$schema': 'schema.json', 'op': 'reduce', 'fn': 'sum', 'axes': [1], 'keepdims': null"),
           "{'op':'reduce', 'fn':'sum', 'axes':[1.0], 'tensors': {'x': {'dtype':'f32', 'shape':[4.0, 6e0]}}}",
           "{'Tensors': {'X': {'DType':'Float32', 'SHAPE':[4, 6]}}, 'OP':'Reduce', 'Fn':'SUM', 'Axes':[1]}",
       }) {
    INFO(text);
    const spec::Case read = case_of(text);
    CHECK(read.error.value_or("") == "");
    CHECK(read.spec == expected);
  }
  CHECK(case_of(copy_of("{'dtype': 'f32', 'shape': [4, 6], 'strides': null}")).spec.tensors ==
        expected.tensors);
}

TEST_CASE("a syntax error gives line and column") {
  check_refused({
      {"{'op': 'copy',\n  'tensors' {}}", "line 2, column 13"},
      {"{'op': 'copy',\r\n  'tensors' {}}", "line 2, column 13"},
      {"{'op': 'copy',}", "line 1, column 15"},
      {"\xef\xbb\xbf{'op': 'copy',}", "line 1, column 15"},
      {"{'name': '\xc3\xa9\xc3\xa9' 1}", "line 1, column 15"},
      {"{'op': 'copy'} x", "line 1, column 16"},
      {"{'axes': [1,\n]}", "remove the comma"},
      {"{'eps': NaN}", "the strings \"nan\" and \"inf\""},
      {"{'eps': -Infinity}", "the strings \"nan\" and \"inf\""},
      {"{'op': 'copy'", "end of input"},
      {"", "line 1, column 1"},
      {std::string("\xff\xfe{\0}\0", 6), "UTF-8"},
  });
  CHECK_THROWS_WITH(parse_spec("{'op': 'copy'}"), Contains("double quotes"));
}

TEST_CASE("a file past a limit is refused by the limit's name") {
  std::string many_keys = "{'op': 'copy'";
  for (std::size_t i = 0; i < spec::max_keys; ++i) many_keys += fmt::format(", 'k{}': 0", i);
  const std::string largest_range = "'op': 'copy', 'vary': {'N': {'min': -9e18, 'max': 9e18}}";
  const std::string long_name(2000, 'n');
  check_refused({
      {std::string(spec::max_file_bytes + 1, ' '), "limit of 64 MiB"},
      {std::string(1'000'000, '['), "nesting is deeper than the limit of 16"},
      {many_keys + "}", "limit of 2048 keys"},
      {on_matrix(largest_range), "limit of 100000"},
      {on_matrix("'op': 'copy', 'vary': {'N': {'min': 1, 'max': 400}, 'M': {'min': 1, 'max': 400}}"),
       "limit of 100000"},
      {on_matrix("'op': 'copy', 'name': '" + long_name + "', 'vary': {'N': {'min': 1, 'max': 99999}}"),
       "limit of 64 MiB"},
  });
}

TEST_CASE("an unknown name gets the nearest valid one") {
  check_refused({
      {on_matrix("'op': 'permtue'"), "'permtue'; did you mean 'permute'"},
      {on_matrix("'op': 'reduce', 'fn': 'sum', 'axis': [1]"), "'axis'; did you mean 'axes'"},
      {on_matrix("'op': 'reduce', 'fn': 'men'"), "'men'; did you mean 'mean'"},
      {on_matrix("'op': 'layer_norm', 'epsilon': 1"), "did you mean 'eps'"},
      {on_matrix("'op': 'batch_norm'", "'scal': {}"), "'scal'; did you mean 'scale'"},
      {copy_of("{'dtype': 'bf61', 'shape': []}"), "'bf61'; did you mean 'bf16'"},
      {copy_of("{'dtype': 'f32', 'shape': [], 'stride': []}"), "'stride'; did you mean 'strides'"},
  });
}

TEST_CASE("a wrong value is refused with its key and the value") {
  check_refused({
      {"7", "must be a JSON object, not 7"},
      {"{'tensors': {}}", "no key 'op'"},
      {on_matrix("'op': 'copy', 'op': 'log'"), "'op' is given twice"},
      {on_matrix("'op': 'copy', 'Op': 'log'"), "'op' is given twice"},
      {on_matrix("'op': 'reduce'"), "'fn'"},
      {on_matrix("'op': 'reduce', 'fn': 'sum', 'axes': [2]"), "'axes' [2] is out of range"},
      {on_matrix("'op': 'reduce', 'fn': 'sum', 'axes': [1, -1]"), "'axes' [1, -1] lists axis 1 twice"},
      {on_matrix("'op': 'reduce', 'fn': 'sum', 'axes': [0.5]"), "0.5"},
      {on_matrix("'op': 'permute', 'perm': [0]"), "'perm' [0]"},
      {on_matrix("'op': 'replicate', 'count': -1"), "'count'"},
      {on_matrix("'op': 'batch_norm', 'eps': -0.5"), "-0.5"},
      {on_matrix("'op': 'reshape', 'shape': [5, -1]"), "'shape' [5, -1]"},
      {on_matrix("'op': 'reshape', 'shape': [-1, -1]"), "more than one -1"},
      {on_matrix("'op': 'group_norm', 'groups': 4"), "'groups' 4 does not divide the 6 channels"},
      {on_matrix("'op': 'prelu'"), "tensor 'weight'"},
      {on_matrix("'op': 'prelu'", "'weight': {'dtype': 'f32', 'shape': [5]}"), "[5], but prelu needs [6]"},
      {on_matrix("'op': 'copy'", "'y': null"), "no output"},
      {on_matrix("'op': 'copy'", "'y': {'shape': [4, 5]}"), "[4, 6] does not broadcast to y's shape [4, 5]"},
      {on_matrix("'op': 'copy'", "'y': {'dtype': 'i32', 'beta': 1}"), "floating-point outputs"},
      {on_matrix("'op': 'copy'", "'y': {'expect': [1, 2]}"), "'expect' has 2 values"},
      {on_matrix("'op': 'batch_norm'", "'running_mean': {'beta': 1}"), "tensor 'running_mean'"},
      {on_matrix("'op': 'copy', 'vary': {'N': {'min': 3, 'max': 2}}"), "min 3 above max 2"},
      {copy_of("{'dtype': 'f32', 'shape': ['N']}"), "'vary'"},
      {copy_of("{'dtype': 'f32', 'shape': [2], 'data': [1, 'one']}"), "one"},
  });
}

TEST_CASE("a layout must be addressable, and an output's must not overlap") {
  check_refused({
      {copy_of("{'dtype': 'u8', 'shape': [1, 1, 1, 1, 1, 1, 1, 1, 1]}"), "rank 9"},
      {copy_of("{'dtype': 'u8', 'shape': [-3]}"), "[-3] has a negative extent"},
      {copy_of("{'dtype': 'u8', 'shape': [4294967296, 4294967296]}"), "overflows"},
      {copy_of("{'dtype': 'f64', 'shape': [2], 'strides': [2000000000000000000]}"), "overflows"},
      {copy_of("{'dtype': 'u8', 'shape': [3], 'strides': [-1], 'offset': 1}"), "before the buffer's start"},
      {copy_of("{'dtype': 'u8', 'shape': [3], 'strides': [1, 1]}"), "strides [1, 1]"},
      {copy_of("{'dtype': 'f32', 'shape': [3], 'alignment': 2}"), "alignment 2"},
  });
}

TEST_CASE("an output is refused exactly when two of its elements share an address") {
  for (int a = 0; a <= 20; ++a) {
    for (int b = 0; b <= 12; ++b) {
      std::map<int, int> addresses;
      for (int i = 0; i < 24; ++i) ++addresses[i / 6 * a + i % 6 * b];
      const std::string text = on_matrix("'op': 'copy'", fmt::format("'y': {{'strides': [{}, {}]}}", a, b));
      INFO(text);
      CHECK(refusal(text) == Contains(addresses.size() == 24 ? "accepted" : "overlap"));
    }
  }
}

TEST_CASE("vary stands for every combination, and a bad one spoils no other") {
  const auto cases = spec::parse_cases(
      double_quoted("{'name': 'c', 'op': 'copy', 'vary': {'N': {'min': 1, 'max': 3}, 'T': ['f16', 'f17']},"
                    " 'tensors': {'x': {'dtype': 'T', 'shape': ['N', 2]}}}"));
  REQUIRE(cases.size() == 6);
  CHECK(spec::label_of(cases[4]) == "c [N=3, T=f16]");
  CHECK(cases[4].spec.tensors.at("x") == TensorSpec{DType::f16, Dims{3, 2}});
  CHECK(cases[3].error.has_value());
  CHECK_THROWS_AS(parse_spec("[]"), SpecError);
}

TEST_CASE("what an output leaves out is inferred") {
  const std::string x = "'tensors': {'x': {'dtype': 'i8', 'shape': [2, 3, 4], 'strides': [12, 1, 3]}}}";
  const auto y_of = [&](const std::string& keys) { return Sandbox("{" + keys + ", " + x).tensor("y"); };
  CHECK(y_of("'op': 'copy'").strides == Dims{12, 4, 1});
  CHECK(y_of("'op': 'log'").strides == Dims{12, 1, 3});
  CHECK(y_of("'op': 'log'").dtype == DType::f32);
  CHECK(y_of("'op': 'reshape', 'shape': [-1, 8]").shape == Dims{3, 8});
  CHECK(y_of("'op': 'reduce', 'fn': 'sum', 'axes': [-1], 'keepdims': true").shape == Dims{2, 3, 1});
  CHECK(y_of("'op': 'reduce', 'fn': 'sum'").dtype == DType::i64);
  CHECK(y_of("'op': 'reduce', 'fn': 'max'").dtype == DType::i8);
  CHECK(y_of("'op': 'reduce', 'fn': 'var'").dtype == DType::f32);
}

TEST_CASE("a user's text stays text") {
  const spec::Case read = case_of(on_matrix(R"('op': 'copy', 'name': '../*/ \u001b[2J\n#error {}')"));
  CHECK(spec::label_of(read) == "../*/ ?[2J?#error {}");
  CHECK(spec::graph_of(read).label == "copy");
  CHECK(parse_spec(to_json(read.spec)) == read.spec);
}

TEST_CASE("each op's example lowers, and is written back as it was read") {
  for (const ops::OpInfo& op : ops::op_table()) {
    INFO(op.example);
    const Spec spec = parse_spec(op.example);
    CHECK(spec.op == op.name);
    CHECK(!ops::graph_of(spec).outputs.empty());
    CHECK(parse_spec(to_json(spec)) == spec);
  }
}

}  // namespace
}  // namespace hipkiln::test
