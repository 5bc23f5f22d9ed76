#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codec/events/event_codec.h"

namespace piste::codec {

// One event's data, in the format of its topic.
class EventBody {
 public:
  static absl::StatusOr<EventBody> For(const internal::EventsDeclaration& declaration,
                                       const internal::EventType& event,
                                       const std::shared_ptr<registry::Schemas>& schemas);

  const internal::Transcoder& transcoder() const { return *transcoder_; }

  absl::Status Decode(const internal::Record& record, void* data) const;
  absl::Status Encode(const void* data, std::span<const internal::EnvelopeField> envelope,
                      internal::EventRecord& record) const;

 private:
  absl::Status DecodeFailure(const internal::Record& record, Failure& failure) const;
  absl::StatusOr<std::optional<std::string>> Field(const internal::Record& record,
                                                   const std::string& path) const;

  std::shared_ptr<const internal::Transcoder> transcoder_;
  std::shared_ptr<const internal::Transcoder> flat_;  // Null unless the data may be flat.
  std::string path_;
  bool is_failure_ = false;
  bool has_fields_ = false;
};

}  // namespace piste::codec
