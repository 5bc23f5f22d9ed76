#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <cstdint>
#include <set>

#include <piste/delivery.h>

namespace piste::command {

absl::Status NothingSent(const absl::Status& cause);

// What has become of each line that was handed to a sender. It must outlive the sender.
class Receipts {
 public:
  OnDelivery For(int64_t line);
  bool any_failed() const { return any_failed_; }

  // These two are for when the sender is closed.
  int64_t delivered() const { return delivered_; }
  // `read` is the error, if any, that ended the input at `last_line`. An error tells which lines
  // are in the topic.
  absl::Status Conclude(const absl::Status& read, int64_t last_line) const;

 private:
  std::atomic<bool> any_failed_ = false;
  int64_t delivered_ = 0;
  absl::Status first_failure_;
  std::set<int64_t> unsent_;
  std::set<int64_t> in_doubt_;
};

}  // namespace piste::command
