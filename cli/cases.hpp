// The specs that a command works on: from files, folders or a seed.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "cli/random/specs.hpp"
#include "generator/spec/spec_file.hpp"

namespace hipkiln::cli {

struct Entry {
  spec::Case test_case;
  std::string label;
  std::string file;        // Empty for a random spec.
  std::int64_t index = 0;  // Among the cases of its file or seed, after `vary`.

  // "FILE: LABEL", to put before a message.
  [[nodiscard]] std::string place() const { return file.empty() ? label : file + ": " + label; }

  // Throws SpecError, with the place.
  [[nodiscard]] graph::Graph graph() const;
};

std::vector<Entry> parse_entries(std::string_view text, const std::string& file, bool keeps_ranges = false);

// A folder stands for the .json files below it.
std::vector<Entry> load_entries(const std::vector<std::string>& paths, bool keeps_ranges = false);

std::vector<Entry> random_entries(const RandomOptions& options, std::int64_t count);

// Drops the specs that are meant to be refused.
std::vector<Entry> runnable(std::vector<Entry> entries);

// The options that choose specs, which several commands share.
struct Selection {
  std::vector<std::string> paths;
  std::string filter;
  std::int64_t only = -1;
  std::int64_t random_count = 0;
  RandomOptions random;
  bool is_general = false;
  bool keeps_ranges = false;  // As in spec::parse_cases.

  std::vector<Option> file_options(std::string name);
  std::vector<Option> random_options();
  std::vector<Option> all_options();
  std::vector<Option> general_option();

  // Throws SpecError if nothing is selected.
  [[nodiscard]] std::vector<Entry> load() const;

  // The arguments that select `entry` alone, quoted for a shell.
  [[nodiscard]] std::string arguments_for(const Entry& entry) const;
};

}  // namespace hipkiln::cli
