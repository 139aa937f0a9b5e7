#pragma once

#include <cstdio>
#include <exception>

#include <corun/error.hpp>

/// 0 if `check` returns true; 77, which CTest shows as skipped, if there is no device; else 1.
inline int exit_status(bool (*check)()) {
  try {
    return check() ? 0 : 1;
  } catch (const std::exception& error) {
    std::puts(error.what());
    const auto* ours = dynamic_cast<const corun::Error*>(&error);
    return ours && ours->code() == corun::Error::Code::no_device ? 77 : 1;
  }
}
