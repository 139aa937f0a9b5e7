#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "arguments.hpp"
#include "batch.hpp"

namespace corun::python {
namespace {

struct Ticket {
  std::shared_ptr<corun_ticket> handle;
};

class Queue {
 public:
  Queue(const Device& device, const std::string& strategy, std::size_t window)
      : device_object_{nb::find(device)}, device_{device} {
    constexpr std::array names{"automatic", "serial", "streams", "graph", "batch"};
    const auto* const found = std::ranges::find(names, strategy);
    if (found == names.end()) {
      throw Failure{"there is no strategy \"" + strategy +
                    "\"; there are automatic, serial, streams, graph and batch"};
    }
    handle_ = own(corun_queue_release, [&](corun_queue** queue) {
      return corun_queue_create(device.handle.get(),
                                static_cast<corun_strategy>(found - names.begin()), window, queue);
    });
  }

  [[nodiscard]] const Device& device() const { return device_; }

  /// Lets other Python threads run meanwhile, but not into this queue.
  void use(const Give& give) {
    const Busy busy = enter();
    const nb::gil_scoped_release unlocked;
    give(handle_.get());
  }

  /// As `use`, for what must come after the work of an open batch.
  void use_in_order(const Give& give) {
    send_batch();
    use(give);
  }

  /// Takes the arguments of Batch::add. The work is given at once, unless a batch is open.
  template <class Read>
  void add(nb::handle stream, const Read& read) {
    {
      // Reading an array may run Python code, and so let another thread in.
      const Busy busy = enter();
      if (!batch_) batch_ = std::make_unique<Batch>(device_, std::move(spare_));
      try {
        batch_->add(stream, read);
      } catch (...) {
        if (open_batches_ == 0) batch_.reset();
        throw;
      }
    }
    if (open_batches_ == 0) send_batch();
  }

  void open_batch() {
    const Busy busy = enter();
    ++open_batches_;
  }

  void close_batch() {
    if (open_batches_ == 0) throw Failure{"no batch is open"};
    if (--open_batches_ > 0) return;
    // Work that has a stream is flushed as it takes its place there.
    if (!batch_ || batch_->has_stream()) return send_batch();
    use_in_order([](corun_queue* queue) { check(corun_queue_flush(queue, nullptr)); });
  }

 private:
  struct Leave {
    void operator()(bool* is_busy) const { *is_busy = false; }
  };
  using Busy = std::unique_ptr<bool, Leave>;

  Busy enter() {
    if (is_busy_) throw Failure{"this queue is in use by another thread, or by one of its calls"};
    is_busy_ = true;
    return Busy{&is_busy_};
  }

  void send_batch() {
    std::unique_ptr<Batch> batch;
    const Busy busy = enter();
    batch = std::move(batch_);
    if (!batch) return;
    bump_versions(batch->written());
    {
      const nb::gil_scoped_release unlocked;
      batch->give(handle_.get());
    }
    spare_ = batch->take_storage();
  }

