#include "runtime/compiler/libraries.hpp"

#include <fmt/format.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "cache/files.hpp"
#include "runtime/compiler/settings.hpp"

namespace hipkiln::compiler {
namespace {

namespace fs = std::filesystem;

struct Layout {
  Paths stems;  // Of the libraries by which a process shows which installation it uses.
  std::string runtime_variable;
  Paths root_variables;
  Paths in_site_packages;
  std::string usual_folder;
  int newest_version;  // Past the newest that was tried, since few releases break the calls that we make.
  int oldest_version;
};

Layout layout_of(Kit kit) {
  if (kit == Kit::rocm) {
    return {.stems = {"libamdhip64", "libhiprtc"},
            .runtime_variable = "HIPKILN_HIP_RUNTIME",
            .root_variables = {"ROCM_PATH", "HIP_PATH"},
            .in_site_packages = {"torch/lib", "_rocm_sdk_core/lib"},
            .usual_folder = "/opt/rocm/lib",
            .newest_version = 10,
            .oldest_version = 5};
  }
  return {.stems = {"libnvrtc", "libcudart"},
          .runtime_variable = {},  // The driver is no part of the toolkit.
          .root_variables = {"CUDA_HOME", "CUDA_PATH"},
          .in_site_packages = {"nvidia/cu14/lib", "nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"},
          .usual_folder = "/usr/local/cuda/lib64",
          .newest_version = 14,
          .oldest_version = 12};
}

void add_once(Paths& paths, const std::string& path) {
  if (!path.empty() && std::ranges::find(paths, path) == paths.end()) paths.push_back(path);
}

}  // namespace

Paths site_packages() {
  std::error_code ignored;
  Paths binaries = loaded_libraries("");
  binaries.push_back(fs::read_symlink("/proc/self/exe", ignored));
  Paths folders;
  for (const std::string& binary : binaries) {
    for (const std::string_view name : {"/site-packages/", "/dist-packages/"}) {
      const std::size_t at = binary.find(name);
      if (at != std::string::npos) add_once(folders, binary.substr(0, at + name.size() - 1));
    }
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const std::string prefix = setting(variable);
    if (prefix.empty()) continue;
    cache::for_each_name(prefix + "/lib", [&](std::string_view name) {
      if (name.starts_with("python3"))
        add_once(folders, fmt::format("{}/lib/{}/site-packages", prefix, name));
    });
  }
  return folders;
}

Paths loaded_libraries(const std::string& stem) {
  Paths paths;
  const auto add = [](dl_phdr_info* library, std::size_t, void* list) {
    static_cast<Paths*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  ::dl_iterate_phdr(add, &paths);
  std::erase_if(paths, [&](const std::string& path) {
    const std::size_t slash = path.rfind('/');
    return slash == std::string::npos || path.compare(slash + 1, stem.size(), stem) != 0;
  });
  return paths;
}

Paths folders_of(Kit kit) {
  const Layout layout = layout_of(kit);
  Paths folders;
  const auto add_folders_of = [&](const Paths& libraries) {
    for (const std::string& library : libraries) add_once(folders, fs::path(library).parent_path());
  };
  if (!layout.runtime_variable.empty()) add_folders_of({setting(layout.runtime_variable)});
  for (const std::string& stem : layout.stems) add_folders_of(loaded_libraries(stem));
  for (const std::string& variable : layout.root_variables) {
    const std::string root = setting(variable);
    if (root.empty()) continue;
    for (const char* folder : {"/lib", "/lib64"}) add_once(folders, root + folder);
  }
  for (const std::string& folder : split_paths(setting("LD_LIBRARY_PATH"))) add_once(folders, folder);
  for (const std::string& packages : site_packages()) {
    for (const std::string& folder : layout.in_site_packages) add_once(folders, fs::path(packages) / folder);
  }
  add_once(folders, layout.usual_folder);
  if (const std::string conda = setting("CONDA_PREFIX"); !conda.empty()) add_once(folders, conda + "/lib");
  add_once(folders, "/usr/local/lib");
  add_folders_of(loaded_libraries("libc.so"));
  return folders;
}

Paths names_of(Kit kit, const std::string& stem) {
  const Layout layout = layout_of(kit);
  Paths names;
  for (int version = layout.newest_version; version >= layout.oldest_version; --version) {
    names.push_back(fmt::format("{}.so.{}", stem, version));
  }
  names.push_back(stem + ".so");
  return names;
}

Paths files_in(const Paths& folders, const Paths& names) {
  Paths files;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const std::string& folder : folders) {
    for (const std::string& name : names) {
      const fs::path path = fs::path(folder) / name;
      struct stat file{};
      if (::stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) continue;
      if (seen.emplace(file.st_dev, file.st_ino).second) files.push_back(fs::absolute(path));
    }
  }
  return files;
}

int major_version_of(const std::string& library) {
  std::error_code ignored;
  const std::string name = fs::canonical(library, ignored).filename();
  constexpr std::string_view mark = ".so.";
  const std::size_t at = name.find(mark);
  int version = 0;
  if (at != std::string::npos) std::from_chars(&name[at + mark.size()], name.data() + name.size(), version);
  return version;
}

}  // namespace hipkiln::compiler
