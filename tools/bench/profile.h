#pragma once

#include <absl/strings/str_cat.h>

#include <random>
#include <string>

namespace piste::bench {

// What makes a Customer large.
inline void FillProfile(std::string& profile, size_t bytes, std::mt19937_64& random) {
  while (profile.size() < bytes) absl::StrAppend(&profile, absl::Hex(random(), absl::kZeroPad16));
}

}  // namespace piste::bench
