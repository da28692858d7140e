#include "generator/plan/target.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <cctype>
#include <limits>

#include "generator/plan/numbers.hpp"

namespace hipkiln::plan {
namespace {

bool made_of(std::string_view text, std::string_view letters) {
  return text.find_first_not_of(letters) == std::string_view::npos;
}

bool valid_amd_features(std::string_view features) {
  for (const std::string_view feature : {":sramecc", ":xnack"}) {
    if (!features.starts_with(feature)) continue;
    features.remove_prefix(feature.size());
    if (!features.starts_with('+') && !features.starts_with('-')) return false;
    features.remove_prefix(1);
  }
  return features.empty();
}

bool describe_amd(Target& target) {
  const std::string_view model = std::string_view(target.architecture).substr(3);
  const bool is_gfx9 = model.size() == 3 && model.starts_with('9');
  const bool is_later = model.size() == 4 && model.starts_with('1');
  if (!(is_gfx9 || is_later) || !made_of(model, "0123456789abcdef")) return false;
  target.vendor = Vendor::amd;
  target.wave_size = is_gfx9 ? 64 : 32;
  target.shared_bytes = 64 * kib;
  target.typical_units = !is_gfx9 ? 80 : model >= "940" ? 304 : 110;
  return valid_amd_features(std::string_view(target.name).substr(target.architecture.size()));
}

bool describe_nvidia(Target& target) {
  std::string_view digits = std::string_view(target.name).substr(3);
  if (digits.ends_with('a')) digits.remove_suffix(1);
  if (digits.size() < 2 || digits.size() > 3 || !made_of(digits, "0123456789")) return false;
  const int version = std::stoi(std::string(digits));
  const bool is_large_chip = version == 90 || version == 100 || version == 103;
  target.vendor = Vendor::nvidia;
  target.wave_size = 32;
  target.shared_bytes = (is_large_chip ? 227 : version == 80 ? 163 : version > 80 ? 99 : 48) * kib;
  target.cluster_blocks = is_large_chip ? 16 : 1;
  target.typical_units = version >= 90 ? 132 : 108;
  target.cooperative_units = is_large_chip ? target.typical_units : 0;
  target.overlaps_launches = version >= 90;
  return true;
}

}  // namespace

bool Target::can_launch(std::int64_t grid_x, std::int64_t grid_y, int block, int shared) const {
  if (grid_x < 1 || grid_y < 1 || block < 1) return false;
  if (vendor == Vendor::cpu) return true;
  if (block > 1024 || shared > shared_bytes) return false;
  constexpr std::int64_t most_threads = std::numeric_limits<std::uint32_t>::max();
  if (vendor == Vendor::amd) return grid_x <= most_threads / block && grid_y <= most_threads;
  return grid_x <= std::numeric_limits<std::int32_t>::max() && grid_y <= 65535;
}

std::int64_t Target::blocks_together(int block, int shared) const {
  const std::int64_t taken = round_up(shared + reserved_shared_bytes, shared_granule_bytes);
  return cooperative_units *
         std::min<std::int64_t>(unit_threads / block, (shared_bytes + reserved_shared_bytes) / taken);
}

Target parse_target(std::string_view name) {
  name = name.substr(0, name.find_last_not_of(" \t\r\n") + 1);
  name.remove_prefix(std::min(name.find_first_not_of(" \t"), name.size()));
  Target target{.name = std::string(name)};
  std::ranges::transform(target.name, target.name.begin(),
                         [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
  target.architecture = target.name.substr(0, target.name.find(':'));
  // A target id's features may come in either order, and one order names it.
  if (const std::size_t last = target.name.rfind(":sramecc");
      last != std::string::npos && last > target.architecture.size()) {
    std::rotate(target.name.begin() + std::ssize(target.architecture),
                target.name.begin() + static_cast<std::ptrdiff_t>(last), target.name.end());
  }
  if (target.name == "cpu" || (target.name.starts_with("gfx") && describe_amd(target)) ||
      (target.name.starts_with("sm_") && describe_nvidia(target))) {
    return target;
  }
  throw SpecError(fmt::format(
      "unknown target \"{}\": expected an AMD target id from gfx9 on (gfx90a, gfx942:sramecc+:xnack-), an "
      "NVIDIA target (sm_90) or cpu",
      name));
}

}  // namespace hipkiln::plan
