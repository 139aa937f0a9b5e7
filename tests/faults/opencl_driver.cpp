// Stands between corun and OpenCL.

#include <CL/cl.h>

#include <mutex>
#include <set>

#include "faults/interpose.hpp"
#include "imports.hpp"

namespace corun::faults {
namespace {

const SharedLibrary& opencl_loader() {
  static const SharedLibrary loader{
      "OpenCL", {"libOpenCL.so.1"}, Error::Code::no_device, SharedLibrary::Symbols::own};
  return loader;
}

void set_status(Call& call, cl_int status) {
  if (!call.returns_handle) {
    call.result = status;
  } else if (auto* const reported = call.pointer<cl_int>(call.arguments.size() - 1)) {
    *reported = status;
  }
}

/// Each run opens the device anew. One context, with each program built once, keeps that quick.
class Shelf {
 public:
  bool answers(Call& call) {
    const std::scoped_lock lock{mutex_};
    if (call.name == "clBuildProgram") return !built_.insert(call.arguments[0]).second;
    const auto found = kept_.find(key_of(call));
    if (found == kept_.end()) return false;
    call.result = found->second;
    retain(call);
    set_status(call, CL_SUCCESS);
    return true;
  }

  void keep(const Call& call) {
    const std::scoped_lock lock{mutex_};
    const std::string key = key_of(call);
    if (!key.empty() && kept_.emplace(key, call.result).second) retain(call);
  }

  static std::string key_of(const Call& call) {
    if (call.name == "clCreateProgramWithSource") return *call.pointer<const char*>(2);
    return call.name == "clCreateContext" ? "context" : "";
  }

 private:
  static void retain(const Call& call) {
    const char* name = call.name == "clCreateContext" ? "clRetainContext" : "clRetainProgram";
    opencl_loader().find<cl_int(Word)>(name)(call.result);
  }

  std::mutex mutex_;
  std::map<std::string, Word> kept_;
  std::set<Word> built_;
};

Shelf shelf;

void count_opencl_objects(const Call& call) {
  if (call.name.starts_with("clCreate") || call.name == "clEnqueueMapBuffer") {
    if (call.result == 0) return;
    count_object(call.result, call.name, 1);
    shelf.keep(call);
  } else if (call.name == "clEnqueueUnmapMemObject") {
    count_object(call.arguments[2], call.name, -1);
  } else if (call.is_any({"clRetain", "clRelease"})) {
    count_object(call.arguments[0], call.name, call.is_any({"clRetain"}) ? 1 : -1);
  } else if (call.name.starts_with("clEnqueue") && call.result == 0 && call.arguments.back() != 0) {
    count_object(*call.pointer<Word>(call.arguments.size() - 1), call.name, 1);
  }
}

void wear_opencl_disguise(const Call& call) {
  if (call.name != "clGetDeviceInfo" || call.arguments[3] == 0) return;
  if (call.arguments[1] == CL_DEVICE_HOST_UNIFIED_MEMORY) {
    *call.pointer<cl_bool>(3) = disguise().shares_host_memory ? CL_TRUE : CL_FALSE;
  }
  // With no measurement, this is the number of lanes.
  if (call.arguments[1] == CL_DEVICE_MAX_COMPUTE_UNITS) *call.pointer<cl_uint>(3) = 3;
}

struct OpenCl {
  static const SharedLibrary& library(std::string_view /*function*/) { return opencl_loader(); }

  static bool before(Call& call) {
    if (!disguise().is_measured && Shelf::key_of(call).find("void chain(") != std::string::npos) {
      call.verdict.reaches_driver = false;
      set_status(call, CL_COMPILER_NOT_AVAILABLE);
      return false;
    }
    Role role = Role::ordinary;
    if (call.is_any({"clFinish", "clWaitForEvents"})) role = Role::wait;
    if (call.is_any({"clRelease", "Unmap"})) role = Role::release;
    if (call.name == "clSetUserEventStatus") role = Role::vital;
    call.verdict = consult(call.name, role);
    return call.verdict.reaches_driver && !(in_run() && shelf.answers(call));
  }

  static void after(Call& call) {
    if (call.verdict.reaches_driver) {
      wear_opencl_disguise(call);
      if (in_run()) count_opencl_objects(call);
    }
    switch (call.verdict.error) {
      case Verdict::Error::none:
        return;
      case Verdict::Error::injected:
        name_error("CL_DEVICE_NOT_AVAILABLE");
        return set_status(call, CL_DEVICE_NOT_AVAILABLE);
      case Verdict::Error::no_memory:
        name_error("CL_OUT_OF_HOST_MEMORY");
        return set_status(call, CL_OUT_OF_HOST_MEMORY);
      case Verdict::Error::later:
        return set_status(call, CL_OUT_OF_RESOURCES);
    }
  }
};

}  // namespace
}  // namespace corun::faults

CORUN_OPENCL_IMPORTS(corun::faults::OpenCl)
