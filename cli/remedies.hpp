// The one command that supplies what `hipkiln devices` finds missing.
#pragma once

#include <string>
#include <string_view>

namespace hipkiln::cli {

// `name` is a row's: "cuda", "hipRTC", "service". Empty if no command would do.
std::string remedy_for(std::string_view name);

}  // namespace hipkiln::cli
