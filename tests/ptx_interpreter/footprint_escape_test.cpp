// Runs generated kernels on the interpreter, and checks that no access escapes their footprints.
#include <gmock/gmock.h>

#include <map>
#include <set>
#include <sstream>

#include "kernel/footprint/footprint.hpp"
#include "ptx_interpreter/interpreter.hpp"
#include "ptx_interpreter/random_ptx.hpp"
#include "support/seeds.hpp"
#include "support/text.hpp"

namespace corun::footprint {
namespace {

namespace interpreter = ptx_interpreter;

/// What came of one launch.
struct Outcome {
  Grade grade = Grade::unknown;
  std::size_t accesses = 0;
  std::string escape;  ///< This describes the first access outside the footprint, if there is one.
};

/// A test may change the regions before the launch is checked against them.
using Narrowing = void (*)(std::vector<Region>&);

/// Returns the first and the last block of a grid, and two others.
std::set<std::array<std::uint32_t, 3>> sample_blocks(const std::array<std::uint32_t, 3>& grid,
                                                     std::mt19937& random) {
  const auto any = [&](std::size_t axis) {
    return static_cast<std::uint32_t>(random() % grid[axis]);
  };
  return {
      {0, 0, 0}, {grid[0] - 1, grid[1] - 1, grid[2] - 1}, {any(0), any(1), any(2)}, {any(0), 0, 0}};
}

/// A generated kernel, both analysed and loaded into the interpreter.
class Subject {
 public:
  explicit Subject(const std::string& ptx)
      : module_(ptx), program_(analyze(ptx::Module(ptx), "k")) {
    for (std::uint64_t i = 0; i < random_ptx::allocation_count; ++i) {
      allocations_.push_back({random_ptx::allocation_start(i), random_ptx::allocation_bytes});
    }
    for (const std::string& name : program_.variables) {
      const interpreter::Variable& variable = *module_.find_variable(name);
      variables_.push_back(reinterpret_cast<std::uintptr_t>(variable.address));
      allocations_.push_back({variables_.back(), variable.size});
    }
  }

  [[nodiscard]] Outcome check(const random_ptx::Launch& launch, Narrowing narrow = nullptr) const {
    const auto arguments = std::as_bytes(std::span(&launch.arguments, 1));
    std::vector<Region> storage(program_.uses.size());
    const Footprint footprint =
        program_.evaluate({launch.grid, launch.block, arguments, variables_}, storage);
    std::vector<Region> regions;
    for (const Region& region : footprint.regions) {
      if (!resolve(region, regions)) return {};
    }
    if (footprint.grade == Grade::unknown) return {};
    if (narrow != nullptr) narrow(regions);

    Outcome outcome{footprint.grade};
    std::mt19937 random(launch.arguments.numbers[0]);
    alignas(16) std::array<std::uint64_t, 2> memory{};
    const auto observe = [&](const interpreter::Access& access) -> void* {
      // A device would fault here. Only a footprint of ranges claims to cover such an access too.
      if (footprint.grade != Grade::ranges && !covers(allocations_, access, false)) return nullptr;
      ++outcome.accesses;
      if (!covers(regions, access, access.kind != interpreter::Access::Kind::read)) {
        outcome.escape = describe(access, launch, footprint);
        return nullptr;
      }
      memory[0] = access.size == 8 ? random_ptx::pointer(random) : random_ptx::number(random);
      return memory.data();
    };
    for (const auto& block : sample_blocks(launch.grid, random)) {
      try {
        module_.run(module_.kernels().at(0),
                    {launch.grid, launch.block, 0, arguments, observe, 5000, block});
      } catch (const interpreter::Fault&) {
        // Many kernels never end. The accesses that they make until they are stopped count.
        if (!outcome.escape.empty()) break;
      }
    }
    return outcome;
  }

 private:
  /// Adds the memory that the region stands for. Returns false if that makes the launch `unknown`.
  bool resolve(const Region& region, std::vector<Region>& regions) const {
    if (!region.whole_allocation) {
      regions.push_back(region);
      return true;
    }
    const std::size_t before = regions.size();
    const std::uint64_t bytes = (region.height - 1) * region.pitch + region.width;
    for (Region allocation : allocations_) {
      allocation.written = region.written;
      if (region.address - allocation.address < allocation.width ||
          allocation.address - region.address < bytes) {
        regions.push_back(allocation);
      }
    }
    return regions.size() > before;
  }

  static bool holds(const Region& region, std::uint64_t address) {
    const std::uint64_t offset = address - region.address;
    const std::uint64_t row =
        region.pitch == 0 ? 0 : std::min(offset / region.pitch, region.height - 1);
    return region.height > 0 && offset - row * region.pitch < region.width;
  }

  static bool covers(const std::vector<Region>& regions, const interpreter::Access& access,
                     bool writes) {
    for (std::uint64_t byte = 0; byte < access.size; ++byte) {
      const auto allows = [&](const Region& region) {
        return (region.written || !writes) && holds(region, access.address + byte);
      };
      if (std::ranges::none_of(regions, allows)) return false;
    }
    return true;
  }

