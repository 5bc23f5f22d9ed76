#include "engine/ports/outlet.h"

#include "errors.h"

namespace piste::engine {

absl::Status CheckOutgoing(const Outgoing& record, const TopicRules& rules,
                           absl::FunctionRef<int64_t()> wall_clock) {
  if (record.timestamp_ms)
    PISTE_RETURN_IF_ERROR(rules.CheckTimestamp(*record.timestamp_ms, wall_clock));
  size_t bytes = record.key.size() + record.value.size();
  // As PackHeaders counts them, so that a Producer and an App have one limit.
  for (const Header& header : record.headers)
    bytes += 2 * sizeof(uint32_t) + header.name.size() + (header.value ? header.value->size() : 0);
  return rules.Allow(record.key, bytes) ? absl::OkStatus() : rules.Objection(bytes);
}

absl::Status Losses::status() const {
  return Within(count_ == 1 ? "1 record was not delivered"
                            : fmt::format("{} records were not delivered. The first", count_),
                first_);
}

absl::Status Tell(const OnDelivery& on_delivery, const absl::StatusOr<Delivery>& outcome) {
  return Within("a delivery callback", Guarded([&] {
                  on_delivery(outcome);
                  return absl::OkStatus();
                }));
}

absl::Status CannotSend(std::string_view topic, const absl::Status& cause) {
  return Within(fmt::format("cannot send to {}", topic), cause);
}

}  // namespace piste::engine
