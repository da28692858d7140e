#include "cache/bundle.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>
#include <set>
#include <stdexcept>

#include "cache/bundle_format.hpp"
#include "cache/folder.hpp"
#include "cache/replacement.hpp"
#include "cache/upkeep.hpp"

namespace hipkiln::cache {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t block_bytes = 65536;

struct Archive {
  std::unique_ptr<archive, int (*)(archive*)> handle;
  std::string failure;

  [[nodiscard]] archive* get() const { return handle.get(); }

  // Passes on a status or a count, unless it means an error.
  la_ssize_t check(la_ssize_t result) const {
    if (result >= 0 || result == ARCHIVE_WARN) return result;
    const int cause = archive_errno(get());
    const char* text = archive_error_string(get());
    const bool is_systems = cause > 0 && cause != EILSEQ && cause != EINVAL;
    throw std::runtime_error(failure + (is_systems        ? std::strerror(cause)
                                        : text != nullptr ? text
                                                          : "it is cut short"));
  }
};

// "gfx90a" also stands for "gfx90a:xnack-", and "cpu" for "cpu:x86-64-v3". Code for "gfx90a" also serves
// "gfx90a:xnack-", so it goes with that too.
bool is_wanted(const std::string& target, const std::vector<std::string>& wanted) {
  return wanted.empty() || std::ranges::any_of(wanted, [&](const std::string& name) {
           return name == target || target.starts_with(name + ':') || name.starts_with(target + ':');
         });
}

void add(const Archive& bundle, const Entry& entry, std::time_t time) {
  const std::string bytes = encode(entry);
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> member(archive_entry_new(),
                                                                        archive_entry_free);
  archive_entry_set_pathname(member.get(), relative_path_of(entry.id).c_str());
  archive_entry_set_mode(member.get(), AE_IFREG | 0644);
  archive_entry_set_size(member.get(), std::ssize(bytes));
  archive_entry_set_mtime(member.get(), time, 0);
  bundle.check(archive_write_header(bundle.get(), member.get()));
  bundle.check(archive_write_data(bundle.get(), bytes.data(), bytes.size()));
}

// Each by its own function, so that a static link takes no other format's libraries.
void set_format(const Archive& bundle, BundleFormat format) {
  using enum BundleFormat;
  const auto set = format == zip ? archive_write_set_format_zip : archive_write_set_format_pax_restricted;
  const auto add_filter = format == tar_gzip    ? archive_write_add_filter_gzip
                          : format == tar_bzip2 ? archive_write_add_filter_bzip2
                          : format == tar_xz    ? archive_write_add_filter_xz
                          : format == tar_zstd  ? archive_write_add_filter_zstd
                                                : archive_write_add_filter_none;
  bundle.check(set(bundle.get()));
  bundle.check(add_filter(bundle.get()));
}

BundleCounts write_bundle(const std::string& folder, const std::string& path, const Descriptor& into,
                          const std::vector<std::string>& targets) {
  const Archive bundle{{archive_write_new(), archive_write_free}, "can't write " + path + ": "};
  set_format(bundle, bundle_format_of(path));
  bundle.check(archive_write_open_fd(bundle.get(), into.get()));
  BundleCounts counts;
  for (const StoredFile& file : scan(folder).entries) {
    const std::optional<Entry> entry = file.read();
    if (!entry) {
      counts.damaged += fs::exists(file.path) ? 1 : 0;
    } else if (is_wanted(entry->target, targets)) {
      add(bundle, *entry, std::chrono::system_clock::to_time_t(file.last_used));
      ++counts.copied;
    } else {
      ++counts.ignored;
    }
  }
  bundle.check(archive_write_close(bundle.get()));
  return counts;
}

// What an archive of a cache folder holds, whatever folders are above it.
bool is_entry(archive_entry* member) {
  const char* name = archive_entry_pathname(member);
  if (name == nullptr || archive_entry_filetype(member) != AE_IFREG) return false;
  const std::optional<EntryId> id = id_of_file(fs::path(name).filename().string());
  return id && std::string_view(name).ends_with(relative_path_of(*id));
}

std::optional<Entry> read_member(const Archive& bundle) {
  std::string bytes;
  for (la_ssize_t count = 1; count > 0;) {
    const std::size_t start = bytes.size();
    if (start > max_entry_bytes) return std::nullopt;
    bytes.resize(start + block_bytes);
    count = bundle.check(archive_read_data(bundle.get(), &bytes[start], block_bytes));
    bytes.resize(start + std::max<la_ssize_t>(count, 0));
  }
  return decode(bytes);
}

// The distinct entries of all bundles so far, none of which a later one may evict.
struct Imported {
  std::set<std::string> paths;
  std::int64_t bytes = 0;
};

// A member's name never becomes a path: an entry's place follows from the hexadecimal id inside it.
BundleCounts import_bundle(const std::string& folder, const std::string& path, std::int64_t limit_bytes,
                           Imported& imported) {
  const Archive bundle{{archive_read_new(), archive_read_free}, "can't read the bundle " + path + ": "};
  // Not all filters: some of them start other programs.
  archive_read_support_filter_gzip(bundle.get());
  archive_read_support_filter_bzip2(bundle.get());
  archive_read_support_filter_xz(bundle.get());
  archive_read_support_filter_zstd(bundle.get());
  archive_read_support_format_empty(bundle.get());
  archive_read_support_format_tar(bundle.get());
  archive_read_support_format_zip(bundle.get());
  bundle.check(archive_read_open_filename(bundle.get(), path.c_str(), block_bytes));
  BundleCounts counts;
  for (archive_entry* member = nullptr;
       bundle.check(archive_read_next_header(bundle.get(), &member)) != ARCHIVE_EOF;) {
    if (!is_entry(member)) {
      counts.ignored += archive_entry_filetype(member) == AE_IFDIR ? 0 : 1;
      continue;
    }
    const std::optional<Entry> entry = read_member(bundle);
    if (!entry) {
      ++counts.damaged;
      continue;
    }
    if (imported.paths.insert(relative_path_of(entry->id)).second)
      imported.bytes += std::ssize(encode(*entry));
    if (imported.bytes > bytes_kept_under(limit_bytes)) {
      throw std::runtime_error("with the bundle " + path + ", the import outgrows the cache's limit of " +
                               std::to_string(limit_bytes) +
                               " bytes: raise HIPKILN_CACHE_LIMIT, and import again");
    }
    const std::optional<Entry> old = load(folder, entry->id, Use::mark_as_used);
    const bool is_present = old && old->payload == entry->payload;
    if (!is_present) store(folder, *entry, limit_bytes);
    ++(is_present ? counts.present : counts.copied);
  }
  // What a failed download leaves. A bundle without entries is still an archive.
  if (archive_format(bundle.get()) == ARCHIVE_FORMAT_EMPTY)
    throw std::runtime_error(bundle.failure + "it is empty");
  return counts;
}

}  // namespace

BundleCounts export_bundle(const std::string& folder, const std::string& path,
                           const std::vector<std::string>& targets) {
  Replacement file;
  const BundleCounts counts = write_bundle(folder, path, file.add(path), targets);
  file.commit();
  return counts;
}

std::vector<BundleCounts> import_bundles(const std::string& folder, const std::vector<std::string>& paths,
                                         std::int64_t limit_bytes) {
  Imported imported;
  std::vector<BundleCounts> counts;
  counts.reserve(paths.size());
  for (const std::string& path : paths) counts.push_back(import_bundle(folder, path, limit_bytes, imported));
  return counts;
}

}  // namespace hipkiln::cache
