#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <exception>
#include <functional>

#include "launches.hpp"

namespace corun::python {
namespace {

/// Gives work to a queue. It runs without the interpreter's lock.
using Give = std::function<void(corun_queue*)>;

/// Calls a C function that takes a `corun_submit`, and throws what `give` threw.
template <class Call>
corun_status with_callback(const Give& give, const Call& call) {
  struct Context {
    const Give& give;
    std::exception_ptr thrown;
  } context{give};
  const corun_submit callback = [](corun_queue* queue, void* data) {
    Context& own = *static_cast<Context*>(data);
    try {
      own.give(queue);
      return CORUN_OK;
    } catch (...) {
      own.thrown = std::current_exception();
      return CORUN_ERROR_OTHER;
    }
  };
  const corun_status status = call(callback, &context);
  if (context.thrown) std::rethrow_exception(context.thrown);
  return status;
}

/// Makes `give` keep an object alive until its work is done, also if it fails half-way.
Give keeping(const nb::object& owner, const Give& give) {
  return [held = owner.ptr(), give](corun_queue* queue) {
    const auto keep = [&] {
      const auto release = [](void* object) {
        const nb::gil_scoped_acquire lock;
        Py_DECREF(static_cast<PyObject*>(object));
      };
      {
        const nb::gil_scoped_acquire lock;
        Py_INCREF(held);
      }
      return corun_queue_keep(queue, release, held);
    };
    try {
      give(queue);
    } catch (...) {
      keep();
      throw;
    }
    check(keep());
  };
}

struct Ticket {
  std::shared_ptr<corun_ticket> handle;
};

class Queue {
 public:
  Queue(const Device& device, const std::string& strategy, std::size_t window) : device_{device} {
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
    if (is_busy_) throw Failure{"this queue is in use by another thread"};
    is_busy_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> free_again{&is_busy_, [](bool* b) { *b = false; }};
    const nb::gil_scoped_release unlocked;
    give(handle_.get());
  }

  /// The work takes its place in the arrays' stream, if they have one.
  void use_on(const Streams& streams, nb::handle chosen, const Give& give) {
    const auto stream = streams.resolve(chosen, device_);
    if (!stream) return use(give);
    use([&](corun_queue* queue) {
      check(with_callback(give, [&](corun_submit callback, void* data) {
        return corun_queue_on(queue, reinterpret_cast<void*>(*stream), callback, data, nullptr);
      }));
    });
  }

 private:
  Device device_;
  std::shared_ptr<corun_queue> handle_;
  bool is_busy_ = false;
};

struct Plan {
  nb::object queue;
  std::shared_ptr<corun_plan> handle;
  Streams streams;
};

Give giving(const Launches& launches) {
  return keeping(launches.owners(), [&](corun_queue* queue) { launches.give(queue); });
}

void launch(Queue& queue, const Kernel& kernel, nb::handle shape, const nb::args& arguments,
            nb::handle stream) {
  Launches launches{queue.device()};
  launches.add(kernel, shape_in(shape), arguments);
  queue.use_on(launches.streams(), stream, giving(launches));
}

void submit(Queue& queue, nb::handle all, nb::handle stream) {
  Launches launches{queue.device()};
  launches.add_all(all);
  queue.use_on(launches.streams(), stream, giving(launches));
}

void copy(Queue& queue, nb::handle destination, nb::handle source, nb::handle stream) {
  const Memory to = memory_of(destination);
  const Memory from = memory_of(source);
  require_writable(to);
  const std::string to_type = element_type_of(destination);
  const std::string from_type = element_type_of(source);
  if (!to_type.empty() && !from_type.empty() && to_type != from_type) {
    throw Failure{"cannot copy " + from_type + " to " + to_type + "; convert it first"};
  }
  Streams streams;
  streams.add(to, queue.device());
  streams.add(from, queue.device());
  const nb::tuple owners = nb::make_tuple(to.owner, from.owner);
  queue.use_on(streams, stream, keeping(owners, [&](corun_queue* handle) {
                 check(corun_queue_copy(handle, to.range, from.range));
               }));
}

void fill(Queue& queue, nb::handle destination, nb::handle value, nb::handle stream) {
  const Memory to = memory_of(destination);
  require_writable(to);
  const std::string type = element_type_of(destination);
  if (type.empty()) throw Failure{"cannot fill an array that has no dtype"};
  const nb::object element = nb::module_::import_("numpy").attr("array")(value, type);
  if (nb::cast<int>(element.attr("ndim")) != 0) throw Failure{"a fill takes one value"};
  const Memory pattern = memory_of(element);
  Streams streams;
  streams.add(to, queue.device());
  queue.use_on(
      streams, stream, keeping(to.owner, [&](corun_queue* handle) {
        check(corun_queue_fill(handle, to.range, reinterpret_cast<void*>(pattern.range.start),
                               pattern.range.bytes));
      }));
}

std::string map(Queue& queue, const Kernel& kernel, const nb::args& given, std::size_t width,
                std::size_t halo) {
  Launches launches{queue.device()};
  launches.add(kernel, {}, given);
  const auto elements = launches.host_elements();
  if (!elements)
    throw Failure{"cannot map " + kernel.name + ": none of its arguments is a host array"};
  // A map waits for its end, so it only has to start after the arrays' stream.
  queue.use_on(launches.streams(), nb::none(), [](corun_queue*) {});
  const char* report = nullptr;
  queue.use([&](corun_queue* handle) {
    const auto arguments = launches.arguments();
    check(corun_queue_map(handle, kernel.handle.get(), *elements / std::max<std::size_t>(width, 1),
                          width, halo, arguments.data(), arguments.size(), &report));
  });
  return report;
}

Plan record(nb::handle self, nb::handle all) {
  auto& queue = nb::cast<Queue&>(self);
  Launches launches{queue.device()};
  launches.add_all(all);
  Plan plan{nb::borrow(self), nullptr, launches.streams()};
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
}

std::string report_of(const Plan& plan) {
  const char* report = nullptr;
  nb::cast<Queue&>(plan.queue).use([&](corun_queue*) {
    check(corun_plan_report(plan.handle.get(), &report));
  });
  return report;
}

void run(Queue& queue, const Plan& plan, nb::handle stream) {
  queue.use_on(plan.streams, stream,
               [&](corun_queue* handle) { check(corun_queue_run(handle, plan.handle.get())); });
}

void after(Queue& queue, const Ticket& ticket) {
  queue.use([&](corun_queue* handle) { check(corun_queue_after(handle, ticket.handle.get())); });
}

Ticket flush(Queue& queue) {
  Ticket ticket;
  queue.use([&](corun_queue* handle) {
    ticket.handle = own(corun_ticket_release,
                        [&](corun_ticket** made) { return corun_queue_flush(handle, made); });
  });
  return ticket;
}

void finish(Queue& queue) {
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

  const auto stream = arg("stream") = nb::none();
  nb::class_<Queue>(module, "Queue", nb::is_final(), "Takes work in order, and runs it together.")
      .def(nb::init<const Device&, const std::string&, std::size_t>(), arg("device"),
           arg("strategy") = "automatic", arg("window") = 0)
      .def("__enter__", [](nb::object self) { return self; })
      .def("__exit__", [](Queue& queue, const nb::args&) { finish(queue); })
      .def("launch", launch, arg("kernel"), arg("shape"), arg("arguments"), stream,
           "One launch. With CuPy or PyTorch arrays it starts at once; submit runs many together.")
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
