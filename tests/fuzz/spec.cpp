// The spec file's parser, and the validation and lowering of what it reads.
#include <hipkiln/error.hpp>

#include "generator/spec/spec_file.hpp"
#include "target.hpp"

namespace hipkiln::fuzz {

std::vector<std::string> examples() {
  return {
      std::string("\xef\xbb\xbf// A comment\r\n") +
          R"({"name": "a", "op": "Reduce", "fn": "var", "axes": [0, -1], "keepdims": true, "correction": 1,
          "tensors": {"x": {"dtype": "T", "shape": ["N", 4.0]}, "y": {"alpha": 2, "beta": 1}},
          "vary": {"N": {"min": 1, "max": 2}, "T": ["f16", "double"]}})",
      R"([{"op": "copy", "specialize": "exact", "tensors": {"y": {"expect": ["nan", 2], "rtol": 1e-3},
           "x": {"dtype": "f32", "shape": [2], "strides": [-1], "offset": 1, "data": ["nan", 2]}}}, /* b */
          {"op": "permute", "perm": [1, 0], "tensors": {"x": {"dtype": "i8", "shape": [2, 3]}}}])",
      R"({"op":"reshape","shape":[-1,4],"tensors":{"x":{"dtype":"u8","shape":[2,6],"strides":[1,2]}}})",
      R"({"op":"replicate","count":3,"tensors":{"x":{"dtype":"bool","shape":[]}}})",
      R"({"op":"reverse","axes":[0],"tensors":{"x":{"dtype":"i64","shape":[4611686018,2]}}})",
      R"({"op":"batch_norm","activation":"relu","eps":1e-5,"axis":1,
          "tensors":{"x":{"dtype":"bf16","shape":[2,3,4]},"mask":{},"mean":null}})",
      R"({"op":"log","abs":true,"bias":128,
          "tensors":{"x":{"dtype":"i8","shape":[2,3]},"roi":{"dtype":"i32","shape":[2,2]}}})",
      R"({"op":"group_norm","groups":2,"tensors":{"x":{"dtype":"f32","shape":[1,4,2]}}})",
      R"({"op":"fused","program":"y = x * k","scalars":{"k":0.5},
          "tensors":{"x":{"dtype":"f32","shape":[0]},"y":{}}})"};
}

bool accepts(std::string_view input) {
  // `vary` may give 100,000 cases, which differ too little to be worth the time.
  constexpr std::size_t most_cases = 8;
  std::vector<spec::Case> cases;
  try {
    cases = spec::parse_cases(input);
    cases.resize(std::min(cases.size(), most_cases));
    for (const spec::Case& test_case : cases) spec::graph_of(test_case);
  } catch (const SpecError&) {
    return false;
  }
  // What HIPKILN_RECORD writes must read back.
  for (const spec::Case& test_case : cases) {
    const std::string text = to_json(test_case.spec);
    require(to_json(parse_spec(text)) == text);
  }
  return true;
}

}  // namespace hipkiln::fuzz
