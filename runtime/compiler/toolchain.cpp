#include "runtime/compiler/toolchain.hpp"

#include <fmt/format.h>
#include <gnu/libc-version.h>

#include <algorithm>
#include <filesystem>

#include "cache/entry.hpp"
#include "cache/files.hpp"
#include "cache/hash.hpp"
#include "runtime/compiler/libraries.hpp"
#include "runtime/compiler/settings.hpp"

namespace hipkiln::compiler {
namespace {

namespace fs = std::filesystem;

struct Search {
  std::string name;
  std::string worker;
  std::string variable;  // That names the library.
  std::string chosen;    // Its value.
  Paths folders;
  Paths files;                                     // The preferred first.
  Paths companions = {};                           // The names of a library that does part of its work.
  std::vector<std::string> option_variables = {};  // That change its output.
  std::string links_to = {};  // The system's libraries, where its output depends on them.
};

Search search_for(Backend backend, const StoreOptions& options) {
  if (backend == Backend::hiprtc) {
    Paths files = names_of(Kit::rocm, "libhiprtc");
    files.emplace_back("libamdhip64.so.5");  // Before ROCm 5.3 it was part of the runtime.
    return {.name = "hipRTC",
            .worker = "hiprtc",
            .variable = "HIPKILN_HIPRTC",
            .chosen = options.hiprtc_library,
            .folders = folders_of(Kit::rocm),
            .files = std::move(files),
            .companions = {"libamd_comgr.so.4", "libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"},
            .option_variables = {"HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND",
                                 "AMD_COMGR_DRIVER_OPTIONS_APPEND"}};
  }
  if (backend == Backend::nvrtc) {
    return {.name = "NVRTC",
            .worker = "nvrtc",
            .variable = "HIPKILN_NVRTC",
            .chosen = options.nvrtc_library,
            .folders = folders_of(Kit::cuda),
            .files = names_of(Kit::cuda, "libnvrtc")};
  }
  fs::path linked = HIPKILN_CLANG_LIBRARY;
  if (linked.empty()) linked = worker_path(options.worker_folder, "clang");  // It has Clang inside.
  return {.name = "Clang",
          .worker = "clang",
          .folders = {linked.parent_path()},
          .files = {linked.filename()},
          .links_to = fmt::format("glibc {}", ::gnu_get_libc_version())};
}

// Libraries of 100 MB can't be hashed whole on every start. The two ends hold the build id and the place of
// every section, and unlike a path or a date they are the same on each machine of a fleet.
std::string fingerprint(const std::string& path) {
  constexpr off_t end_bytes = 4096;
  const cache::Descriptor file = cache::open_to_read(path);
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  std::string ends(2 * end_bytes, '\0');
  std::ignore = ::pread(file.get(), ends.data(), end_bytes, 0);
  std::ignore = ::pread(file.get(), &ends[end_bytes], end_bytes, std::max<off_t>(size - end_bytes, 0));
  return std::to_string(size) + ends;
}

Paths find_libraries(const Search& search) {
  if (search.chosen.empty()) return files_in(search.folders, search.files);
  const bool is_path = search.chosen.find('/') != std::string::npos;
  Paths named = files_in(is_path ? Paths{""} : search.folders, {search.chosen});
  named.resize(std::min<std::size_t>(named.size(), 1));
  return named;
}

std::string why_not_found(const Search& search) {
  if (!search.chosen.empty())
    return fmt::format("{} names {}, which is no file", search.variable, search.chosen);
  if (search.variable.empty()) return "found no " + search.files.front();
  return fmt::format("found no lib{}.so of any version: set {} to its path", search.worker, search.variable);
}

Toolchain identify(const Search& search, const std::string& worker, const std::string& library) {
  Toolchain toolchain{
      .name = search.name, .worker = worker, .library = library, .version = major_version_of(library)};
  std::string facts = fingerprint(library) + search.links_to;
  const Paths companions = files_in({fs::path(library).parent_path()}, search.companions);
  if (!companions.empty()) facts += fingerprint(companions.front());
  // Several stand together only in a system's own folder, where the loader finds the right one by its name.
  if (companions.size() == 1) toolchain.companion = companions.front();
  // A second cache would only hide the cost of a first compile, and fill the user's home.
  toolchain.environment["AMD_COMGR_CACHE"] = "0";
  for (const std::string& variable : search.option_variables) {
    const std::string value = setting(variable);
    if (value.empty()) continue;
    toolchain.environment[variable] = value;
    facts += fmt::format("\n{}={}", variable, value);
  }
  toolchain.identity = cache::hash_of(facts).substr(0, cache::maker_digits);
  return toolchain;
}

}  // namespace

std::vector<Toolchain> find_toolchains(Backend backend, const StoreOptions& options) {
  const Search search = search_for(backend, options);
  const std::string worker = worker_path(options.worker_folder, search.worker);
  if (!is_program(worker)) {
    const char* hint =
        search.name == "Clang" ? " (it is built where Clang 19's and LLD's libraries are)" : "";
    return {{.name = search.name, .why_missing = fmt::format("there is no {}{}", worker, hint)}};
  }
  std::vector<Toolchain> toolchains;
  for (const std::string& library : find_libraries(search)) {
    Toolchain found = identify(search, worker, library);
    if (std::ranges::count(toolchains, found.identity, &Toolchain::identity) == 0)
      toolchains.push_back(std::move(found));
  }
  if (toolchains.empty()) return {{.name = search.name, .why_missing = why_not_found(search)}};
  return toolchains;
}

}  // namespace hipkiln::compiler
