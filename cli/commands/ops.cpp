#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>

#include "cli/commands/commands.hpp"
#include "cli/options.hpp"
#include "generator/ops/op_table.hpp"

namespace hipkiln::cli {
namespace {

void print_line(std::string_view text) { fmt::print("{}{}", text, text.ends_with('\n') ? "" : "\n"); }

struct Ops {
  std::string name;
  bool schema = false;
  bool json = false;

  [[nodiscard]] Exit run() const {
    if (schema) {
      print_line(ops::json_schema());
    } else if (!name.empty()) {
      print_line((json ? ops::describe_as_json : ops::describe)(ops::find_op(name)));
    } else if (json) {
      std::vector<std::string> objects;
      for (const ops::OpInfo& op : ops::op_table()) objects.push_back(ops::describe_as_json(op));
      fmt::print("[\n{}\n]\n", fmt::join(objects, ",\n"));
    } else {
      for (const ops::OpInfo& op : ops::op_table()) fmt::print("{:<28} {}\n", op.name, op.summary);
    }
    return Exit::success;
  }
};

}  // namespace

Command ops_command() {
  const auto ops = std::make_shared<Ops>();
  return {.name = "ops",
          .summary = "List the ops, or show one's attributes, tensors and an example",
          .options = {{"NAME", &ops->name, "An op"},
                      {"--schema", &ops->schema, "Print the JSON Schema of a spec file, for an editor"},
                      json_option(ops->json)},
          .run = [ops] { return ops->run(); }};
}

}  // namespace hipkiln::cli
