// Where the vendors' libraries are looked for: in one order for the runtime and the compiler, so that the two
// come from the same installation. docs/gpus.md lists it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hipkiln::compiler {

using Paths = std::vector<std::string>;

enum class Kit : std::uint8_t { rocm, cuda };

// Those that this program or one of its libraries was installed in, and those of the active environment.
Paths site_packages();

// The libraries that this process has loaded, and whose names start with `stem`.
Paths loaded_libraries(const std::string& stem);

// The folders that may hold the kit, the preferred first.
Paths folders_of(Kit kit);

// The names of a library of the kit, the newest version first: "libhiprtc.so.7", ..., "libhiprtc.so".
Paths names_of(Kit kit, const std::string& stem);

// Each of `names` that is in one of `folders`, folder by folder. A file that has several names is listed
// once.
Paths files_in(const Paths& folders, const Paths& names);

// The 7 of "libhiprtc.so.7.2.0", or of a link to that. 0 if the name has no version.
int major_version_of(const std::string& library);

}  // namespace hipkiln::compiler
