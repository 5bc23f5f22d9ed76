#include "records/receipts.h"

#include <string>

#include "errors.h"

namespace piste::command {
namespace {

// Such as "3, 7-9".
std::string Ranges(const std::set<int64_t>& lines) {
  std::string text;
  for (const int64_t line : lines) {
    if (!lines.contains(line - 1)) {
      text += fmt::format("{}{}", text.empty() ? "" : ", ", line);
    } else if (!lines.contains(line + 1)) {
      text += fmt::format("-{}", line);
    }
  }
  return text;
}

}  // namespace

absl::Status NothingSent(const absl::Status& cause) {
  return {cause.code(), Cause(cause) + ". Nothing was sent"};
}

OnDelivery Receipts::For(int64_t line) {
  return [this, line](const absl::StatusOr<Delivery>& delivery) {
    if (delivery.ok()) {
      ++delivered_;
      return;
    }
    first_failure_.Update(delivery.status());
    (absl::IsDeadlineExceeded(delivery.status()) ? in_doubt_ : unsent_).insert(line);
    any_failed_ = true;
  };
}

absl::Status Receipts::Conclude(const absl::Status& read, int64_t last_line) const {
  if (first_failure_.ok()) {
    if (read.ok()) return read;
    if (delivered_ == 0) return NothingSent(read);
    return {read.code(),
            fmt::format("{}. All before that line was sent, and nothing from it on. To go on, give "
                        "--from-line {}",
                        Cause(read), last_line)};
  }
  std::string message = Cause(first_failure_);
  if (!unsent_.empty()) message += ". Lines not sent: " + Ranges(unsent_);
  if (!in_doubt_.empty()) message += ". Lines perhaps sent: " + Ranges(in_doubt_);
  if (!read.ok()) message += fmt::format(". Nothing was sent from line {} on", last_line);
  return {first_failure_.code(), message + ". Any other lines were sent"};
}

}  // namespace piste::command
