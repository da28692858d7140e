#include "amd/listing.hpp"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <sstream>
#include <stdexcept>

#include "cache/scratch.hpp"
#include "runtime/compiler/shell.hpp"

namespace hipkiln::testing {
namespace {

bool is_one_of(const Instruction& instruction, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return instruction.text.starts_with(prefix); });
}

std::uint64_t hexadecimal_at(const std::string& text, std::size_t position) {
  return std::stoull(text.substr(position), nullptr, 16);
}

// A flat address may be a shared one.
bool writes_shared_memory(const Instruction& instruction) {
  return is_one_of(instruction, {"ds_", "flat_store", "flat_atomic"}) &&
         !is_one_of(instruction, {"ds_read", "ds_load", "ds_bpermute", "ds_permute", "ds_swizzle", "ds_nop"});
}

// From gfx12 the counter has instructions of its own, with its limit in the low bits.
bool awaits_shared_memory(const Instruction& instruction) {
  const std::string& text = instruction.text;
  if (is_one_of(instruction, {"s_wait_dscnt ", "s_wait_loadcnt_dscnt ", "s_wait_storecnt_dscnt "}))
    return (hexadecimal_at(text, text.find(' ')) & 0x3f) == 0;
  return text.starts_with("s_waitcnt ") && text.find("lgkmcnt(0)") != std::string::npos;
}

}  // namespace

Listing parse_listing(const std::string& text) {
  Listing listing;
  std::uint64_t function = 0;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with(">:")) function = hexadecimal_at(line, 0);
    const std::size_t comment = line.find("// ");
    if (!line.starts_with('\t') || comment == std::string::npos) continue;
    Instruction& instruction =
        listing.emplace_back(hexadecimal_at(line, comment + 3), line.substr(1, comment - 1));
    if (is_one_of(instruction, {".", "<unknown>"})) throw std::runtime_error("no instruction: " + line);
    if (!is_one_of(instruction, {"s_branch", "s_cbranch"})) continue;
    const std::size_t offset = line.find("+0x", comment);
    instruction.target = function + (offset == std::string::npos ? 0 : hexadecimal_at(line, offset + 1));
  }
  return listing;
}

Listing disassemble(std::string_view code_object, const std::string& scratch_file) {
  write_file(scratch_file, std::string(code_object));
  const std::string file = compiler::shell_quoted(scratch_file);
  // NOLINTNEXTLINE(bugprone-command-processor): the path is quoted.
  if (std::system(("llvm-objdump-22 -d " + file + " > " + file + ".s").c_str()) != 0)
    throw std::runtime_error("llvm-objdump-22 failed on " + scratch_file);
  return parse_listing(read_file(scratch_file + ".s"));
}

bool is_barrier(const Instruction& instruction) {
  return is_one_of(instruction, {"s_barrier ", "s_barrier_signal"});
}

std::vector<std::uint64_t> unguarded_barriers(const Listing& listing) {
  std::vector<std::size_t> pending;
  for (std::size_t index = 0; index < listing.size(); ++index) {
    if (writes_shared_memory(listing[index])) pending.push_back(index);
  }
  std::vector<bool> is_reached(listing.size());
  std::vector<std::uint64_t> barriers;
  while (!pending.empty()) {
    const std::size_t index = pending.back();
    pending.pop_back();
    if (index == listing.size() || is_reached[index]) continue;
    is_reached[index] = true;
    const Instruction& instruction = listing[index];
    if (is_barrier(instruction) || is_one_of(instruction, {"s_setpc", "s_set_pc", "s_add_pc"})) {
      barriers.push_back(instruction.address);
    } else if (!awaits_shared_memory(instruction) && !is_one_of(instruction, {"s_endpgm"})) {
      if (!is_one_of(instruction, {"s_branch"})) pending.push_back(index + 1);
      if (!instruction.target) continue;
      const auto target = std::ranges::lower_bound(listing, *instruction.target, {}, &Instruction::address);
      if (target == listing.end() || target->address != *instruction.target)
        throw std::runtime_error("a branch leads to no instruction: " + instruction.text);
      pending.push_back(target - listing.begin());
    }
  }
  std::ranges::sort(barriers);
  return barriers;
}

}  // namespace hipkiln::testing
