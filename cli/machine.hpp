// What hipkiln finds on this machine, for `devices` and `selfcheck`.
#pragma once

#include <hipkiln/context.hpp>

#include <vector>

#include "cli/json.hpp"
#include "cli/remedies.hpp"
#include "runtime/compiler/kernel_store.hpp"

namespace hipkiln::cli {

struct Machine {
  std::vector<DeviceInfo> devices = list_devices();
  std::vector<compiler::Finding> tools = compiler::KernelStore().report();

  [[nodiscard]] Json::Object report() const {
    Json::Array device_reports;
    for (const DeviceInfo& device : devices) {
      const bool available = device.why_missing.empty();
      device_reports.emplace_back(
          Json::Object{{"name", device.name},
                       {"available", available},
                       {"target", device.target},
                       {"detail", available ? device.description : device.why_missing},
                       {"remedy", available ? "" : remedy_for(device.name)}});
    }
    Json::Array tool_reports;
    for (const compiler::Finding& tool : tools) {
      tool_reports.emplace_back(Json::Object{{"name", tool.name},
                                             {"available", tool.available},
                                             {"detail", tool.detail},
                                             {"remedy", tool.available ? "" : remedy_for(tool.name)}});
    }
    return {{"version", version()}, {"devices", device_reports}, {"tools", tool_reports}};
  }
};

}  // namespace hipkiln::cli
