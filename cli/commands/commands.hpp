// The subcommands, one a file of this folder.
#pragma once

#include "cli/command.hpp"

namespace hipkiln::cli {

Command bench_command();
Command build_command();
Command cache_command();
Command covers_command();
Command devices_command();
Command emit_command();
Command explain_command();
Command ops_command();
Command random_command();
Command run_command();
Command selfcheck_command();
Command serve_command();
Command test_command();
Command tune_command();

}  // namespace hipkiln::cli
