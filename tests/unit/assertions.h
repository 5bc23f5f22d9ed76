#pragma once

#include <absl/status/status.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())
#define ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())
// An error whose message holds `text`.
#define EXPECT_ERROR(status, text) \
  EXPECT_THAT(std::string((status).message()), ::testing::HasSubstr(text))

namespace piste::test {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

using Lines = std::vector<std::string>;

}  // namespace piste::test
