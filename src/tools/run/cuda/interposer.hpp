// The state of the CUDA interposer that all of a process's contexts share.
#pragma once

#include <cuda.h>

#include <span>
#include <string>
#include <string_view>

namespace corun::run::cuda {

class ContextState;

/// While this is set, the thread's calls go straight to the driver. It is set wherever a lock is
/// held, because a signal handler may call `exit`, whose handlers then call the hooks.
inline thread_local bool is_inside_hook = false;

/// Whether calls must go straight to the driver: inside a hook, or in a forked child.
bool bypasses_hooks();

/// Returns the thread's context, or null if it has none.
CUcontext current_context();
/// Returns the state of the thread's context, or null if there is none or the hooks are bypassed.
ContextState* current_state();
/// Returns the states of all contexts. They are never destroyed.
std::span<ContextState* const> all_states();

/// Returns a clause for the report, or nothing while work may be held.
std::string_view why_nothing_is_held();
/// Issues all held work and holds no more. The sentence is shown to the user.
void stop_holding(const std::string& sentence);
bool has_stopped_holding();

/// During a capture, a query or an allocation in any thread could invalidate it. So the interposer
/// then holds nothing and does neither.
void begin_capture();
void end_capture();

/// From now on, the order of the work in a stream can be seen from outside its context.
void note_shared_memory();
bool shares_memory();

/// Starts the thread that `start_deadline` needs, so that the first held launch does not have to.
void prepare_deadline();
/// Makes sure that held work is issued soon. It returns false if that cannot be done.
bool start_deadline();

}  // namespace corun::run::cuda
