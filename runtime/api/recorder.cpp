#include "runtime/api/recorder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>
#include <hipkiln/error.hpp>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <sstream>
#include <utility>

#include "generator/spec/canonical.hpp"
#include "runtime/device/process.hpp"

namespace hipkiln::runtime {
namespace {

// So that a value which changes with every step is recorded once. What is left of it may select a kernel.
std::string identity_of(const Spec& given) {
  Spec spec = spec::canonical(given);
  const auto blur = [](double& value, double special) { value = value == special ? special : 0.5; };
  for (auto& [name, value] : spec.attributes) {
    if (spec::find_attribute(ops::find_op(spec.op), name).is_launch_scalar) blur(std::get<double>(value), 0);
    if (auto* scalars = std::get_if<Scalars>(&value)) {
      for (auto& entry : *scalars) entry.second = entry.second.is_integer() ? Scalar(1) : Scalar(0.5);
    }
  }
  for (auto& [name, tensor] : spec.tensors) {
    if (tensor) blur(tensor->alpha, 1), blur(tensor->beta, 0);
  }
  return to_json(spec);
}

void require(bool succeeded) {
  if (!succeeded) throw FileError(std::strerror(errno));
}

void require_array(bool is_array) {
  if (!is_array) throw FileError("it holds something other than an array of specs");
}

// Just after the last spec, or the opening bracket if there is none. 0 for blank text.
std::size_t end_of_specs(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto trimmed = [&](std::string_view part) {
    return part.substr(0, part.find_last_not_of(blanks) + 1);
  };
  text = trimmed(text);
  if (text.empty()) return 0;
  const std::string_view inside = trimmed(text.substr(0, text.size() - 1));
  require_array(text.ends_with(']') && (inside.ends_with('[') || inside.ends_with('}')));
  return inside.size();
}

// The file is added to in place, since writing it anew for each spec would take quadratic time. It grows by
// blanks first, so the array is still whole if the disk is full or the process dies in between.
void replace_end(int file, off_t start, std::string_view old_end, std::string end) {
  const auto put = [&](std::string_view bytes, off_t place) {
    for (ssize_t count = 0; !bytes.empty(); bytes.remove_prefix(count), place += count) {
      count = pwrite(file, bytes.data(), bytes.size(), place);
      if (count < 0) return false;
    }
    return true;
  };
  const off_t size = start + std::ssize(old_end);
  end.resize(std::max(end.size(), old_end.size()), '\n');
  if (put(std::string(end.size() - old_end.size(), '\n'), size) && put(end, start)) return;
  const std::string cause = std::strerror(errno);
  require(ftruncate(file, size) == 0 && put(old_end, start));
  throw FileError(cause);
}

// An array with a spec on each line. It remembers what it has read, and reads only what was added since.
class SpecArray {
 public:
  void add(const std::string& path, const std::string& line) {
    const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    require(file >= 0);
    const std::unique_ptr<const int, void (*)(const int*)> closer(&file, [](const int* open) {
      flock(*open, LOCK_UN);  // A worker that is being started may hold a copy of the descriptor.
      close(*open);
    });
    flock(file, LOCK_EX);
    const std::string old_end = catch_up(file);
    if (lines_.contains(line)) return;
    const char* opening = known_end_.empty() ? "[" : known_end_.back() == '[' ? "" : ",";
    replace_end(file, known_bytes_, old_end, fmt::format("{}\n{}\n]\n", opening, line));
  }

 private:
  static constexpr std::size_t compared_bytes = 4096;

  std::string read_from_known_end(int file) const {
    const off_t start = known_bytes_ - std::ssize(known_end_);
    const off_t size = lseek(file, 0, SEEK_END);
    require(size >= 0);
    std::string text(std::max<off_t>(size - start, 0), '\0');
    require(pread(file, text.data(), text.size(), start) == std::ssize(text));
    return text;
  }

  // Gives what follows the last spec.
  std::string catch_up(int file) {
    std::string text = read_from_known_end(file);
    if (!text.starts_with(known_end_)) {
      *this = {};
      text = read_from_known_end(file);
    }
    const std::size_t end = end_of_specs(text);
    require_array(end >= known_end_.size());
    std::istringstream added(text.substr(known_end_.size(), end - known_end_.size()));
    for (std::string line; std::getline(added >> std::ws, line);) {
      line.erase(line.find_last_not_of(",\r") + 1);
      lines_.insert(std::move(line));
    }
    known_bytes_ += static_cast<off_t>(end - known_end_.size());
    const std::size_t compared = std::min(end, compared_bytes);
    known_end_ = text.substr(end - compared, compared);
    return text.substr(end);
  }

  std::unordered_set<std::string> lines_;
  off_t known_bytes_ = 0;
  std::string known_end_;  // The last of those bytes, which show whether the file is still the same.
};

// The process's, so that a program which makes many contexts still reads the file once.
struct Recordings {
  device::ForkSafeMutex mutex;
  std::map<std::string, SpecArray> by_path;
};

// Never destroyed: a Context may be a global itself.
Recordings& recordings() {
  static auto* const all = new Recordings;
  return *all;
}

}  // namespace

Recorder::Recorder(std::string path, std::string purpose)
    : path_(std::move(path)), purpose_(std::move(purpose)) {}

void Recorder::record(const Spec& spec) {
  if (path_.empty()) return;
  const std::lock_guard lock(recordings().mutex);
  try {
    if (seen_.insert(identity_of(spec)).second) recordings().by_path[path_].add(path_, to_json(spec));
  } catch (const FileError& error) {
    if (has_warned_.exchange(true)) return;
    fmt::print(stderr, "hipkiln: warning: can't record specs in {} ({}): {}\n", path_, purpose_,
               error.what());
  }
}

}  // namespace hipkiln::runtime
