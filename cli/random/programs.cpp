// Random fused programs. Functions are kept inside their domains, and only inputs are compared, so that
// rounding can't flip a branch and the interpreter's error bounds stay tight enough to mean something.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "cli/random/indexing.hpp"
#include "cli/random/spec_builder.hpp"
#include "cli/random/views.hpp"

namespace hipkiln::cli {
namespace {

constexpr std::size_t most_branches = 3;  // The values that nothing reads yet. The last ones are outputs.

struct Term {
  std::string text;
  Dims shape;
  int degree = 1;         // The products and sums behind it, each of which multiplies its size and its error.
  bool is_whole = false;  // It is known to be an integer.
};

Dims broadcast(Dims first, Dims second) {
  if (first.size() < second.size()) std::swap(first, second);
  std::transform(second.rbegin(), second.rend(), first.rbegin(), first.rbegin(),
                 [](std::int64_t one, std::int64_t other) { return one == 1 ? other : one; });
  return first;
}

Term apply(const char* pattern, const Term& first, const Term& second = {}) {
  return {fmt::format(fmt::runtime(pattern), first.text, second.text), broadcast(first.shape, second.shape),
          std::max(first.degree, second.degree), first.is_whole && (second.text.empty() || second.is_whole)};
}

class Writer {
 public:
  Writer(RandomSpecBuilder& builder, bool has_indexing)
      : builder_(builder),
        dice_(builder.dice),
        is_exact_(builder.exotic(0.25)),
        has_indexing_(has_indexing),
        is_long_(!has_indexing && dice_.chance(0.12)),
        has_views_(!is_long_ && builder.exotic(has_indexing ? 0.25 : 0.5)),
        dtype_(is_exact_ ? integer_dtype() : builder.floating_dtype()),
        shape_(builder.shape(dtype_, dice_.chance(0.8) ? 2 : 1, 5)) {}

  void write() {
    usual_axes_ = dice_.chance(0.5) ? Dims{-1} : builder_.axes(shape_);
    unread_ = {input("x")};
    const std::int64_t count = is_long_ ? dice_.between(20, 40) : dice_.between(1, has_indexing_ ? 3 : 6);
    std::vector<std::string> lines;
    while (std::ssize(lines) < count) {
      Term value = statement();
      const std::string name = fmt::format("t{}", lines.size());
      lines.push_back(fmt::format("{} = {}", name, std::exchange(value.text, name)));
      assigned_.push_back(value);
      unread_.push_back(value);
    }
    for (const Term& value : assigned_) {
      const bool is_unread = std::ranges::count(unread_, value.text, &Term::text) > 0;
      if (is_unread || dice_.chance(0.7 / static_cast<double>(count)))
        builder_.output(value.text, is_exact_ && dice_.chance(0.5) ? DType::i64 : another_dtype(),
                        value.shape);
    }
    if (can_view(assigned_.back(), 0.5)) {
      const Viewed view = in_another_shape(builder_, {assigned_.back().text, assigned_.back().shape});
      lines.push_back("y = " + view.text);
      builder_.output("y", another_dtype(), view.shape);
    }
    if (has_indexing_) add_indexed_outputs(lines);
    if (builder_.exotic(0.2)) lines.push_back(update());
    builder_.set("program", fmt::format("{}", fmt::join(lines, "; ")));
  }

 private:
  DType integer_dtype() {
    using enum DType;
    return dice_.pick({i64, i32, i32, i16, i8, u32, u16, u8, boolean});
  }
  DType another_dtype() {
    return is_exact_ && dice_.chance(0.9) ? integer_dtype()
                                          : builder_.floating_like(is_exact_ ? DType::f32 : dtype_);
  }

  bool can_view(const Term& named, double probability) {
    return has_views_ && !named.shape.empty() && spec::element_count(named.shape) > 0 &&
           dice_.chance(probability);
  }

  Term perhaps_viewed(Term named) {
    if (!can_view(named, 0.4)) return named;
    return {rearranged(builder_, {named.text, named.shape}), named.shape, named.degree};
  }

