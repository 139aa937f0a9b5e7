#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <initializer_list>

#include <corun/error.hpp>

namespace corun::testing {

/// `action` must throw an Error with that code, whose message holds each of `words`.
template <class Action>
void expect_error(Error::Code code, std::initializer_list<const char*> words, Action action) {
  try {
    action();
    ADD_FAILURE() << "no error; expected one that says: " << *words.begin();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    for (const char* word : words) EXPECT_THAT(error.what(), ::testing::HasSubstr(word));
  }
}

template <class Action>
void expect_invalid(std::initializer_list<const char*> words, Action action) {
  expect_error(Error::Code::invalid, words, action);
}

}  // namespace corun::testing
