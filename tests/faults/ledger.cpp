#include "faults/ledger.hpp"

#include <atomic>
#include <mutex>
#include <thread>

#include "support/text.hpp"

namespace corun::faults {
namespace {

struct Object {
  std::string_view maker;
  int references = 0;
};

struct Books {
  bool armed = false;
  Fault fault;
  std::thread::id scenario;
  std::thread::id victim;  ///< The thread on which the fault has fired.
  std::string first_error;
  std::map<Site, unsigned> calls;
  std::map<std::uintptr_t, Object> objects;
};

std::atomic<bool> running = false;
std::mutex books_mutex;
Books books;

}  // namespace

Disguise& disguise() {
  static Disguise worn;
  return worn;
}

bool in_run() { return running.load(std::memory_order_relaxed); }

void begin_run() {
  const std::scoped_lock lock{books_mutex};
  books = {};
  running = true;
}

std::vector<std::string> end_run() {
  const std::scoped_lock lock{books_mutex};
  running = books.armed = false;
  std::vector<std::string> wrong;
  wrong.reserve(books.objects.size());
  for (const auto& [handle, object] : books.objects) {
    wrong.push_back(text(object.references, " left of an object of ", object.maker));
  }
  return wrong;
}

void arm(const Fault& fault) {
  const std::scoped_lock lock{books_mutex};
  books.armed = true;
  books.fault = fault;
  books.scenario = std::this_thread::get_id();
}

void disarm() {
  const std::scoped_lock lock{books_mutex};
  books.armed = false;
}

bool has_fired() {
  const std::scoped_lock lock{books_mutex};
  return books.victim != std::thread::id{};
}

std::map<Site, unsigned> calls_seen() {
  const std::scoped_lock lock{books_mutex};
  return books.calls;
}

std::string first_error() {
  const std::scoped_lock lock{books_mutex};
  return books.first_error;
}

Verdict consult(std::string_view function, Role role) {
  using Error = Verdict::Error;
  if (!in_run()) return {};
  const std::scoped_lock lock{books_mutex};
  if (!books.armed) return {};
  const std::thread::id thread = std::this_thread::get_id();
  const Site site{std::string{function}, thread != books.scenario};
  const Fault& fault = books.fault;
  const bool full = fault.kind == Fault::Kind::full;

  if (++books.calls[site] == fault.nth && site == fault.site) {
    books.victim = thread;
    return {full ? Error::no_memory : Error::injected, role == Role::release};
  }
  const bool again = full ? site == fault.site : fault.kind == Fault::Kind::lasting;
  if (!again || books.victim != thread || role == Role::vital) return {};
  return {full ? Error::no_memory : Error::later, role != Role::ordinary};
}

void name_error(const char* name) {
  const std::scoped_lock lock{books_mutex};
  if (books.first_error.empty()) books.first_error = name;
}

void count_object(std::uintptr_t handle, std::string_view function, int change) {
  if (!in_run()) return;
  const std::scoped_lock lock{books_mutex};
  Object& object = books.objects.try_emplace(handle, Object{function}).first->second;
  object.references += change;
  if (object.references == 0) books.objects.erase(handle);
}

}  // namespace corun::faults