  bool can_index(const Term& named, double probability) {
    return has_indexing_ && spec::element_count(named.shape) > 0 && dice_.chance(probability);
  }

  [[nodiscard]] Operand operand_of(const Term& named) const {
    return {{named.text, named.shape}, dtype_, named.is_whole};
  }

  Term perhaps_indexed(const Term& named) {
    if (named.degree > most_degree() || !can_index(named, 0.55)) return perhaps_viewed(named);
    return {indexed(builder_, operand_of(named)), named.shape, named.degree + 1};
  }

  void add_indexed_outputs(std::vector<std::string>& lines) {
    if (const Term last = assigned_.back(); can_index(last, 0.5)) {
      const Viewed chosen = indexed_to_another_shape(builder_, operand_of(last));
      lines.push_back("c = " + chosen.text);
      if (dice_.chance(0.3)) lines.emplace_back("c = c - max(c, axes=[-1])");
      builder_.output("c", another_dtype(), chosen.shape);
    }
    if (const Term x = input("x"); can_index(x, 0.25)) {
      const Viewed places = ranked(builder_, {x.text, x.shape});
      lines.push_back("r = " + places.text);
      builder_.output("r", DType::i64, places.shape);
    }
  }

  std::string update() {
    builder_.output("m", another_dtype(), shape_);
    if (const Term own{"m", shape_}; can_index(own, 1))
      return "m = " + dice_.pick({scattered, scattered, indexed})(builder_, operand_of(own));
    const Term old = perhaps_viewed({"m", shape_});
    return "m = " + combine(dice_.chance(0.3) ? combine(old, reduce({"m", shape_})) : old, leaf()).text;
  }

  // Past it an f32 could overflow, and leave the interpreter no bound. Integer inputs are the larger.
  [[nodiscard]] int most_degree() const { return is_exact_ ? 2 : 5; }

  // x, z and u have the whole shape; w and v broadcast to it.
  Term input(const std::string& name) {
    if (!builder_.spec.tensors.contains(name)) {
      Dims shape = name == "v" ? reduced_shape(shape_, builder_.axes(shape_), true) : shape_;
      if (name == "w") shape = {shape_.back()};
      builder_.input(name, name == "x" ? dtype_ : another_dtype(), shape);
    }
    const TensorSpec& tensor = *builder_.spec.tensors[name];
    return {name, *tensor.shape, 1, !is_floating(*tensor.dtype)};
  }

  Term whole_input() { return input(dice_.pick({"x", "x", "z", "u"})); }
  Term any_input() { return dice_.chance(0.65) ? whole_input() : input(dice_.pick({"w", "v"})); }

  Term read(Term value) {
    std::erase_if(unread_, [&](const Term& other) { return other.text == value.text; });
    return value;
  }

  Term leaf() {
    if (!assigned_.empty() && dice_.chance(0.5)) return perhaps_viewed(read(dice_.pick(assigned_)));
    if (dice_.chance(0.75)) return perhaps_viewed(any_input());
    if (dice_.chance(0.6))
      return {is_exact_ ? dice_.pick({"1", "3", "16777217"}) : dice_.pick({"0.5", "3", "1.25e-1"}), {}};
    builder_.set("scalars", Scalars{{"k", is_exact_ ? Scalar(dice_.between(-9, 9))
                                                    : Scalar(dice_.pick({-0.75, 0.3, 2.0}))}});
    return {"k", {}};
  }