  nb::object device_object_;
  const Device& device_;
  std::shared_ptr<corun_queue> handle_;
  std::unique_ptr<Batch> batch_;
  Launches::Storage spare_;
  int open_batches_ = 0;
  bool is_busy_ = false;
};

/// What `queue.batch()` returns.
struct BatchScope {
  nb::object queue;
};

struct Plan {
  nb::object queue;
  std::shared_ptr<corun_plan> handle;
  Streams streams;
  nb::list written;
};

Give giving(const Launches& launches) {
  return keeping(launches.owners(),
                 [&](corun_queue* queue) { launches.give(queue, 0, launches.size()); });
}

/// Whether `launch` itself has a parameter of that name.
bool is_own_name(PyObject* name) {
  const Py_ssize_t length = PyUnicode_GET_LENGTH(name);
  const auto is = [&](std::string_view own) {
    return length == std::ssize(own) &&
           PyUnicode_READ_CHAR(name, 0) == static_cast<Py_UCS4>(own[0]) &&
           PyUnicode_CompareWithASCIIString(name, own.data()) == 0;
  };
  return is("stream") || is("kernel") || is("shape");
}

/// `names` are those of the last values.
void launch(Queue& queue, Objects values, Objects names) {
  nb::handle stream = nb::none();
  std::array<nb::handle, 2> leading;  // These are the kernel and the shape.
  const std::size_t given = std::min(values.size() - names.size(), leading.size());
  std::copy_n(values.begin(), given, leading.begin());
  values = values.subspan(given);

  std::vector<PyObject*> other_values;
  std::vector<PyObject*> other_names;
  if (std::ranges::any_of(names, is_own_name)) {
    other_values.assign(values.begin(), values.end() - std::ssize(names));
    for (std::size_t i = 0; i < names.size(); ++i) {
      PyObject* const value = values.last(names.size())[i];
      const auto is = [&](const char* name) {
        return PyUnicode_CompareWithASCIIString(names[i], name) == 0;
      };
      if (is("stream")) {
        stream = value;
      } else if (given < 1 && is("kernel")) {
        leading[0] = value;
      } else if (given < 2 && is("shape")) {
        leading[1] = value;
      } else {
        other_values.push_back(value);
        other_names.push_back(names[i]);
      }
    }
    values = other_values;
    names = other_names;
  }
  if (!leading[0].is_valid() || !leading[1].is_valid()) {
    throw nb::type_error("launch takes a kernel, a shape and the arguments");
  }
  queue.add(stream, [&](Launches& launches) {
    launches.add(leading[0], leading[1], values, names);
    return Give{};
  });
}

// Python calls this directly, since nanobind would make a tuple and a dict for each launch.
PyObject* launch_method(PyObject* self, PyObject* const* values, Py_ssize_t count,
                        PyObject* keywords) noexcept {
  return called_directly([&] {
    if (!nb::inst_ready(self)) throw nb::type_error("this queue was never initialised");
    const Objects names = keywords == nullptr ? Objects{} : objects_in(keywords);
    launch(*nb::inst_ptr<Queue>(self), {values, count + names.size()}, names);
    return nb::none();
  });
}

void submit(Queue& queue, nb::handle all, nb::handle stream) {
  // A generator may use the queue itself, so it runs before the queue is entered.
  const nb::tuple list{all};
  queue.add(stream, [&](Launches& launches) {
    launches.add_all(list);
    return Give{};
  });
}

corun_range use_range(Launches& launches, nb::handle array, const Memory& memory, corun_kind kind) {
  corun_argument use{.kind = kind};
  launches.use(array, memory, kind, use);
  return use.range;
}

void copy(Queue& queue, nb::handle destination, nb::handle source, nb::handle stream) {
  Axes to_axes;
  Axes from_axes;
  const Memory to = memory_of(destination, &to_axes);
  const Memory from = memory_of(source, &from_axes);
  if (!(to.is_contiguous && from.is_contiguous) && !(to.is_dense() && to_axes == from_axes)) {
    throw Failure{
        "an array of a copy is not contiguous in C's order, nor do both have one layout without "
        "gaps"};
  }
  const std::string to_type = element_type_of(to);
  const std::string from_type = element_type_of(from);
  if (!to_type.empty() && !from_type.empty() && to_type != from_type) {
    throw Failure{"cannot copy " + from_type + " to " + to_type + "; convert it first"};
  }
  queue.add(stream, [&](Launches& launches) -> Give {
    const corun_range target = use_range(launches, destination, to, CORUN_OUT);
    const corun_range origin = use_range(launches, source, from, CORUN_IN);
    return [=](corun_queue* handle) { check(corun_queue_copy(handle, target, origin)); };
  });
}

void fill(Queue& queue, nb::handle destination, nb::handle value, nb::handle stream) {
  const Memory to = memory_of(destination);
  if (!to.is_dense()) throw Failure{"cannot fill an array that is not contiguous in any order"};
  const std::string type = element_type_of(to);
  if (type.empty()) throw Failure{"cannot fill an array that has no dtype"};
  const nb::object element = nb::module_::import_("numpy").attr("array")(value, type);
  if (nb::cast<int>(element.attr("ndim")) != 0) throw Failure{"a fill takes one value"};
  const corun_range pattern = memory_of(element).range();
  queue.add(stream, [&](Launches& launches) -> Give {
    launches.keep(element);
    const corun_range target = use_range(launches, destination, to, CORUN_OUT);
    return [=](corun_queue* handle) {
      check(
          corun_queue_fill(handle, target, reinterpret_cast<void*>(pattern.start), pattern.bytes));
    };
  });
}

corun_status call_python(void* stream, void* function) {
  const nb::gil_scoped_acquire lock;
  try {
    nb::handle{static_cast<PyObject*>(function)}(reinterpret_cast<std::uintptr_t>(stream));
    return CORUN_OK;
  } catch (const nb::python_error& error) {
    // corun keeps the exception for a ticket, and may drop it on a thread without the lock.
    throw std::runtime_error{std::string{"a function that the queue called raised:\n"} +
                             error.what()};
  }
}

void call(Queue& queue, const nb::callable& function, const nb::args& declared, nb::handle stream) {
  queue.add(stream, [&](Launches& launches) -> Give {
    launches.keep(function);
    std::vector<corun_argument> uses;
    for (const nb::handle given : declared) {
      const Argument* const argument = Light<Argument>::in(given);
      if (argument == nullptr || !argument->array.is_valid()) {
        throw nb::type_error("a call takes arrays in corun.in_(), out(), inout() or accumulate()");
      }
      launches.use(argument->array, memory_of(argument->array), argument->kind,
                   uses.emplace_back());
    }
    return [uses, data = function.ptr()](corun_queue* handle) {
      check(corun_queue_call(handle, call_python, data, uses.data(), uses.size()));
    };
  });
}

std::string map(Queue& queue, const Kernel& kernel, const nb::args& given, std::size_t width,
                std::size_t halo) {
  Launches launches{queue.device()};
  launches.add(kernel, {}, objects_in(given));
  const auto elements = launches.host_elements();
  if (!elements)
    throw Failure{"cannot map " + kernel.name + ": none of its arguments is a host array"};
  const Streams::Choice stream = launches.streams().resolve(nb::none(), queue.device());
  bump_versions(launches.written());
  const char* report = nullptr;
  queue.use_in_order([&](corun_queue* handle) {
    // A map waits for its end, so it only has to start after the arrays' stream.
    give_on(handle, stream.handle, [](corun_queue*) {});
    std::vector<corun_argument> arguments;
    launches.unpack(0, arguments);
    check(corun_queue_map(handle, kernel.handle.get(), *elements / std::max<std::size_t>(width, 1),
                          width, halo, arguments.data(), arguments.size(), &report));
  });
  return report;
}

Plan record(nb::handle self, nb::handle all) {
  auto& queue = nb::cast<Queue&>(self);
  Launches launches{queue.device()};
  launches.add_all(all);
  Plan plan{nb::borrow(self), nullptr, launches.streams(), launches.written()};
  const Give give = giving(launches);
  queue.use([&](corun_queue* handle) {
    plan.handle = own(corun_plan_release, [&](corun_plan** made) {
      return with_callback(give, [&](corun_submit callback, void* data) {
        return corun_queue_record(handle, callback, data, made);
      });
    });
  });
  return plan;
}

void update(Plan& plan, nb::handle all) {
  auto& queue = nb::cast<Queue&>(plan.queue);
  Launches launches{queue.device()};
  launches.add_all(all);
  const Give give = giving(launches);
  queue.use([&](corun_queue*) {
    check(with_callback(give, [&](corun_submit callback, void* data) {
      return corun_plan_update(plan.handle.get(), callback, data);
    }));
  });
  plan.streams = launches.streams();
  plan.written = launches.written();
}

std::string report_of(const Plan& plan) {
  const char* report = nullptr;
  nb::cast<Queue&>(plan.queue).use([&](corun_queue*) {
    check(corun_plan_report(plan.handle.get(), &report));
  });
  return report;
}

void run(Queue& queue, const Plan& plan, nb::handle chosen) {
  const Streams::Choice stream = plan.streams.resolve(chosen, queue.device());
  bump_versions(plan.written);
  queue.use_in_order([&](corun_queue* handle) {
    give_on(handle, stream.handle,
            [&](corun_queue* inside) { check(corun_queue_run(inside, plan.handle.get())); });
  });
}

void after(Queue& queue, const Ticket& ticket) {
  queue.use_in_order(
      [&](corun_queue* handle) { check(corun_queue_after(handle, ticket.handle.get())); });
}

Ticket flush(Queue& queue) {
  Ticket ticket;
  queue.use_in_order([&](corun_queue* handle) {
    ticket.handle = own(corun_ticket_release,
                        [&](corun_ticket** made) { return corun_queue_flush(handle, made); });
  });
  return ticket;
}

void finish(Queue& queue) {
  try {
    queue.use_in_order([](corun_queue*) {});
  } catch (...) {
    // The caller may free its memory once this has thrown.
    queue.use([](corun_queue* handle) { check(corun_queue_finish(handle)); });
    throw;
  }
  queue.use([](corun_queue* handle) { check(corun_queue_finish(handle)); });
}

corun_stats stats_of(Queue& queue) {
  corun_stats stats{};
  queue.use([&](corun_queue* handle) { check(corun_queue_get_stats(handle, &stats)); });
  return stats;
}

bool is_ready(const Ticket& ticket) {
  int ready = 0;
  check(corun_ticket_ready(ticket.handle.get(), &ready));
  return ready != 0;
}

}  // namespace

void add_queues(nb::module_& module) {
  using nb::arg;
  nb::class_<corun_stats>(module, "Stats", nb::is_final())
      .def_ro("launches", &corun_stats::launches)
      .def_ro("batched_launches", &corun_stats::batched_launches)
      .def_ro("device_launches", &corun_stats::device_launches);

  nb::class_<Ticket>(module, "Ticket", nb::is_final(), "All of a queue's work up to a flush.")
      .def("ready", is_ready)
      .def(
          "wait", [](const Ticket& ticket) { check(corun_ticket_wait(ticket.handle.get())); },
          nb::call_guard<nb::gil_scoped_release>());

  nb::class_<Plan>(module, "Plan", nb::is_final(), "Launches that are planned once.")
      .def("update", update, arg("launches"), "Takes new launches, and keeps what tuning learnt.")
      .def("report", report_of, "What was chosen and why, and why any kernel is not batched.");

  nb::class_<BatchScope>(module, "_BatchScope", nb::is_final())
      .def("__enter__", [](const BatchScope& scope) { nb::cast<Queue&>(scope.queue).open_batch(); })
      .def("__exit__", [](const BatchScope& scope, const nb::args&) {
        nb::cast<Queue&>(scope.queue).close_batch();
      });

  static PyMethodDef methods[] = {
      {"launch", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(launch_method)),
       METH_FASTCALL | METH_KEYWORDS,
       "launch($self, kernel, shape, *arguments, stream=None, **named)\n--\n\n"
       "One launch. With CuPy or PyTorch arrays it starts at once, unless a batch is open."},
      {}};
  const PyType_Slot slots[] = {{Py_tp_methods, methods}, {}};
  const auto stream = arg("stream") = nb::none();
  nb::class_<Queue>(module, "Queue", nb::is_final(), nb::type_slots(slots),
                    "Takes work in order, and runs it together.")
      .def(nb::init<const Device&, const std::string&, std::size_t>(), arg("device"),
           arg("strategy") = "automatic", arg("window") = 0)
      .def("__enter__", [](nb::object self) { return self; })
      .def("__exit__", [](Queue& queue, const nb::args&) { finish(queue); })
      .def(
          "batch", [](nb::object self) { return BatchScope{std::move(self)}; },
          "A context manager, inside which work is held. It all starts together at the end.")
      .def("call", call, arg("function"), arg("uses"), stream,
           "Calls a function with a stream's handle, on which it enqueues a library's work.")
      .def("submit", submit, arg("launches"), nb::kw_only(), stream,
           "Many launches, each a tuple of a kernel, a shape and the arguments.")
      .def("copy", copy, arg("destination"), arg("source"), nb::kw_only(), stream)
      .def("fill", fill, arg("destination"), arg("value"), nb::kw_only(), stream)
      .def("map", map, arg("kernel"), arg("arguments"), arg("width") = 0, arg("halo") = 0,
           "Runs a kernel over host arrays in chunks, waits for it, and returns a report.")
      .def("record", record, arg("launches"), "Plans launches, without running them.")
      .def("run", run, arg("plan"), nb::kw_only(), stream)
      .def("after", after, arg("ticket"), "Later work waits for another queue's ticket.")
      .def("flush", flush, "Submits the held work, without waiting for it.")
      .def("finish", finish, "Waits for everything, and raises the first failure not yet seen.")
      .def("stats", stats_of);
}

}  // namespace corun::python