  static std::string describe(const interpreter::Access& access, const random_ptx::Launch& launch,
                              const Footprint& footprint) {
    using ::testing::PrintToString;
    const auto& [pointers, numbers, wide, distance, s] = launch.arguments;
    std::ostringstream out;
    out << "grid " << PrintToString(launch.grid) << ", block " << PrintToString(launch.block)
        << ", n " << PrintToString(numbers) << ", wide " << wide << ", s " << s.number << ' '
        << s.half << ' ' << +s.byte << ' ' << +s.flag << std::hex << std::showbase << "\np "
        << pointers[0] << ' ' << pointers[1] << ' ' << pointers[2] << ", s " << s.pointer
        << ", distance " << distance << "\nline " << std::dec << access.line << std::hex
        << (access.kind == interpreter::Access::Kind::read ? " reads " : " writes ") << access.size
        << " bytes at " << access.address << ", outside these " << name_of(footprint.grade) << ':';
    for (const Region& region : footprint.regions) {
      out << "\n  " << (region.written ? "writes " : "reads ") << region.address << ", width "
          << region.width << ", height " << region.height << ", pitch " << region.pitch
          << (region.whole_allocation ? ", whole allocation" : "");
    }
    return out.str();
  }

  interpreter::Module module_;
  Program program_;
  std::vector<std::uint64_t> variables_;
  std::vector<Region> allocations_;
};

/// Removes each line of the kernel that the escape does not need, and describes what is left.
std::string shrink(std::string ptx, const random_ptx::Launch& launch) {
  const auto escapes = [&](const std::string& candidate) {
    try {
      return !Subject(candidate).check(launch).escape.empty();
    } catch (const interpreter::Unsupported&) {
      return false;
    }
  };
  for (std::size_t before = 0; std::exchange(before, ptx.size()) != ptx.size();) {
    for (std::size_t end = ptx.size() - 1, start = 0; end > ptx.find("64\n") + 2; end = start) {
      start = ptx.rfind('\n', end - 1);
      std::string shorter = std::string(ptx).erase(start, end - start);
      if (escapes(shorter)) ptx = std::move(shorter);
    }
  }
  return ptx + Subject(ptx).check(launch).escape;
}

TEST(GeneratedKernels, StayInsideTheirFootprints) {
  const unsigned kernels = testing::number_from("CORUN_TEST_SEEDS", testing::seeds(500));
  constexpr unsigned launches_per_kernel = 8;
  std::map<Grade, unsigned> checked;
  for (unsigned seed = 0; seed < kernels; ++seed) {
    std::mt19937 random(seed);
    const std::string ptx = random_ptx::kernel(random);
    const Subject subject(ptx);
    for (unsigned i = 0; i < launches_per_kernel; ++i) {
      const random_ptx::Launch launch = random_ptx::launch(random);
      const Outcome outcome = subject.check(launch);
      checked[outcome.grade] += outcome.accesses > 0 ? 1 : 0;
      if (outcome.escape.empty()) continue;
      ADD_FAILURE() << "seed " << seed << ":\n" << shrink(ptx, launch);
      break;
    }
  }
  // An analysis that gave up on every kernel would let nothing escape.
  EXPECT_GT(checked[Grade::ranges], kernels * launches_per_kernel / 4);
  EXPECT_GT(checked[Grade::allocations], kernels * launches_per_kernel / 200);
  RecordProperty("ranges", text(checked[Grade::ranges]));
  RecordProperty("allocations", text(checked[Grade::allocations]));
}

TEST(GeneratedKernels, EscapeFromNarrowedFootprints) {
  const Narrowing narrowings[] = {[](std::vector<Region>& regions) {
                                    for (Region& region : regions) region.width -= 1;
                                  },
                                  [](std::vector<Region>& regions) {
                                    for (Region& region : regions) ++region.address, --region.width;
                                  },
                                  [](std::vector<Region>& regions) {
                                    for (Region& region : regions) region.written = false;
                                  },
                                  [](std::vector<Region>& regions) {
                                    for (Region& region : regions) region.height = 1;
                                  },
                                  [](std::vector<Region>& regions) {
                                    std::erase_if(regions, [](Region& one) {
                                      return one.width == random_ptx::allocation_bytes;
                                    });
                                  }};
  for (const Narrowing& narrow : narrowings) {
    bool caught = false;
    for (unsigned seed = 0; seed < 300 && !caught; ++seed) {
      std::mt19937 random(seed);
      const Subject subject(random_ptx::kernel(random));
      caught = !subject.check(random_ptx::launch(random), narrow).escape.empty();
    }
    EXPECT_TRUE(caught) << "narrowing " << &narrow - narrowings;
  }
}

}  // namespace
}  // namespace corun::footprint
