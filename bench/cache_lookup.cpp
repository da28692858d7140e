// Times a cache look-up among 1,000 entries and among 100,000.
//
//   cache_lookup [FOLDER]    It needs 1.3 GB there for a minute. The default is the temporary folder.
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

#include "cache/folder.hpp"
#include "cache/hash.hpp"

namespace {

using namespace hipkiln::cache;

constexpr std::array sizes{1'000, 100'000};
constexpr std::size_t payload_bytes = 12'000;  // A usual code object.
constexpr std::int64_t limit_bytes = std::int64_t{2} << 30;
constexpr int rounds = 40;
constexpr int lookups_a_round = 500;

struct Kind {
  const char* name;
  const char* maker;
  bool is_hit;
};
constexpr const char* maker = "0123456789abcdef";
// The first miss in a shard makes its filter, so the first row of misses pays for the index.
constexpr std::array<Kind, 5> kinds{{{"hit", maker, true},
                                     {"miss, new index", maker, false},
                                     {"miss", maker, false},
                                     {"hit, no compiler", "", true},
                                     {"miss, no compiler", "", false}}};

std::string key_of(int number) { return hash_of(std::to_string(number)); }

void fill(const std::string& folder, int size) {
  Entry entry{
      .id = {.maker = maker}, .target = "gfx90a", .name = "map", .payload = std::string(payload_bytes, 'x')};
  for (int number = 0; number < size; ++number) {
    entry.id.key = key_of(number);
    store(folder, entry, limit_bytes);
  }
}

double microseconds_for(const std::string& folder, const Kind& kind, int number) {
  const EntryId id{kind.is_hit ? key_of(number) : random_digits(), kind.maker};
  const auto start = std::chrono::steady_clock::now();
  const bool was_found = load(folder, id, Use::mark_as_used).has_value();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  if (was_found != kind.is_hit) throw std::runtime_error("a look-up gave the wrong answer");
  return time.count();
}

double median_of(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// Well above 0, the large cache has left the page cache, and the ratio compares a disk with memory.
long megabytes_read_from_disk() {
  constexpr long block_bytes = 512;
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return usage.ru_inblock * block_bytes / 1'000'000;
}

void measure(const std::string& root) {
  const auto folder_of = [&](int size) { return fmt::format("{}/{}", root, size); };
  for (const int size : sizes) fill(folder_of(size), size);
  ::sync();
  std::mt19937 random(1);
  fmt::print("{:<20} {:>10} {:>10} {:>6} {:>12} {:>14}\n", "median, us", sizes[0], sizes[1], "ratio",
             "means' ratio", "MB from disk");
  for (const Kind& kind : kinds) {
    std::array<std::vector<double>, sizes.size()> times;
    const long read_before = megabytes_read_from_disk();
    // The sizes take turns, so that a change in the machine's load meets both.
    for (int step = 0; step < 2 * rounds * lookups_a_round; ++step) {
      const int turn = step / lookups_a_round % 2;
      const int number = static_cast<int>(random() % sizes[turn]);
      times[turn].push_back(microseconds_for(folder_of(sizes[turn]), kind, number));
    }
    const double small = median_of(times[0]);
    const double large = median_of(times[1]);
    fmt::print("{:<20} {:>10.1f} {:>10.1f} {:>6.2f} {:>12.2f} {:>14}\n", kind.name, small, large,
               large / small,
               std::reduce(times[1].begin(), times[1].end()) / std::reduce(times[0].begin(), times[0].end()),
               megabytes_read_from_disk() - read_before);
  }
}

}  // namespace

int main(int argc, char** argv) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  fs::path root;
  int status = 0;
  try {
    root = (argc > 1 ? argv[1] : fs::temp_directory_path()) / ("hipkiln-lookup-" + random_digits());
    measure(root);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = 1;
  }
  fs::remove_all(root, ignored);
  return status;
}
