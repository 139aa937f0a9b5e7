#pragma once

#include <corun/error.hpp>

#include "support/text.hpp"

namespace corun {

// Out of line and cold, so that a check costs its hot caller one branch.
template <class... Parts>
[[noreturn, gnu::noinline, gnu::cold]] void fail(Error::Code code, const Parts&... parts) {
  throw Error{code, text(parts...)};
}

/// The caller asked for something that cannot be done.
template <class... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  fail(Error::Code::invalid, parts...);
}

}  // namespace corun
