// The graph's builder, gradients and verifier, by what small graphs print.
#include <doctest/doctest.h>
#include <hipkiln/error.hpp>

#include "plan/printed.hpp"

namespace hipkiln::test {
namespace {

TEST_CASE("a graph prints each value's type, shape and operands") {
  CHECK(printed(fused("y = x - max(x, axes=[1])", {4, 6})) ==
        "%0: f32[4, 6] = x; %1: f32[4, 1] = max(%0, axes=[1]); %2: f32[4, 6] = subtract(%0, %1); y = %2");
  CHECK(printed(fused("y = concat([x, reshape(x, [-1, 6])[:1]])", {4, 6})) ==
        "%0: f32[4, 6] = x; %1: f32[1, 6] = %0[0, i1]; %2: f32[5, 6] = concat(%0, %1, axis=0); y = %2");
}

TEST_CASE("views of views are one, and those that undo each other are none") {
  CHECK(printed(fused("y = permute(x[1:, ::-2], [1, 0])", {4, 6})) ==
        "%0: f32[4, 6] = x; %1: f32[3, 3] = %0[i1 + 1, -2i0 + 5]; y = %1");
  CHECK(printed(fused("y = windows(x, [2], strides=[2])", {6})) ==
        "%0: f32[6] = x; %1: f32[3, 2] = %0[2i0 + i1]; y = %1");
  CHECK(printed(fused("y = flip(flip(reshape(reshape(x, [24]), [4, 6])))", {4, 6})) ==
        "%0: f32[4, 6] = x; y = %0");
}

TEST_CASE("equal values are one node, and unused ones are dropped") {
  CHECK(
      printed(fused("unused = exp(x); y = x * w - w * x", {4}, "xw")) ==
      "%0: f32[4] = x; %1: f32[4] = w; %2: f32[4] = multiply(%0, %1); %3: f32[4] = subtract(%2, %2); y = %3");
}

TEST_CASE("the gradient of a view is the view back, and that of a broadcast a sum") {
  CHECK(printed(graph_of(
            R"({"op":"permute_backward","perm":[1,2,0],"tensors":{"dy":{"dtype":"u8","shape":[3,4,2]}}})")) ==
        "%0: u8[3, 4, 2] = dy; %1: u8[2, 3, 4] = %0[i1, i2, i0]; dx = %1");
  CHECK(printed(graph_of(R"({"op":"replicate_backward","tensors":{"dy":{"dtype":"f32","shape":[3,4]}}})")) ==
        "%0: f32[3, 4] = dy; %1: f32[1, 4] = sum(%0, axes=[0]); %2: f32[4] = %1[0, i0]; dx = %2");
}

TEST_CASE("a branch that was not taken gets exactly 0, after its own arithmetic") {
  const std::string text = printed(graph_of(
      R"({"op":"prelu_backward","tensors":{"x":{"dtype":"f32","shape":[4]},"weight":{"dtype":"f32","shape":[1]},"dy":{"dtype":"f32","shape":[4]},"dx":null}})"));
  CHECK(text ==
        "%0: f32[4] = x; %1: f32[] = 0; %2: bool[4] = less(%1, %0); %3: f32[4] = dy; %4: f32[4] = "
        "multiply(%0, %3); "
        "%5: f32[4] = select(%2, %1, %4); %6: f32[1] = sum(%5, axes=[0]); dweight = %6");
}

TEST_CASE("the verifier names the rule that a graph breaks") {
  graph::Graph graph = fused("y = concat([exp(x[1:]), x])", {4, 6});
  const char* message = "";
  SUBCASE("order") {
    std::get<graph::Apply>(graph.nodes[2].op).operands = {2};
    message = "node %2 of the graph of fused: an operand doesn't come before it";
  }
  SUBCASE("types") {
    graph.nodes[2].type = DType::f64;
    message = "node %2 of the graph of fused: its type is wrong";
  }
  SUBCASE("views") {
    std::get<graph::View>(graph.nodes[1].op).index[0].constant = 2;
    message = "node %1 of the graph of fused: it reaches outside its operand";
  }
  SUBCASE("concats") {
    std::get<graph::Concat>(graph.nodes[3].op).dimension = 1;
    message = "node %3 of the graph of fused: a part doesn't fit";
  }
  SUBCASE("outputs") {
    graph.outputs[0].value = 2;
    message = "output 0 of the graph of fused: it has another number of elements";
  }
  CHECK_THROWS_WITH_AS(verify(graph), message, InternalError);
}

}  // namespace
}  // namespace hipkiln::test
