// What a standalone Producer needs of Kafka: bytes in, deliveries out.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <optional>
#include <span>
#include <string_view>

#include <piste/context.h>
#include <piste/delivery.h>

#include "engine/ports/log.h"
#include "engine/ports/topic_rules.h"

namespace piste::engine {

// A null key or value has null data; an empty one does not.
struct Outgoing {
  std::string_view topic;
  std::string_view key;
  std::string_view value;
  std::span<const Header> headers;
  std::optional<int64_t> timestamp_ms;
  int32_t partition = Write::kByKey;
};

absl::Status CheckOutgoing(const Outgoing& record, const TopicRules& rules,
                           absl::FunctionRef<int64_t()> wall_clock);

// The failed deliveries that no caller has been told of. They are never forgotten, or one thread's
// Flush could hide a loss from another's.
class Losses {
 public:
  void Add(const absl::Status& cause, uint64_t records = 1) {
    first_.Update(cause);
    count_ += records;
  }
  absl::Status status() const;

 private:
  uint64_t count_ = 0;
  absl::Status first_;
};

// Any number of threads may use it at once. An error names the topic.
class Outlet {
 public:
  virtual ~Outlet() = default;

  // Copies the record, after waiting for room. If it succeeds, `on_delivery` is called once; if
  // that is null, a failed delivery is a loss.
  virtual absl::Status Send(const Outgoing& record, OnDelivery on_delivery) = 0;
  virtual absl::StatusOr<Delivery> SendAndWait(const Outgoing& record) = 0;
  // Waits for the outcome of all that was sent before the call. Fails if there was ever a loss.
  virtual absl::Status Flush() = 0;
  // The same, but it refuses later records, and gives up on brokers that are silent.
  virtual absl::Status Close() = 0;
};

inline absl::Status OutletClosed() { return absl::CancelledError("the Producer is closed"); }

inline absl::Status CallbackCannotWait() {
  return absl::FailedPreconditionError(
      "a delivery callback cannot wait for its own Producer. It may call SendAsync alone");
}

// Calls the user's callback, and gives what it has thrown.
absl::Status Tell(const OnDelivery& on_delivery, const absl::StatusOr<Delivery>& outcome);

// The error, with the topic in front.
absl::Status CannotSend(std::string_view topic, const absl::Status& cause);

}  // namespace piste::engine
