#include "tools/run/session/disk_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <memory>
#include <system_error>
#include <utility>
#include <vector>

#include "kernel/fatbin/mapped_file.hpp"
#include "support/text.hpp"
#include "support/variable.hpp"

namespace corun::run {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_entry_bytes = std::size_t{256} << 20;
constexpr const char* entry_extension = ".corun";

std::string compress(std::string_view bytes) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context{ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx};
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
  frame.resize(ZSTD_isError(size) != 0 ? 0 : size);
  return frame;
}

/// The result is empty if the frame is damaged.
std::string decompress(fatbin::Bytes frame) {
  const unsigned long long size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > max_entry_bytes) return {};
  std::string bytes(size, '\0');
  return ZSTD_decompress(bytes.data(), size, frame.data(), frame.size()) == size ? bytes : "";
}

}  // namespace

DiskCache::DiskCache(fs::path folder, std::string version, std::uintmax_t max_bytes)
    : folder_{std::move(folder)}, version_{std::move(version)}, max_bytes_{max_bytes} {
  std::error_code ignored;
  fs::create_directories(folder_.parent_path(), ignored);
  struct stat status {};
  if ((mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      stat(folder_.c_str(), &status) != 0 || access(folder_.c_str(), W_OK) != 0) {
    problem_ =
        text("cannot write ", folder_.string(), ": ", std::generic_category().message(errno));
  } else if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    // The cache holds code that will run, so nobody else may be able to put any there.
    problem_ = text("another user can write ", folder_.string());
  }
}

DiskCache DiskCache::of_user() {
  fs::path home = environment_variable("XDG_CACHE_HOME");
  if (!home.is_absolute()) home = fs::path{"/"} / environment_variable("HOME") / ".cache";
  std::error_code ignored;
  const fs::path command = "/proc/self/exe";
  return {home / "corun", text(fs::file_size(command, ignored), ' ',
                               fs::last_write_time(command, ignored).time_since_epoch().count())};
}

std::string DiskCache::header_for(std::string_view key) const {
  return text(version_, '\n', key.size(), '\n', key);
}

fs::path DiskCache::file_for(std::string_view header) const {
  return folder_ / text(std::hex, std::hash<std::string_view>{}(header), entry_extension);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (!problem_.empty()) return {};
  const std::string header = header_for(key);
  const fs::path file = file_for(header);
  const std::string entry = decompress(fatbin::MappedFile{file}.bytes());
  if (!entry.starts_with(header)) return {};
  std::error_code ignored;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
  return entry.substr(header.size());
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (!problem_.empty()) return;
  const std::string header = header_for(key);
  const fs::path file = file_for(header);
  const fs::path draft = fs::path{file}.replace_extension(text(gettid(), entry_extension));
  std::error_code ignored;
  if (std::ofstream{draft, std::ios::binary} << compress(text(header, value)) << std::flush) {
    // ext4 takes milliseconds to write a file out before it replaces another, but not to exchange
    // two.
    if (renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, file.c_str(), RENAME_EXCHANGE) != 0)
      fs::rename(draft, file, ignored);
  }
  fs::remove(draft, ignored);
  evict();
}

void DiskCache::evict() const {
  // A small file still takes a block.
  constexpr std::uintmax_t min_file_bytes = 4096;
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator at{folder_, error}, end; !error && at != end; at.increment(error)) {
    std::error_code gone;
    Entry entry{at->last_write_time(gone), at->file_size(gone), at->path()};
    if (!gone && entry.path.extension() == entry_extension) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater{}, &Entry::used);
  std::uintmax_t kept = 0;
  for (const Entry& entry : entries) {
    kept += std::max(entry.bytes, min_file_bytes);
    if (kept > max_bytes_) fs::remove(entry.path, error);
  }
}

}  // namespace corun::run
