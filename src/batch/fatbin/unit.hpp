#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "batch/fatbin/container.hpp"
#include "batch/ptx/module.hpp"

namespace corun::fatbin {

/// A container, and what has been unpacked from it so far.
class Unit {
 public:
  Unit(Container container, bool relocatable)
      : container_(std::move(container)), relocatable_(relocatable) {}

  [[nodiscard]] Bytes bytes() const { return container_.bytes; }
  /// Compiled with -rdc, so that what runs is in the unit that the device linker made.
  [[nodiscard]] bool relocatable() const { return relocatable_; }
  [[nodiscard]] bool made_by_linker() const;

  /// Of any architecture, if that is 0.
  [[nodiscard]] std::vector<const Image*> images(Image::Kind kind, int architecture = 0) const;

  [[nodiscard]] std::vector<std::string> kernel_names() const;
  std::shared_ptr<const ptx::Module> module(const Image& ptx);

  /// False only if there is machine code for the architecture and it shows no writable variable.
  bool may_have_variables(int architecture);

 private:
  Container container_;
  bool relocatable_;
  std::map<const Image*, std::shared_ptr<const ptx::Module>> modules_;
  std::map<int, bool> variables_;
};

}  // namespace corun::fatbin
