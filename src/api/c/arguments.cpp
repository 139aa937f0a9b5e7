#include "api/c/arguments.hpp"

#include <algorithm>
#include <bit>

#include "api/c/handles.hpp"

namespace corun::c {
namespace {

using Kind = detail::Argument::Kind;

detail::Use use_of(const corun_argument& argument) {
  if (!is_access(argument))
    reject("it must be CORUN_IN, CORUN_OUT, CORUN_INOUT or CORUN_ACCUMULATE");
  const detail::Span span = span_of(argument.range);
  return {span.place,     argument.first,   span.bytes, std::max<std::size_t>(argument.rows, 1),
          argument.pitch, mode_of(argument)};
}

detail::Argument value_of(Kind kind, const corun_argument& argument) {
  if (argument.value == nullptr || argument.bytes == 0) reject("its value is null or has no bytes");
  return {kind, argument.bytes, argument.value};
}

detail::Argument chunk_number(Kind kind, std::size_t bytes) {
  if (!std::has_single_bit(bytes) || bytes > 8) reject("an integer has 1, 2, 4 or 8 bytes");
  return {.kind = kind, .size = bytes, .scale = (std::size_t{1} << (8 * bytes - 1)) - 1};
}

template <class Visit>
void for_each(const corun_argument* all, std::size_t count, const Visit& visit) {
  if (count > 0) given(all, "the array of arguments");
  for (std::size_t i = 0; i < count; ++i) {
    try {
      visit(all[i]);
    } catch (const Error& error) {
      reject("argument ", i + 1, ": ", error.what());
    }
  }
}

}  // namespace

detail::Geometry geometry_of(const corun_shape& shape) {
  using Counts = detail::Geometry::Counts;
  if (shape.rank < 1 || shape.rank > 3) reject("a shape's rank is 1, 2 or 3, not ", shape.rank);
  if (number_of(shape.counts) != CORUN_BLOCKS && number_of(shape.counts) != CORUN_ITEMS) {
    reject("a shape counts CORUN_BLOCKS or CORUN_ITEMS");
  }
  const auto dim = [&](const std::size_t* sizes, std::size_t beyond) {
    Dim result{sizes[0], shape.rank > 1 ? sizes[1] : beyond, shape.rank > 2 ? sizes[2] : beyond};
    result.rank = shape.rank;
    return result;
  };
  detail::Geometry geometry{shape.counts == CORUN_BLOCKS ? Counts::blocks : Counts::items,
                            dim(shape.size, 1), dim(shape.block, 1), dim(shape.offset, 0),
                            shape.shared_bytes};
  if (shape.counts == CORUN_ITEMS &&
      std::count(shape.block, shape.block + shape.rank, 0) == shape.rank) {
    geometry.counts = Counts::items_in_any_block;
    geometry.block = 1;
  }
  return geometry;
}

detail::Span span_of(const corun_range& range) {
  const std::size_t bytes = detail::to_bytes<std::byte>(range.bytes, "a range");
  if (range.buffer == nullptr) return {{nullptr, range.start}, bytes};
  return {range.buffer->buffer.slice(range.start, 0).place(), bytes};
}

void Arguments::add(const corun_argument& argument) {
  if (argument.is_reached != 0) {
    if (arguments_.empty() || arguments_.back().kind != Kind::bytes || arguments_.back().bare) {
      reject("memory that is reached must follow a CORUN_VALUE");
    }
    const detail::Use& use = uses_.emplace_back(use_of(argument));
    if (arguments_.back().use_count++ == 0) arguments_.back().uses = &use;
    return;
  }
  if (is_access(argument)) {
    const corun_range& range = argument.range;
    if (range.buffer == nullptr && range.start == 0 && range.bytes == 0) {
      return arguments_.push_back({Kind::null, sizeof(void*)});
    }
    const detail::Use& use = uses_.emplace_back(use_of(argument));
    return arguments_.push_back(
        {Kind::pointer, sizeof(void*), nullptr, &use, 1, std::max<std::size_t>(argument.bytes, 1)});
  }
  switch (number_of(argument.kind)) {
    case CORUN_VALUE:
      return arguments_.push_back(value_of(Kind::bytes, argument));
    case CORUN_BARE:
      return add_bare(argument);
    case CORUN_INTEGER:
      return arguments_.push_back(value_of(Kind::integer, argument));
    case CORUN_FLOAT:
      return arguments_.push_back(value_of(Kind::floating, argument));
    case CORUN_LOCAL:
      return arguments_.push_back(
          {Kind::local, detail::to_bytes<std::byte>(argument.bytes, "local memory")});
    case CORUN_CHUNK_LENGTH:
      return arguments_.push_back(chunk_number(Kind::chunk_length, argument.bytes));
    case CORUN_CHUNK_OFFSET:
      return arguments_.push_back(chunk_number(Kind::chunk_offset, argument.bytes));
    default:
      reject("there is no kind ", number_of(argument.kind));
  }
}

void Arguments::add_bare(const corun_argument& argument) {
  if (argument.value != nullptr) {
    arguments_.push_back(value_of(Kind::bytes, argument));
  } else {
    const detail::Span span = span_of(argument.range);
    const detail::Use& use = uses_.emplace_back(detail::Use{span.place, 0, span.bytes});
    arguments_.push_back({Kind::pointer, sizeof(void*), nullptr, &use, 1});
  }
  arguments_.back().bare = true;
}

detail::List<detail::Argument> Arguments::of_launch(const corun_argument* given,
                                                    std::size_t count) {
  arguments_.clear();
  uses_.clear();
  uses_.reserve(count);  // The arguments point into it.
  for_each(given, count, [&](const corun_argument& argument) { add(argument); });
  return {arguments_.data(), arguments_.size()};
}

detail::List<detail::Use> Arguments::of_call(const corun_argument* given, std::size_t count) {
  uses_.clear();
  for_each(given, count, [&](const corun_argument& use) { uses_.push_back(use_of(use)); });
  return {uses_.data(), uses_.size()};
}

}  // namespace corun::c
