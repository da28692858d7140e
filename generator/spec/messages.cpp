#include "generator/spec/messages.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace hipkiln::spec {
namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

// Edits from `a` to `b`. Swapping two neighbours is one, as it is the commonest slip.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string folded(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower);
  return result;
}

bool same_name(std::string_view a, std::string_view b) { return std::ranges::equal(a, b, {}, lower, lower); }

std::string excerpt(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 160);
  while (length > 0 && length < text.size() && continues_character(text[length])) --length;
  std::string result(text.substr(0, length));
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return length < text.size() ? result + "..." : result;
}

std::string show(const Dims& dims) { return excerpt(fmt::format("[{}]", fmt::join(dims, ", "))); }

std::string unknown_name(std::string_view kind, std::string_view name,
                         const std::vector<std::string_view>& valid) {
  const std::string shown = excerpt(name);
  std::string message = fmt::format("unknown {} '{}'", kind, shown);
  if (valid.empty()) return message;
  // "epsilon" means "eps", however many edits lie between them.
  const auto distance = [typed = folded(shown)](std::string_view candidate) -> std::size_t {
    const bool abbreviates = std::min(typed.size(), candidate.size()) >= 3 &&
                             (typed.starts_with(candidate) || candidate.starts_with(typed));
    const std::size_t edits = 2 * edit_distance(typed, folded(excerpt(candidate)));
    return abbreviates ? std::min<std::size_t>(edits, 3) : edits;
  };
  const std::string_view nearest = std::ranges::min(valid, {}, distance);
  // More edits than a third of its letters make it another word.
  if (distance(nearest) <= std::max<std::size_t>(3, 2 * std::max(shown.size(), nearest.size()) / 3))
    message += fmt::format("; did you mean '{}'?", excerpt(nearest));
  if (valid.size() > 1 && valid.size() <= 16) {
    message += fmt::format(" (valid: {})", excerpt(fmt::format("{}", fmt::join(valid, ", "))));
  }
  return message;
}

std::string line_and_column(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  return fmt::format("line {}, column {}", std::ranges::count(before, '\n') + 1,
                     std::ssize(line) - std::ranges::count_if(line, continues_character) + 1);
}

std::string line_with_caret(std::string_view text, std::size_t offset) {
  constexpr std::size_t reach = 60;
  const std::size_t line_start = text.substr(0, offset).rfind('\n') + 1;
  const std::size_t line_end = std::min(text.find_first_of("\r\n", offset), text.size());
  std::size_t start = std::max(line_start, offset - std::min(offset, reach));
  std::size_t end = std::min(line_end, offset + reach);
  while (start < offset && continues_character(text[start])) ++start;
  while (end > offset && end < line_end && continues_character(text[end])) --end;
  const auto shown = [&](std::size_t from, std::size_t to) {
    std::string part(text.substr(from, to - from));
    std::ranges::replace(part, '\t', ' ');
    return excerpt(part);
  };
  const std::string before = (start > line_start ? "..." : "") + shown(start, offset);
  return fmt::format("    {}{}{}\n    {:{}}^", before, shown(offset, end), end < line_end ? "..." : "", "",
                     std::ssize(before) - std::ranges::count_if(before, continues_character));
}

}  // namespace hipkiln::spec
