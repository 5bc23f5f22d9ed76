// Passing on and wording errors.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <exception>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#define PISTE_RETURN_IF_ERROR(expression) \
  if (absl::Status piste_status = (expression); !piste_status.ok()) return piste_status

// Declares or sets `target` from a StatusOr. It is several statements.
#define PISTE_ASSIGN_OR_RETURN(target, ...) \
  PISTE_ASSIGN_THROUGH(PISTE_PASTE(piste_result_, __LINE__), target, __VA_ARGS__)
#define PISTE_ASSIGN_THROUGH(result, target, ...) \
  auto result = (__VA_ARGS__);                    \
  if (!(result).ok()) return (result).status();   \
  target = *std::move(result)  // NOLINT(bugprone-macro-parentheses): it may be a declaration.
#define PISTE_PASTE(a, b) PISTE_PASTE_EXPANDED(a, b)
#define PISTE_PASTE_EXPANDED(a, b) a##b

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

// Calls user code, and turns an exception into an error. The call gives a Status, or nothing.
template <class Call>
absl::Status Guarded(const Call& call) {
  try {
    if constexpr (std::is_void_v<decltype(call())>) {
      call();
      return absl::OkStatus();
    } else {
      return call();
    }
  } catch (const std::exception& exception) {
    return absl::UnknownError(fmt::format("exception: {}", exception.what()));
  } catch (...) {
    return absl::UnknownError("an exception that is not a std::exception");
  }
}

}  // namespace piste
