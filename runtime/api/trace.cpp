#include "runtime/api/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <unordered_set>

#include "generator/language/parser.hpp"
#include "generator/language/tokens.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::runtime {
namespace {

using Step = Trace::Step;

// A step nests its operands at most three deep, as in `pad(x, [[1, 2]])`.
constexpr int most_levels_in_a_line = language::max_program_nesting / 4;
constexpr std::size_t longest_name = 32;
constexpr std::size_t longest_shown = 160;

bool is_operator(const Step& step) {
  return step.pattern.starts_with("@ ") || step.pattern.starts_with('-') || step.pattern.starts_with('~');
}

// Appends the step's pattern. `write` appends an operand, and `is_bare` says if it then needs no brackets.
template <class IsBare, class Write>
void fill(std::string& text, const Step& step, const IsBare& is_bare, const Write& write) {
  auto operand = step.operands.begin();
  for (const char character : step.pattern) {
    if (character != '$' && character != '@') {
      text += character;
      continue;
    }
    const bool has_brackets = character == '@' && !is_bare(*operand);
    if (has_brackets) text += '(';
    write(*operand++);
    if (has_brackets) text += ')';
  }
}

// A step is written inside its user, unless it is shared or too deep. Then it is assigned to "_" and its
// number.
class Writer {
 public:
  Writer(const Trace& trace, std::size_t sought)
      : trace_(trace), sought_(sought), uses_left_(count_uses(trace)), is_named_(trace.steps.size()) {
    for (int id = 0; trace.reads_parameters_in_order && id < static_cast<int>(trace.parameters); ++id) {
      if (uses_left_[id] > 0) assign(id);
    }
    // `grad` takes its x by name.
    for (const Step& step : trace.steps) {
      if (step.pattern.starts_with("grad(") && step.operands.size() > 1 && uses_left_[step.operands[1]] == 1)
        ++uses_left_[step.operands[1]];
    }
    std::vector<int> levels(trace.steps.size());
    int next = 0;
    for (const Trace::Result& result : trace.results) {
      for (; next <= result.value; ++next) {
        if (uses_left_[next] == 0 || trace.steps[next].operands.empty()) continue;
        for (const int operand : trace.steps[next].operands)
          levels[next] = std::max(levels[next], levels[operand] + 1);
        if (uses_left_[next] == 1 && levels[next] < most_levels_in_a_line) continue;
        assign(next);
        levels[next] = 0;
      }
      store(result);
    }
  }

  std::string text;
  std::optional<int> step_found;  // The innermost operation that holds the byte sought.
  std::string_view output_found;  // Or else the tensor on whose line it is.

 private:
  void store(const Trace::Result& result) {
    const std::string& name = result.target ? trace_.steps[*result.target].pattern : result.name;
    const std::size_t start = text.size();
    text += result.target ? fmt::format("_new_{} = ", name) : name + " = ";
    use(result.value);
    text += '\n';
    if (result.target) {
      // From here on, its name means the new elements.
      if (uses_left_[*result.target] > 0 && !is_named_[*result.target]) assign(*result.target);
      text += fmt::format("{0} = _new_{0}\n", name);
    }
    if (holds_sought(start)) output_found = name;
  }

  void assign(int id) {
    text += fmt::format("_{} = ", id);
    spell(id);
    text += '\n';
    is_named_[id] = true;
  }

  void use(int id) {
    --uses_left_[id];
    if (!is_named_[id]) return spell(id);
    text += fmt::format("_{}", id);
  }

  void spell(int id) {
    const Step& step = trace_.steps[id];
    const std::size_t start = text.size();
    fill(
        text, step, [&](int operand) { return is_named_[operand] || !is_operator(trace_.steps[operand]); },
        [&](int operand) { use(operand); });
    if (!step_found && !step.operands.empty() && holds_sought(start)) step_found = id;
  }

  [[nodiscard]] bool holds_sought(std::size_t start) const {
    return start <= sought_ && sought_ < text.size();
  }

  const Trace& trace_;
  std::size_t sought_;
  std::vector<int> uses_left_;
  std::vector<bool> is_named_;
};

void sketch(std::string& text, const Trace& trace, int id, int levels) {
  const Step& step = trace.steps[id];
  if (!step.operands.empty() && (levels == 0 || text.size() > longest_shown)) {
    text += "...";
    return;
  }
  fill(
      text, step, [&](int operand) { return !is_operator(trace.steps[operand]); },
      [&](int operand) { sketch(text, trace, operand, levels - 1); });
}

}  // namespace

void make_names_safe(Trace& trace) {
  std::unordered_set<std::string> taken{"inf", "nan", "True", "False", "None"};
  const auto make_safe = [&](std::string& name, std::string_view kind, std::size_t place) {
    name.resize(std::min(name.size(), longest_name));
    std::ranges::replace_if(
        name, [](char c) { return !language::is_name({&c, 1}) && !language::is_number({&c, 1}); }, '_');
    // The writer's own names start with '_'.
    if (!language::is_name(name) || name.starts_with('_'))
      name = fmt::format("{}{}{}{}", kind, place, name.empty() ? "" : "_", name);
    while (!taken.insert(name).second) name += fmt::format("_{}", place);
  };
  for (std::size_t place = 0; place < trace.parameters; ++place)
    make_safe(trace.steps[place].pattern, "parameter", place);
  for (std::size_t place = 0; Trace::Result & result : trace.results) {
    if (!result.target) make_safe(result.name, "result", place++);
  }
}

std::vector<int> count_uses(const Trace& trace) {
  std::vector<int> uses(trace.steps.size());
  for (const Trace::Result& result : trace.results) ++uses[result.value];
  for (std::size_t id = uses.size(); id-- > 0;) {
    if (uses[id] == 0) continue;
    for (const int operand : trace.steps[id].operands) ++uses[operand];
  }
  return uses;
}

std::string text_of(const Trace& trace) { return Writer(trace, std::string::npos).text; }

std::string operation_at(const Trace& trace, std::size_t offset) {
  const Writer writer(trace, offset);
  if (!writer.step_found)
    return writer.output_found.empty() ? "in the program"
                                       : fmt::format("in writing '{}'", writer.output_found);
  std::string shown;
  sketch(shown, trace, *writer.step_found, 3);
  return fmt::format("{}, in `{}`", trace.steps[*writer.step_found].place, spec::excerpt(shown));
}

}  // namespace hipkiln::runtime
