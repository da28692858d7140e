// Programs that are built from expressions, and called on the caller's memory.
#include <hipkiln/program.hpp>

#include <array>
#include <limits>

#include "device/support.hpp"

namespace hipkiln::expr {
namespace {

using enum DType;
using Four = std::array<float, 4>;

Tensor view(Four& values) { return {values.data(), f32, {4}}; }

TEST_CASE("a program updates in place, on strided memory, and its calls share a plan") {
  const Expr p = parameter(), m = parameter(), g = parameter(), lr = parameter(), unused = parameter();
  const Expr new_m = 0.5 * m + g;
  const Program step({p, m, g, lr, unused}, {update(m, new_m), update(p, flip(p) - lr * new_m), m});
  for (const std::string device : {"reference", "sim:gfx90a", "cpu"}) {
    CAPTURE(device);
    const Context context(device);
    Four weights{1, 2, 3, 4}, momentum{2, 4, 6, 8}, old{};
    const std::array<float, 7> gradient{4, 0, 3, 0, 2, 0, 1};
    std::vector<Operand> operands{
        view(weights), view(momentum), ConstTensor(&gradient[6], f32, {4}, {-2}), 1.0, 0, view(old)};
    step.run(context, operands);
    CHECK((weights == Four{2, -1, -4, -7}));
    CHECK((momentum == Four{2, 4, 6, 8}));
    operands[3] = 0.5;
    momentum.fill(2);
    step.run(context, operands);
    CHECK((weights == Four{-8, -5.5, -3, -0.5}));
    CHECK((momentum == Four{2, 3, 4, 5}));
    CHECK((old == Four{2, 2, 2, 2}));
    CHECK(context.counters().plans_prepared == 1);
  }
}

TEST_CASE("a call takes the caller's workspace, and an equal program finds the same plan") {
  const auto reversal = [] {
    const Expr x = parameter();
    return Program({x}, {update(x, flip(x))});
  };
  const Context context("cpu");
  alignas(16) Four x{1, 2, 3, 4};
  const std::size_t bytes = reversal().workspace_bytes(context, {Tensor(nullptr, f32, {4})});
  REQUIRE(bytes > 0);
  CHECK_REFUSES(SpecError, "needs a workspace", reversal().run(context, {view(x)}, nullptr, {}));
  const Buffer workspace = context.allocate(bytes);
  reversal().run(context, {view(x)}, nullptr, workspace.as_workspace());
  CHECK((x == Four{4, 3, 2, 1}));
  CHECK(context.counters().plans_prepared == 1);
  context.prepare(reversal().spec({view(x)})).launch({x.data()}, workspace.as_workspace());
  CHECK((x == Four{1, 2, 3, 4}));
}

TEST_CASE("no name changes what a program means") {
  const Context context("reference");
  for (const std::string name : {"inf", "nan", "True", "None", "sum", "_2", "_new_b", "b", "result0", "", "1",
                                 "a + 1", "a\nb = 0", "$@", "é"}) {
    CAPTURE(name);
    const Expr a = parameter(name), b = parameter("b"), twin = parameter(name);
    const Expr shared = minimum(a, std::numeric_limits<double>::infinity()) - twin;
    const Expr marked = where(true, shared, std::numeric_limits<double>::quiet_NaN());
    Four as{5, 6, 7, 8}, bs{1, 1, 1, 1}, y{}, z{};
    Program({a, b, twin}, {update(b, b + shared), {marked, name}, sum(a, none) + b})
        .run(context, {view(as), view(bs), 2, view(y), view(z)});
    CHECK((bs == Four{4, 5, 6, 7}));
    CHECK((y == Four{3, 4, 5, 6}));
    CHECK((z == Four{27, 27, 27, 27}));
  }
  CHECK_REFUSES(SpecError, "no word of the language", call("abs(1) + abs", {1}));
  CHECK_REFUSES(SpecError, "no word of the language", call("cast", {1, "f32') + ('"}));
}

TEST_CASE("an error names the operation and its line") {
  const Context context("reference");
  const Expr x = parameter("x"), w = parameter("w");
  Four xs{}, ys{};
  const auto check_fault = [&](const Expr& y, const std::string& message, int line = __builtin_LINE()) {
    const std::string whole = std::string(__FILE__) + ":" + std::to_string(line) + ", in " + message;
    const Program program({x, w}, {exp(y) + 1});
    CHECK_THROWS_WITH_AS(program.run(context, {view(xs), Tensor(xs.data(), f32, {3}), view(ys)}),
                         whole.c_str(), SpecError);
  };
  check_fault((x + 1) * w, "`(x + 1) * w`: shapes [4] and [3] do not broadcast");
  check_fault(maximum(x, w), "`maximum(x, w)`: shapes [4] and [3] do not broadcast");
  check_fault(x[7], "`x[7]`: index 7 is out of range for axis 0 of shape [4]");
  check_fault(x[{0, 0}], "`x[0, 0]`: 2 indices are too many for shape [4]");
  check_fault(concat({x, w[none]}),
              "`concat([x, w[None]], 0)`: shapes [4] and [1, 3] differ in more than axis 0");
  check_fault(~(-exp(sin(x))), "`~(-exp(...))`: '~' takes integers and bools, not a float");
}

TEST_CASE("a program refuses what it can't mean, and a call the wrong operands") {
  const Context context("reference");
  const Expr x = parameter("x"), w = parameter("w");
  CHECK_REFUSES(SpecError, "uses 'w', which isn't among its parameters", Program({x}, {x + w}));
  CHECK_REFUSES(SpecError, "entry 1 of the program's parameters is the same", Program({x, x}, {x}));
  CHECK_REFUSES(SpecError, "not made by parameter()", Program({x + 1}, {x}));
  CHECK_REFUSES(SpecError, "only a parameter can be updated", Program({x}, {update(x[0], 1)}));
  CHECK_REFUSES(SpecError, "updates 'x' twice", Program({x}, {update(x, 1), update(x, 2)}));
  CHECK_REFUSES(SpecError, "needs a result", Program({x}, {}));

  const Program program({x, w}, {update(x, x + w), {w + 1, "y"}});
  Four xs{}, ys{};
  const ConstTensor constant = view(xs);
  CHECK_REFUSES(SpecError, "takes 3 operands (x, w, y), but is given 1", program.run(context, {view(xs)}));
  CHECK_REFUSES(SpecError, "'x', is written, so it must be a Tensor",
                program.run(context, {constant, 1, view(ys)}));
  CHECK_REFUSES(SpecError, "'w', is left out", program.run(context, {view(xs), Tensor(), view(ys)}));
  CHECK_REFUSES(SpecError, "may overlap", program.run(context, {view(xs), 1, view(xs)}));
  CHECK_REFUSES(SpecError, "in writing 'y': tensor 'y': shape is [2]",
                program.run(context, {view(xs), view(ys), Tensor(nullptr, f32, {2})}));
  program.run(context, {view(xs), 1, Tensor()});
  CHECK((xs == Four{1, 1, 1, 1}));
}

}  // namespace
}  // namespace hipkiln::expr
