// corun for any C++17 compiler. It needs no GPU headers.
#pragma once

#include <corun/access.hpp>
#include <corun/buffer.hpp>
#include <corun/device.hpp>
#include <corun/error.hpp>
#include <corun/map.hpp>
#include <corun/pinned.hpp>
#include <corun/plan.hpp>
#include <corun/queue.hpp>
#include <corun/shape.hpp>
#include <corun/ticket.hpp>
