// A test cannot go on when a wait or a step of its set-up fails, so these throw.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

namespace piste::real {

using Clock = std::chrono::steady_clock;

inline constexpr std::chrono::seconds kLongestWait(40);

inline void Await(const std::string& what, absl::FunctionRef<bool()> condition) {
  for (const auto deadline = Clock::now() + kLongestWait; !condition();) {
    if (Clock::now() > deadline) throw std::runtime_error("waited in vain for " + what);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <class T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace piste::real
