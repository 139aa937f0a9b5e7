#include "tools/run/cuda/stream_table.hpp"

#include <algorithm>
#include <utility>

namespace corun::run::cuda {
namespace {

constexpr std::size_t max_pooled_streams = 256;
// With more streams than this, it costs less to wait on the host than to make each one wait.
constexpr std::size_t max_streams_to_order = 128;

}  // namespace

Stream* StreamTable::look_up(CUstream handle) {
  const auto found = streams_.find(handle);
  return found == streams_.end() ? nullptr : &found->second;
}

void StreamTable::add(const Stream& stream) { streams_.insert_or_assign(stream.handle, stream); }

void StreamTable::remove(const Stream& stream) {
  cancel_prepare_ahead();
  last_found_ = nullptr;
  streams_.erase(CUstream{stream.handle});
}

void StreamTable::clear() {
  cancel_prepare_ahead();
  streams_.clear();
  pool_.clear();
  last_found_ = nullptr;
  window_end_.reset();
  all_may_wait_ = true;
  add({.handle = CU_STREAM_LEGACY, .is_blocking = true});
}

void StreamTable::prepare(Stream& stream, bool may_wait) {
  stream.needs_join = true;
  if (may_wait) stream.may_wait = any_may_wait_ = true;
  stream.follows_unasked = false;
  follow_window(stream);
}

// The stream's work now counts as work that may wait. So the context cannot be found quiet but
// through `is_idle`, which cancels this first.
void StreamTable::prepare_ahead(Stream& stream) {
  prepare(stream, true);
  stream.unused_since.reset();
  prepared_ahead_ = stream.handle;
}

void StreamTable::prepare_all() {
  ++unknown_calls_;
  all_may_wait_ = true;
  if (window_is_done()) return;
  if (streams_.size() - pool_.size() > max_streams_to_order) return wait_for_window();
  for (auto& [handle, stream] : streams_) {
    if (!stream.is_live || stream.follows_window == windows_) continue;
    stream.follows_unasked = true;
    follow_window(stream);
  }
}

// The shared queue's stream is a blocking one, so the legacy stream follows it unasked.
void StreamTable::follow_window(Stream& stream) {
  if (stream.follows_window == windows_ || stream.is_legacy()) return;
  if (!window_is_done()) shared_->make_stream_wait(stream.handle, *window_end_);
  stream.follows_window = windows_;
  stream.planned_end.reset();
}

// A wait for one stream leaves later windows of other streams running.
void StreamTable::prepare_wait(Stream& stream) {
  if (stream.is_legacy()) return;
  const std::shared_ptr<detail::Event> end = std::exchange(stream.planned_end, nullptr);
  if (end && !end->reached()) shared_->make_stream_wait(stream.handle, *end);
}

// A stream that has no work of its own must not look busy.
void StreamTable::prepare_query(Stream& stream) {
  const bool has_planned_work = stream.planned_end && !stream.planned_end->reached();
  if (!has_planned_work && (stream.is_legacy() || stream.follows_unasked)) wait_for_window();
  prepare_wait(stream);
}

void StreamTable::wait_for_window() {
  if (window_end_) std::exchange(window_end_, nullptr)->wait();
}

void StreamTable::forget_windows() {
  window_end_.reset();
  for (auto& [handle, stream] : streams_) stream.planned_end.reset();
}

bool StreamTable::window_is_done() {
  if (window_end_ && window_end_->reached()) window_end_.reset();
  return !window_end_;
}

void StreamTable::spread_unknown_work() {
  if (!std::exchange(all_may_wait_, false)) return;
  any_may_wait_ = true;
  for (auto& [handle, stream] : streams_) {
    if (stream.is_live) stream.may_wait = stream.needs_join = true;
  }
}

// The legacy stream is busy while any blocking stream is, so it answers for the per-thread ones.
bool StreamTable::is_idle(Stream& stream) {
  cancel_prepare_ahead();
  if (calls_in_progress > calls_to_ignore ||
      !driver()->is_done(driver()->cuStreamQuery(stream.handle)))
    return false;
  stream.may_wait = stream.needs_join = false;
  return true;
}

bool StreamTable::is_quiet() {
  // The call may be in a stream that is not in the table.
  if (calls_in_progress > calls_to_ignore) return false;
  spread_unknown_work();
  any_may_wait_ = any_may_wait_ && std::ranges::any_of(streams_, [&](auto& entry) {
                    return entry.second.may_wait && !is_idle(entry.second);
                  });
  return !any_may_wait_;
}

// Work of the legacy stream follows all blocking streams, and the shared queue follows that stream.
void StreamTable::join(std::span<Stream* const> members, detail::Executor& shared) {
  const bool is_settled = calls_in_progress == 0;
  const auto join_one = [&](Stream& stream) {
    if (!stream.needs_join || stream.is_legacy()) return;
    shared.wait_stream(stream.handle);
    stream.needs_join = !is_settled;
  };
  for (Stream* const member : members) {
    join_one(*member);
    if (!member->is_legacy()) continue;
    for (auto& [handle, stream] : streams_) {
      if (stream.is_blocking) join_one(stream);
    }
  }
}

void StreamTable::note_window(std::span<Stream* const> members, detail::Executor& shared,
                              std::shared_ptr<detail::Event> end) {
  ++windows_;
  window_end_ = std::move(end);
  shared_ = &shared;
  for (Stream* const member : members) member->planned_end = window_end_;
  if (std::ranges::any_of(members, &Stream::is_blocking)) {
    look_up(CU_STREAM_LEGACY)->planned_end = window_end_;
  }
  // Per-thread default streams follow the legacy stream's work, and can be reached in no other way.
  if (std::ranges::any_of(members, &Stream::is_legacy)) {
    shared.make_stream_wait(CU_STREAM_LEGACY, *window_end_);
  }
}

void StreamTable::give_to_pool(Stream& stream) {
  cancel_prepare_ahead();
  if (all_may_wait_) stream.may_wait = stream.needs_join = any_may_wait_ = true;
  stream.is_live = false;
  pool_.push_back(&stream);
}

bool StreamTable::pool_needs_trimming() const {
  return !pool_.empty() && (pool_.size() > max_pooled_streams || !pool_.front()->is_reusable);
}

// A stream stays for as long as its work may wait, so that the driver can be asked about it.
void StreamTable::trim_pool(std::uint64_t window) {
  while (pool_needs_trimming()) {
    Stream& oldest = *pool_.front();
    if (oldest.held_in == window || (oldest.needs_join && !is_idle(oldest))) return;
    pool_.erase(pool_.begin());
    driver()->cuStreamDestroy(oldest.handle);
    remove(oldest);
  }
}

// Held work that cannot wait may stay in a stream, because its footprints keep it from delaying the
// next owner's. Any other work has to be done.
Stream* StreamTable::take_from_pool(bool is_blocking, std::uint64_t window) {
  const auto suits = [&](const Stream* stream) {
    return stream->is_reusable && stream->is_blocking == is_blocking &&
           stream->waiting_held_in != window;
  };
  if (pool_.empty()) return nullptr;
  auto found = std::prev(pool_.end());
  if (!suits(*found) || (*found)->needs_join || (*found)->may_wait) {
    found = std::ranges::find_if(pool_, suits);
    if (found == pool_.end() || (((*found)->needs_join || (*found)->may_wait) && !is_idle(**found)))
      return nullptr;
  }
  Stream* const stream = *found;
  pool_.erase(found);
  stream->is_live = true;
  stream->unused_since = unknown_calls_;
  return stream;
}

}  // namespace corun::run::cuda
