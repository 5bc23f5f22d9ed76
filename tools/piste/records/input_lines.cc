#include "records/input_lines.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "codec/limits.h"
#include "codec/utf8.h"
#include "errors.h"

namespace piste::command {
namespace {

constexpr int kLookForStopEveryMs = 50;
constexpr size_t kReadBytes = size_t{64} << 10;

}  // namespace

absl::StatusOr<std::optional<std::string_view>> InputLines::Next() {
  while (!ended_ || taken_ < buffer_.size()) {
    ++number_;
    absl::StatusOr<std::string_view> line = TakeLine();
    if (!line.ok()) return line.status();
    if (number_ < first_) continue;
    // On any line, since files may have been joined.
    *line = codec::WithoutByteOrderMark(*line);
    if (line->find('\0') != std::string_view::npos)
      return absl::InvalidArgumentError("it is not UTF-8 text. Save the file in that encoding");
    if (line->find_first_not_of(" \t") != std::string_view::npos) return *line;
  }
  return std::nullopt;
}

absl::StatusOr<std::string_view> InputLines::TakeLine() {
  size_t end = buffer_.find('\n', taken_);
  while (stop_ || (end == std::string::npos && !ended_)) {
    if (stop_) return absl::CancelledError("interrupted");
    buffer_.erase(0, std::exchange(taken_, 0));
    if (number_ < first_) buffer_.clear();
    const size_t searched = buffer_.size();
    if (searched > codec::kMaxValueBytes) {
      return absl::InvalidArgumentError(
          fmt::format("it is longer than the limit of {} bytes", codec::kMaxValueBytes));
    }
    PISTE_RETURN_IF_ERROR(Fill());
    end = buffer_.find('\n', searched);
  }
  end = std::min(end, buffer_.size());
  const size_t start = std::exchange(taken_, end + 1);
  return std::string_view(buffer_).substr(start, end - start);
}

absl::Status InputLines::Fill() {
  pollfd input{descriptor_, POLLIN, 0};
  if (poll(&input, 1, kLookForStopEveryMs) <= 0) return absl::OkStatus();
  std::array<char, kReadBytes> bytes;
  const ssize_t size = read(descriptor_, bytes.data(), bytes.size());
  if (size < 0) return absl::ErrnoToStatus(errno, "it cannot be read");
  // CRLF and CR become LF. A read may end between the two.
  for (std::string_view rest(bytes.data(), size); !rest.empty();) {
    if (after_return_ && rest.front() == '\n') rest.remove_prefix(1);
    const size_t length = std::min(rest.find('\r'), rest.size());
    buffer_.append(rest.substr(0, length));
    after_return_ = length < rest.size();
    if (after_return_) buffer_.push_back('\n');
    rest.remove_prefix(length + (after_return_ ? 1 : 0));
  }
  bytes_read_ += size;
  ended_ = size == 0;
  return absl::OkStatus();
}

}  // namespace piste::command
