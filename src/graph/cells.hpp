#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/access.hpp"
#include "graph/sorter.hpp"

namespace corun::graph {

/// `rows` runs of `width` cells, `stride` apart.
struct Strip {
  std::uint32_t first;
  std::uint32_t width;
  std::uint32_t rows = 1;
  std::uint32_t stride = 0;
};

/// Cuts memory into numbered cells, such that each access covers whole cells. Memory in which no
/// two accesses can conflict gets no cells, so independent work costs one sort and nothing more.
class Cells {
 public:
  void cut(std::span<const Access> accesses);

  [[nodiscard]] std::uint32_t count() const { return count_; }

  /// The cells of an access; none if it conflicts with nothing. Only when `count()` is not 0.
  [[nodiscard]] std::span<const Strip> of(std::uint32_t access) const {
    return {strips_.data() + covers_[access].first, covers_[access].count};
  }

 private:
  struct Cover {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
  };
  /// Accesses whose bounding ranges overlap, directly or through one another, by address.
  using Cluster = std::span<const Sorter::Entry>;

  void cut_cluster(Cluster cluster);
  void cut_line(Cluster cluster);
  bool cut_image(Cluster cluster, std::uint64_t pitch);
  void add_strip(std::uint32_t access, const Strip& strip);

  std::span<const Access> accesses_;
  std::uint32_t count_ = 0;
  std::vector<Cover> covers_;
  std::vector<Strip> strips_;
  Sorter by_address_;
  Sorter ranker_;
  std::vector<std::uint64_t> columns_;
  std::vector<std::uint64_t> rows_;
};

}  // namespace corun::graph
