// Runs the expressions of <hipkiln/expr.hpp> on the caller's memory.
#pragma once

#include <hipkiln/export.h>
#include <hipkiln/context.hpp>
#include <hipkiln/expr.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace hipkiln::runtime {
class TracedProgram;
}

namespace hipkiln::expr {

/// What a program writes: a tensor of its own, whose name only labels it in messages, or an `update`.
struct Result {
  Result(const Expr& its_value, std::string its_name = {}) : value(its_value), name(std::move(its_name)) {}

  Expr value;
  std::string name;
  std::optional<Expr> target;
};

/// Writes `value` over the tensor `parameter`. Wherever the program uses `parameter`, it means the old
/// elements.
inline Result update(const Expr& parameter, const Expr& value) {
  Result result(value);
  result.target = parameter;
  return result;
}

/// One that is written must be a Tensor. A number is a launch scalar, so a new value makes no new plan.
using Operand = std::variant<ConstTensor, Tensor, Scalar>;

/// A function from parameters to results. It is immutable, cheap to copy and safe from many threads, and it
/// serves any device, shapes and dtypes.
///
/// A call has an operand for each parameter, and then one for each result that isn't an update.
class HIPKILN_API Program {
 public:
  Program(const std::vector<Expr>& parameters, const std::vector<Result>& results,
          const FusedOptions& options = {});

  /// A one-line call: its first use with a layout plans it, and compiles what no cache has.
  void run(const Context& context, ListOf<Operand> operands, Stream stream = nullptr) const;
  /// The same with the caller's workspace, in place of one that the context keeps.
  void run(const Context& context, ListOf<Operand> operands, Stream stream, Workspace workspace) const;

  /// Does what a first `run` would, but launches nothing. Only the alignment of the operands' pointers
  /// matters.
  [[nodiscard]] std::size_t workspace_bytes(const Context& context, ListOf<Operand> operands) const;

  /// Such a call as a spec, for Context::prepare or the command line. It leaves out unused parameters.
  [[nodiscard]] Spec spec(ListOf<Operand> operands) const;

  /// In the language of fused programs.
  [[nodiscard]] const std::string& text() const;

 private:
  std::shared_ptr<const runtime::TracedProgram> traced_;
};

}  // namespace hipkiln::expr
