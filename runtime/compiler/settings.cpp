#include "runtime/compiler/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <thread>

#include "cache/hash.hpp"
#include "cache/privacy.hpp"
#include "runtime/compiler/instruction_sets.hpp"
#include "runtime/compiler/kernel_store.hpp"

namespace hipkiln::compiler {
namespace {

// Trimmed and in lower case.
std::string as_word(std::string word) {
  word.erase(word.find_last_not_of(" \t\r\n") + 1);
  word.erase(0, word.find_first_not_of(" \t"));
  std::ranges::transform(word, word.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return word;
}

std::string word_in(const std::string& variable) { return as_word(setting(variable)); }

[[noreturn]] void refuse(const std::string& variable, std::string_view expected) {
  throw SpecError(fmt::format("{} is \"{}\": expected {}", variable, setting(variable), expected));
}

bool means_off(std::string_view word) {
  return word == "0" || word == "off" || word == "false" || word == "no";
}

bool means_on(std::string_view word) {
  return word == "1" || word == "on" || word == "true" || word == "yes";
}

bool flag_in(const std::string& variable) {
  const std::string word = word_in(variable);
  if (word.empty() || means_off(word)) return false;
  if (!means_on(word)) refuse(variable, "1 or 0");
  return true;
}

// Takes a number from the front of `text`. NaN if there is none.
double take_number(std::string_view& text) {
  double number = NAN;
  text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data());
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return number;
}

void read_size(const std::string& variable, std::int64_t& bytes) {
  if (word_in(variable).empty()) return;
  bytes = parse_size(setting(variable)).value_or(0);
  if (bytes == 0) refuse(variable, "a size above 0, such as 500MB or 2GiB");
}

void read_seconds(const std::string& variable, std::chrono::milliseconds& time) {
  const std::string word = word_in(variable);
  if (word.empty()) return;
  std::string_view unit = word;
  const double milliseconds = take_number(unit) * (unit == "ms" ? 1 : 1000);
  if (!(milliseconds >= 1 && milliseconds <= 1e9) || !(unit.empty() || unit == "s" || unit == "ms")) {
    refuse(variable, "a number of seconds above 0, such as 0.5");
  }
  time = std::chrono::milliseconds(std::llround(milliseconds));
}

void read_count(const std::string& variable, int& count) {
  const std::string word = word_in(variable);
  if (word.empty()) return;
  std::string_view rest = word;
  const double number = take_number(rest);
  if (!(number >= 1 && number <= 4096) || number != std::floor(number) || !rest.empty()) {
    refuse(variable, "a whole number from 1 to 4096");
  }
  count = static_cast<int>(number);
}

// Absolute, so that it survives a change of the working folder. No shell expands "~" in a unit or .env file.
std::string resolved(std::string path) {
  if (path.empty()) return path;
  if (path.starts_with("~/") && !setting("HOME").empty()) path.replace(0, 1, setting("HOME"));
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  return error ? path : absolute.string();
}

// There is no fallback to /tmp, where another user could plant code.
std::string default_cache_folder() {
  if (const std::string base = setting("XDG_CACHE_HOME"); base.starts_with('/')) return base + "/hipkiln";
  if (const std::string home = setting("HOME"); !home.empty()) return resolved(home + "/.cache/hipkiln");
  return {};
}

// A folder that the user names may be meant for sharing. The default one is made now, so that nobody can take
// its name between this check and the first entry.
void choose_cache_folder(StoreOptions& options) {
  options.cache_folder = path_setting("HIPKILN_CACHE_DIR");
  const std::string folder = default_cache_folder();
  if (!options.cache_folder.empty() || folder.empty()) return;
  if (const auto why = cache::make_private(folder)) {
    options.why_no_cache_folder = fmt::format("{}: set HIPKILN_CACHE_DIR to a folder that you trust", *why);
  } else {
    options.cache_folder = folder;
  }
}

// A batch job often lacks XDG_RUNTIME_DIR, and must still find a service that was started from a login. Or it
// inherits the variable on a node that has no such folder.
std::string default_socket() {
  for (const std::string& folder : {setting("XDG_RUNTIME_DIR"), fmt::format("/run/user/{}", ::geteuid())}) {
    struct stat status{};
    if (folder.starts_with('/') && ::stat(folder.c_str(), &status) == 0 && status.st_uid == ::geteuid() &&
        (status.st_mode & S_IWOTH) == 0 && !cache::why_exposed(folder)) {
      return folder + "/hipkiln/service.sock";
    }
  }
  // Machines may share this folder, and a socket's path has no room for a long host name.
  const std::string folder = default_cache_folder();
  utsname machine{};
  ::uname(&machine);
  return folder.empty() ? "" : fmt::format("{}/{:.8}.sock", folder, cache::hash_of(machine.nodename));
}

std::string service_socket() {
  const std::string word = word_in("HIPKILN_SERVICE");
  if (word.empty() || means_on(word)) return default_socket();
  return means_off(word) ? "" : path_setting("HIPKILN_SERVICE");
}

std::string library_in(const std::string& variable) {
  const std::string name = setting(variable);
  return name.find('/') == std::string::npos ? name : resolved(name);
}

std::string instruction_set_in(const std::string& variable) {
  std::string word = word_in(variable);
  if (!word.empty() && std::ranges::count(instruction_sets, word) == 0) {
    refuse(variable, fmt::format("{}", fmt::join(instruction_sets, " or ")));
  }
  return word;
}

}  // namespace

std::optional<std::int64_t> parse_size(const std::string& text) {
  const std::string word = as_word(text);
  std::string_view unit = word;
  double number = take_number(unit);
  const std::size_t power = unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(unit[0]);
  if (power != std::string_view::npos) {
    number = std::ldexp(number, 10 * (static_cast<int>(power) + 1));
    unit.remove_prefix(unit.substr(1).starts_with('i') ? 2 : 1);
  }
  if (!(number >= 0 && number < 0x1p62) || !(unit.empty() || unit == "b")) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

std::string path_setting(const std::string& variable) { return resolved(setting(variable)); }

std::string setting(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  std::string text = value == nullptr ? "" : value;
  // A value from a file saved on Windows ends in a carriage return.
  if (text.ends_with('\r')) text.pop_back();
  return text;
}

std::vector<std::string> split_paths(std::string_view list) {
  std::vector<std::string> paths;
  for (std::size_t start = 0, end = 0; start < list.size(); start = end + 1) {
    end = std::min(list.find(':', start), list.size());
    if (end > start) paths.emplace_back(list.substr(start, end - start));
  }
  return paths;
}

int usable_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
}

StoreOptions StoreOptions::from_environment() {
  StoreOptions options{.strict = flag_in("HIPKILN_STRICT"),
                       .remote_url = setting("HIPKILN_REMOTE_CACHE"),
                       .remote_key = setting("HIPKILN_REMOTE_KEY"),
                       .service_socket = compiler::service_socket(),
                       .worker_folder = path_setting("HIPKILN_WORKER_DIR"),
                       .hiprtc_library = library_in("HIPKILN_HIPRTC"),
                       .nvrtc_library = library_in("HIPKILN_NVRTC"),
                       .cpu_level = instruction_set_in("HIPKILN_CPU_LEVEL")};
  choose_cache_folder(options);
  for (const std::string& layer : split_paths(setting("HIPKILN_CACHE_PATH"))) {
    options.layers.push_back(resolved(layer));
  }
  read_size("HIPKILN_CACHE_LIMIT", options.cache_limit_bytes);
  read_count("HIPKILN_WORKERS", options.workers);
  read_seconds("HIPKILN_COMPILE_TIMEOUT", options.compile_timeout);
  read_seconds("HIPKILN_REMOTE_TIMEOUT", options.remote_timeout);
  return options;
}

}  // namespace hipkiln::compiler
