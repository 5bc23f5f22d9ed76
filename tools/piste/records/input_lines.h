#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace piste::command {

// The lines of a file or a pipe, each as soon as it is whole. Blank ones are counted and left out.
class InputLines {
 public:
  // Lines before `first` are left out, whatever they hold.
  // Once `stop` is set, Next is Cancelled, even while it waits for input.
  InputLines(int descriptor, int64_t first, const std::atomic<bool>& stop)
      : descriptor_(descriptor), first_(first), stop_(stop) {}

  // It holds until the next call. There is none at the end.
  absl::StatusOr<std::optional<std::string_view>> Next();

  // Of the line that Next gave or failed at, from 1.
  int64_t number() const { return number_; }
  int64_t bytes_read() const { return bytes_read_; }

 private:
  absl::StatusOr<std::string_view> TakeLine();
  absl::Status Fill();

  const int descriptor_;
  const int64_t first_;
  const std::atomic<bool>& stop_;
  std::string buffer_;
  size_t taken_ = 0;
  bool after_return_ = false;
  bool ended_ = false;
  int64_t number_ = 0;
  int64_t bytes_read_ = 0;
};

}  // namespace piste::command
