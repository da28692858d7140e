#include <hipkiln/context.hpp>

#include <csignal>

#include "cli/commands/commands.hpp"

int main(int argc, char** argv) {
  using namespace hipkiln::cli;
  // A write past `ulimit -f` then fails as on a full disk, and what it began is removed.
  std::signal(SIGXFSZ, SIG_IGN);
  const Command program{
      .name = "hipkiln",
      .summary = "Generates, compiles, caches and runs GPU kernels for memory-bound tensor ops.",
      .subcommands = {run_command(), test_command(), build_command(), covers_command(), emit_command(),
                      explain_command(), bench_command(), tune_command(), random_command(), ops_command(),
                      devices_command(), cache_command(), serve_command(), selfcheck_command()},
  };
  return run_command_line(program, std::string(hipkiln::version()), argc, argv);
}
