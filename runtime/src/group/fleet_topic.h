#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <string>

#include "alarm.h"
#include "engine/ports/catalog.h"
#include "engine/ports/log.h"
#include "group/appender.h"
#include "kafka/reader.h"
#include "lane.h"

namespace piste::group {

// Follows the fleet topic and appends to it. It is for one thread, and only Open blocks.
class FleetTopic {
 public:
  using Appended = engine::Reply<absl::StatusOr<int64_t>>;

  // Creates the topic if need be. `news` is rung when there is something to Poll, or a reply.
  static absl::StatusOr<std::unique_ptr<FleetTopic>> Open(kafka::Site& site,
                                                          engine::Catalog& catalog,
                                                          const std::string& name, Alarm& news);

  // Shows the new records. After an error, it shows the whole topic again.
  absl::Status Poll(absl::FunctionRef<void(const engine::Record&)> visit);
  // Gives the last record's offset.
  Appended Append(engine::RecordQueue records);

 private:
  FleetTopic(kafka::Site& site, const std::string& name, Alarm& news)
      : name_(name), news_(news), appender_(site, name) {}

  absl::Status Explain(const absl::Status& status) const;

  const std::string name_;
  Alarm& news_;
  std::unique_ptr<kafka::Reader> reader_;
  std::unique_ptr<engine::Inbox> inbox_;
  Appender appender_;  // The lane's.
  Lane lane_;
};

}  // namespace piste::group
