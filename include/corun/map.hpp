// What `Queue::map` takes and gives: a kernel run over host arrays, chunk by chunk.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <utility>

#include <corun/shape.hpp>

namespace corun {

namespace detail {

struct Domain {
  std::size_t rows = 0;
  std::size_t width = 1;
  bool two_dimensional = false;
  std::size_t halo = 0;
  std::size_t device_bytes = std::size_t{256} << 20;
  std::function<Shape(std::size_t)> shape;
  std::function<void(std::size_t, std::size_t)> on_host;
};

template <class T, bool is_length>
struct ChunkNumber {};

}  // namespace detail

/// What a map runs over. Made by `elements` or `rows`; lengths and offsets count those.
class MapDomain {
 public:
  explicit MapDomain(detail::Domain domain) : domain_{std::move(domain)} {}

  /// Each result depends on up to this many elements or rows on either side. The kernel sees a
  /// chunk with its halo as one whole array, and the results for the halo are dropped.
  template <class Count>
  [[nodiscard]] MapDomain halo(Count count) const {
    return with(&detail::Domain::halo, detail::to_size(count, "a halo"));
  }

  /// The launch for a chunk of a given length. By default, one thread for each element.
  [[nodiscard]] MapDomain shape(std::function<Shape(std::size_t length)> shape_of) const {
    return with(&detail::Domain::shape, std::move(shape_of));
  }

  /// The most device memory to use for chunks: 256 MiB by default.
  template <class Count>
  [[nodiscard]] MapDomain device_bytes(Count bytes) const {
    return with(&detail::Domain::device_bytes, detail::to_size(bytes, "a map's device memory"));
  }

  /// The same function for the CPU, which lets `map` give the work to whichever is faster. It is
  /// called from several threads at once, and its results need not match the kernel's bit for bit.
  [[nodiscard]] MapDomain on_host(
      std::function<void(std::size_t first, std::size_t count)> function) const {
    return with(&detail::Domain::on_host, std::move(function));
  }

 private:
  friend class Queue;

  template <class T>
  [[nodiscard]] MapDomain with(T detail::Domain::*field, T setting) const {
    MapDomain changed = *this;
    changed.domain_.*field = std::move(setting);
    return changed;
  }

  detail::Domain domain_;
};

/// Each host array has exactly `count` elements.
template <class Count>
MapDomain elements(Count count) {
  detail::Domain domain;
  domain.rows = detail::to_size(count, "a map's length");
  return MapDomain{std::move(domain)};
}

/// Each host array has exactly `count` rows of `width` elements. Chunks are whole rows.
template <class Count, class Width>
MapDomain rows(Count count, Width width) {
  detail::Domain domain;
  domain.rows = detail::to_size(count, "a map's height");
  domain.width = detail::to_size(width, "a map's width");
  domain.two_dimensional = true;
  return MapDomain{std::move(domain)};
}

/// Arguments that stand for each chunk's length, and for where it starts in the whole array, as a
/// `T`. Both include the halo.
template <class T>
inline constexpr detail::ChunkNumber<T, true> chunk_length{};
template <class T>
inline constexpr detail::ChunkNumber<T, false> chunk_offset{};

/// Where a map's work went, and its time.
struct MapReport {
  std::size_t on_device = 0;  ///< Elements or rows.
  std::size_t on_host = 0;
  double total_us = 0;
  std::string text;  ///< For people to read: why it went there, and the time by phase.
};

}  // namespace corun
