// Sees every call to a driver: decides which one fails, and counts the objects that are made.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace corun::faults {

/// A driver's function, as the scenario's thread calls it or as corun's own threads do. Counting
/// the two apart makes "the third call" the same call in every run.
struct Site {
  std::string function;
  bool in_background = false;

  auto operator<=>(const Site&) const = default;
};

struct Fault {
  enum class Kind : std::uint8_t {
    once,
    full,     ///< For want of memory, and so does each later call of that function.
    lasting,  ///< And so does each later call on that thread, but with another error.
  };

  Site site;
  unsigned nth = 0;  ///< From 1; with 0, nothing fails.
  Kind kind = Kind::once;
};

enum class Role : std::uint8_t {
  ordinary,
  wait,     ///< Once the driver stays broken it does wait, as a dead device has no work left.
  release,  ///< It takes effect even when it fails, because a caller has no other way.
  vital,    ///< It fails once at most, because nothing could be waited for without it.
};

struct Verdict {
  enum class Error : std::uint8_t { none, injected, no_memory, later };

  Error error = Error::none;
  bool reaches_driver = true;
};

/// What the device claims to be, so that one device takes the paths of others.
struct Disguise {
  bool shares_host_memory = false;
  bool is_measured = false;  ///< OpenCL's measurement of overlap may run, which takes a while.
};
Disguise& disguise();

/// Until a run begins, the ledger takes no lock, and so hides no race from ThreadSanitizer.
bool in_run();
void begin_run();
/// Returns what was left over, or released too often.
std::vector<std::string> end_run();

/// Counts calls from here on. The calling thread is the scenario's.
void arm(const Fault& fault);
void disarm();
bool has_fired();
std::map<Site, unsigned> calls_seen();

/// The driver's name for the first error, if it has one.
std::string first_error();

// For whatever stands in the driver's place.
Verdict consult(std::string_view function, Role role);
void name_error(const char* name);
void count_object(std::uintptr_t handle, std::string_view function, int change);

}  // namespace corun::faults
