// The Objective-C runtime: classes, selectors and objc_msgSend.

#include <atomic>
#include <set>

#include "metal/stand_in/method.hpp"

namespace corun::stand_in {
namespace {

std::atomic<bool (*)(const std::string&)> censor = nullptr;

Handle* answer_nil() { return nullptr; }

Method find_method(const Class& type, Selector selector) {
  const auto found = type.methods.find(selector);
  if (found != type.methods.end()) return found->second;
  return type.parent != nullptr ? find_method(*type.parent, selector) : nullptr;
}

void define_classes() {
  static std::once_flag once;
  std::call_once(once, [] {
    define_objects();
    define_foundation();
    define_device();
    define_library();
    define_queue();
    define_encoders();
  });
}

}  // namespace

void set_censor(bool (*refuses)(const std::string& selector)) { censor = refuses; }

Class& class_named(const std::string& name) {
  static auto* const classes = new std::unordered_map<std::string, Class>;
  Class& type = (*classes)[name];
  type.name = name;
  return type;
}

Selector selector_named(const std::string& name) {
  static auto* const names = new std::set<std::string>;
  return &*names->insert(name).first;
}

Class& define_class(const char* name, const char* parent) {
  Class& type = class_named(name);
  if (parent != nullptr) type.parent = &class_named(parent);
  return type;
}

void add_method(Class& type, const char* selector, Method method) {
  type.methods[selector_named(selector)] = method;
}

void report_in(const Handle& receiver, Selector selector, const char* violation) {
  report(text('[', receiver.type->name, ' ', *selector, "]: ", violation));
}

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): Apple's entry points
extern "C" {

Handle* objc_lookUpClass(const char* name) {
  const Lock lock;
  define_classes();
  Class& type = class_named(name);
  type.handle.type = &class_named(text('+', name));
  return &type.handle;
}

void* objc_getProtocol(const char* /*name*/) { return nullptr; }

Selector sel_registerName(const char* name) {
  const Lock lock;
  return selector_named(name);
}

[[gnu::visibility("hidden")]] Method stand_in_find_method(Handle* receiver, Selector selector) {
  auto* const refuses = censor.load();
  if (receiver != nullptr && (refuses == nullptr || !refuses(*selector))) {
    // No lock is needed: the tables are whole before there is any object.
    if (const Method method = find_method(*receiver->type, selector)) return method;
    const Lock lock;
    report_in(*receiver, selector, "unknown selector");
  }
  return reinterpret_cast<Method>(answer_nil);
}
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

// Looks the method up and jumps to it with every argument where the caller put it, which C++
// cannot express. With "stret", the address of the result comes before the receiver.
asm(R"(
  .macro STAND_IN_SEND receiver, selector
    .irp r, rdi, rsi, rdx, rcx, r8, r9
      push %\r
    .endr
    sub $72, %rsp
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
      movsd %xmm\n, 8*\n(%rsp)
    .endr
    mov \receiver, %rdi
    mov \selector, %rsi
    call stand_in_find_method
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
      movsd 8*\n(%rsp), %xmm\n
    .endr
    add $72, %rsp
    .irp r, r9, r8, rcx, rdx, rsi, rdi
      pop %\r
    .endr
    jmp *%rax
  .endm

  .pushsection .text
  .globl objc_msgSend, objc_msgSend_fpret, objc_msgSend_stret
  objc_msgSend:
  objc_msgSend_fpret:
    STAND_IN_SEND %rdi, %rsi
  objc_msgSend_stret:
    STAND_IN_SEND %rsi, %rdx
  .popsection
)");

}  // namespace corun::stand_in
