#include <fmt/core.h>

#include <memory>

#include "cli/commands/commands.hpp"
#include "cli/machine.hpp"
#include "cli/options.hpp"
#include "cli/remedies.hpp"

namespace hipkiln::cli {
namespace {

void print_row(std::string_view name, bool available, std::string_view detail) {
  fmt::print("  {:<12} {}{}\n", name, available ? "" : "missing: ", detail);
  const std::string remedy = available ? "" : remedy_for(name);
  if (!remedy.empty()) fmt::print("  {:<12} run: {}\n", "", remedy);
}

void print_machine(const Machine& machine) {
  fmt::print("Devices\n");
  for (const DeviceInfo& device : machine.devices) {
    const std::string target =
        device.target.empty() || device.target == device.name ? "" : device.target + ", ";
    const bool available = device.why_missing.empty();
    print_row(device.name, available, available ? target + device.description : device.why_missing);
  }
  fmt::print("Compilers and caches\n");
  for (const compiler::Finding& tool : machine.tools) print_row(tool.name, tool.available, tool.detail);
}

}  // namespace

Command devices_command() {
  const auto json = std::make_shared<bool>(false);
  return {.name = "devices",
          .summary = "List the devices, compilers and caches found, and how to get any that is missing",
          .options = {json_option(*json)},
          .run = [json] {
            const Machine machine;
            *json ? print_json(machine.report()) : print_machine(machine);
            return Exit::success;
          }};
}

}  // namespace hipkiln::cli
