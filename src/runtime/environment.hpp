// The environment variables that a queue obeys. Each is read anew for each queue, and an empty one
// counts as unset. A value that is not understood is an error.
#pragma once

#include <corun/queue.hpp>

namespace corun::detail {

/// The options, with the strategy that CORUN_STRATEGY names, if it is set.
QueueOptions with_forced_strategy(QueueOptions options);

/// Whether CORUN_CHECK is 1.
bool check_is_wanted();

}  // namespace corun::detail
