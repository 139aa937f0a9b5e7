#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <corun/detail/memory.hpp>

#include "support/process.hpp"

namespace corun::detail {

/// Device memory behind a Buffer. Each back end derives its own.
class Allocation : public std::enable_shared_from_this<Allocation> {
 public:
  struct Extent {
    std::uint64_t begin;
    std::uint64_t bytes;
  };

  /// `extent` is its place in the flat space of addresses in which dependencies are found.
  /// `whole` is what a writer must have to itself, where ranges cannot be told apart across
  /// streams.
  Allocation(const void* domain, Extent extent, Extent whole)
      : domain_{domain}, extent_{extent}, whole_{whole} {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  virtual ~Allocation() = default;

  /// Equal to `Backend::domain` of the devices that can use it.
  [[nodiscard]] const void* domain() const { return domain_; }
  [[nodiscard]] std::uint64_t begin() const { return extent_.begin; }
  [[nodiscard]] std::size_t bytes() const { return extent_.bytes; }
  [[nodiscard]] const Extent& whole() const { return whole_; }
  [[nodiscard]] const Process& process() const { return process_; }

  /// Each throws where the back end has no such thing.
  [[nodiscard]] virtual void* address() const = 0;
  virtual std::shared_ptr<void> map(std::size_t offset, std::size_t bytes) = 0;

 private:
  const void* domain_;
  Extent extent_;
  Extent whole_;
  Process process_;
};

inline std::uint64_t flat_address(const Place& place) {
  return place.allocation == nullptr ? place.at : place.allocation->begin() + place.at;
}

// No pointer is this high, so the flat space has room for what has no address of its own.
inline constexpr std::uint64_t call_order_token = std::uint64_t{1} << 62;
inline constexpr std::uint64_t symbols_token = call_order_token + 1;
inline constexpr std::uint64_t first_opaque_address = std::uint64_t{1} << 63;

/// What a look-up of an address returns: its allocation, or all that the driver has mapped with it.
enum class Granularity : std::uint8_t { allocation, mapping };

}  // namespace corun::detail
