// What a test can ask of the stand-in for Apple's Metal runtime.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace corun::stand_in {

/// What Metal was asked to do since the test began.
struct Counts {
  std::size_t libraries = 0;
  std::size_t pipelines = 0;
  std::size_t queues = 0;
  std::size_t buffers = 0;
  std::size_t no_copy_buffers = 0;
  std::size_t command_buffers = 0;
  std::size_t most_unfinished = 0;  ///< Command buffers of one queue.
  std::size_t concurrent_encoders = 0;
  std::size_t serial_encoders = 0;
  std::size_t blit_encoders = 0;
  std::size_t barriers = 0;
  std::size_t dispatches_of_threads = 0;
  std::size_t dispatches_of_groups = 0;
};

Counts counts();
void reset_counts();

/// Ignores one barrier; 0 is the next to be encoded.
void drop_barrier(std::size_t index);

/// The next command buffer to be committed does no work, and ends with a page fault.
void fail_next_command_buffer();

/// Asked before each message, with no lock held. One that it refuses gives nil. Null for none.
void set_censor(bool (*refuses)(const std::string& selector));

/// While paused, a command buffer starts only when the program waits for it or a later one.
void set_paused(bool paused);

/// Waits until every committed command buffer has finished and let go of its objects.
void wait_until_idle();

/// The rules broken so far. Those that a test does not take fail it.
std::vector<std::string> take_violations();

/// Makes a violation of each object that the program still owns, and disowns it.
void check_for_leaks();

/// Forgets the counts and any pending fault.
void reset();

}  // namespace corun::stand_in
