#pragma once

#include <absl/status/status.h>
#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace piste::codec {

// The error of a walk over nested values. Its path is gathered on the way back up, so that a walk
// that succeeds pays nothing. Each call returns false, for the walk to return.
class FieldError {
 public:
  bool Set(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }
  bool InField(std::string_view name) { return Prepend(fmt::format(".{}", name)); }
  bool InItem(size_t index) { return Prepend(fmt::format("[{}]", index)); }
  bool InEntry(std::string_view key) { return Prepend(fmt::format("[\"{:.40}\"]", key)); }

  absl::Status status() const {
    if (path_.empty()) return absl::InvalidArgumentError(problem_);
    const std::string_view path = std::string_view(path_).substr(path_[0] == '.' ? 1 : 0);
    return absl::InvalidArgumentError(fmt::format("the field {:.200}: {}", path, problem_));
  }

 private:
  bool Prepend(const std::string& step) {
    path_.insert(0, step);
    return false;
  }

  std::string problem_;
  std::string path_;
};

}  // namespace piste::codec
