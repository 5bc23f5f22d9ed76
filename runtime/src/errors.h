// Passing on and wording errors.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <exception>
#include <string>
#include <string_view>

#define PISTE_RETURN_IF_ERROR(expression) \
  if (absl::Status piste_status = (expression); !piste_status.ok()) return piste_status

namespace piste {

inline std::string Cause(const absl::Status& status) {
  return status.message().empty() ? absl::StatusCodeToString(status.code())
                                  : std::string(status.message());
}

// The same error, with the place where it happened in front.
inline absl::Status Within(std::string_view place, const absl::Status& status) {
  return status.ok() ? status
                     : absl::Status(status.code(), fmt::format("{}: {}", place, Cause(status)));
}

// Calls user code, and turns an exception into an error.
template <class Call>
absl::Status Guarded(const Call& call) {
  try {
    return call();
  } catch (const std::exception& exception) {
    return absl::UnknownError(fmt::format("exception: {}", exception.what()));
  } catch (...) {
    return absl::UnknownError("an exception that is not a std::exception");
  }
}

}  // namespace piste