  Term map(const Term& operand) {
    if (is_exact_ && operand.is_whole && dice_.chance(0.5))
      return apply(dice_.pick({"({} // 3)", "({} % -7)", "(({} + 0) >> 2)", "({} & 0x5f)", "({} ^ 9)",
                               "cast({}, 'i8')"}),
                   operand);
    if (is_exact_) return apply(dice_.pick({"(-{})", "abs({})", "relu({})", "clip({}, -5, 70)"}), operand);
    const char* pattern = dice_.pick({"(-{})", "abs({})", "relu({})", "tanh({})", "sigmoid({})", "erf({})",
                                      "sqrt(abs({}) + 0.5)", "rsqrt(abs({}) + 0.5)", "exp(minimum({}, 2))",
                                      "log(abs({}) + 1.5)", "log1p(abs({}))", "pow(abs({}) + 1, 0.75)",
                                      "atan({})", "asinh({})", "silu({})", "softplus({})"});
    return apply(pattern, operand);
  }

  Term combine(const Term& first, const Term& second) {
    if (dice_.chance(0.12)) {
      const Term compared = any_input();
      const char* comparison = dice_.pick({"{} > {}", "{} <= {}", "{} == {}", "{} != {}", "{} < {}"});
      return apply("where({}, {})", apply(comparison, compared, any_input()), apply("{}, {}", first, second));
    }
    if (first.degree + second.degree <= most_degree() && dice_.chance(0.35)) {
      Term product =
          apply(is_exact_ || dice_.chance(0.7) ? "({} * {})" : "({} / (abs({}) + 1))", first, second);
      product.degree = first.degree + second.degree;
      return product;
    }
    return apply(dice_.pick({"({} + {})", "({} - {})", "({} - {})", "minimum({}, {})", "maximum({}, {})"}),
                 first, second);
  }

  Term reduce(const Term& operand) {
    const bool usual = operand.shape.size() == shape_.size() && dice_.chance(0.55);
    const Dims axes = usual ? usual_axes_ : builder_.axes(operand.shape);
    std::vector<std::string> functions = {"max", "min", "mean"};
    if (!is_exact_) functions.insert(functions.end(), {"mean", "logsumexp"});
    const std::int64_t keep_degree = std::ssize(functions);
    if (operand.degree <= most_degree()) functions.insert(functions.end(), {"sum", "sum", "l1"});
    if (2 * operand.degree <= most_degree())
      functions.insert(functions.end(), {"var", is_exact_ ? "sum" : "l2"});
    const std::int64_t chosen = dice_.between(0, std::ssize(functions) - 1);
    return {
        fmt::format("{}({}, axes=[{}])", functions[chosen], operand.text, fmt::join(axes, ", ")),
        reduced_shape(operand.shape, axes, true),
        functions[chosen] == "var" ? 2 * operand.degree : operand.degree + (chosen < keep_degree ? 0 : 1)};
  }

  // Goes on with a branch, or starts one from an input or from a value that may have its user already.
  Term first_operand() {
    if (assigned_.empty() || unread_.size() >= most_branches || dice_.chance(0.65))
      return read(dice_.pick(unread_));
    return dice_.chance(0.6) ? read(dice_.pick(assigned_)) : whole_input();
  }

  Term statement() {
    Term value = perhaps_indexed(first_operand());
    for (std::int64_t step = dice_.between(1, 3) - (has_indexing_ ? 1 : 0); step > 0; --step) {
      value = dice_.chance(0.35) ? map(value) : combine(value, leaf());
    }
    // Most reductions cost a kernel, and a long program is there for its arithmetic.
    if (!dice_.chance(is_long_ ? 0.1 : has_indexing_ ? 0.2 : 0.45)) return value;
    value = reduce(value);
    return dice_.chance(0.6) ? combine(whole_input(), value) : value;
  }

  RandomSpecBuilder& builder_;
  Dice& dice_;
  bool is_exact_;  // Mostly of integers, and the operations that keep them so.
  bool has_indexing_;
  bool is_long_;
  bool has_views_;
  DType dtype_;
  Dims shape_;
  Dims usual_axes_;
  std::vector<Term> assigned_;
  std::vector<Term> unread_;
};

}  // namespace

void draw_program(RandomSpecBuilder& builder) { Writer(builder, false).write(); }
void draw_indexing_program(RandomSpecBuilder& builder) { Writer(builder, true).write(); }

}  // namespace hipkiln::cli
