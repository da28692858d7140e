#include "cli/files.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "cache/replacement.hpp"

namespace hipkiln::cli {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

[[noreturn]] void fail_to_read(const std::filesystem::path& path) {
  const std::string cause = std::generic_category().message(errno);
  throw FileError(fmt::format("can't read {}: {}", path.string(), cause));
}

}  // namespace

std::string read_file(const std::filesystem::path& path, std::size_t enough) {
  constexpr std::size_t block = std::size_t{1} << 20;
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail_to_read(path);
  std::string bytes;
  while (std::feof(file.get()) == 0 && bytes.size() <= enough) {
    const std::size_t start = bytes.size();
    bytes.resize(start + block);
    bytes.resize(start + std::fread(&bytes[start], 1, block, file.get()));
    if (std::ferror(file.get()) != 0) fail_to_read(path);
  }
  return bytes;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  cache::Replacement file;
  file.add(path, bytes);
  file.commit();
}

std::string lower_case_extension(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return extension;
}

}  // namespace hipkiln::cli
