// Names and values as error messages show them.
#pragma once

#include <fmt/format.h>
#include <hipkiln/error.hpp>
#include <hipkiln/spec.hpp>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hipkiln::spec {

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw SpecError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

std::string folded(std::string_view text);               // In lower case.
bool same_name(std::string_view a, std::string_view b);  // In any letter case.

// A user's text, cut to a length that suits a message and without control characters.
std::string excerpt(std::string_view text);

std::string show(const Dims& dims);

// "unknown dtype 'f31'; did you mean 'f32'?" if one is near, and the valid names where they are few.
std::string unknown_name(std::string_view kind, std::string_view name,
                         const std::vector<std::string_view>& valid);

// "line 2, column 7" for a byte of `text`.
std::string line_and_column(std::string_view text, std::size_t offset);

// That byte's line, or the part of it nearby, and under it a caret. Both are indented.
std::string line_with_caret(std::string_view text, std::size_t offset);

// The `name` of each entry.
template <class Entries>
std::vector<std::string_view> names_in(const Entries& entries) {
  std::vector<std::string_view> names;
  names.reserve(std::size(entries));
  for (const auto& entry : entries) names.emplace_back(entry.name);
  return names;
}

// The entry with this `name` in any letter case, or null.
template <class Entries>
auto find_named(const Entries& entries, std::string_view name) -> decltype(std::data(entries)) {
  for (const auto& entry : entries) {
    if (same_name(entry.name, name)) return &entry;
  }
  return nullptr;
}

}  // namespace hipkiln::spec
