// Reads from untrusted bytes without leaving them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace corun::fatbin {

using Bytes = std::span<const std::byte>;

/// Bytes that never change, and that all copies of this share.
class SharedBytes {
 public:
  SharedBytes() = default;
  explicit SharedBytes(std::vector<std::byte> bytes)
      : owner_{std::make_shared<const std::vector<std::byte>>(std::move(bytes))} {}
  explicit SharedBytes(Bytes bytes) : SharedBytes{std::vector(bytes.begin(), bytes.end())} {}

  [[nodiscard]] const std::byte* begin() const { return owner_ ? owner_->data() : nullptr; }
  [[nodiscard]] const std::byte* end() const { return begin() + (owner_ ? owner_->size() : 0); }
  [[nodiscard]] bool empty() const { return begin() == end(); }

 private:
  std::shared_ptr<const std::vector<std::byte>> owner_;
};

/// The result is empty unless the whole range lies within `bytes`.
inline Bytes slice(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return {};
  return bytes.subspan(offset, size);
}

/// The result is zero unless the whole value lies within `bytes`. The formats and our hosts are
/// little-endian.
template <class T>
T read(Bytes bytes, std::uint64_t offset) {
  T value{};
  const Bytes source = slice(bytes, offset, sizeof value);
  if (!source.empty()) std::memcpy(&value, source.data(), sizeof value);
  return value;
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace corun::fatbin
