#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "engine/ports/log.h"
#include "kafka/producer.h"

namespace piste::group {

// Writes to the fleet topic, with a new producer after each error. The calls block.
class Appender {
 public:
  Appender(kafka::Site& site, std::string topic) : site_(site), topic_(std::move(topic)) {}

  // Saves the first Append its wait.
  absl::Status Connect();
  // Gives the last record's offset.
  absl::StatusOr<int64_t> Append(engine::RecordQueue records);

 private:
  kafka::Site& site_;
  const std::string topic_;
  std::unique_ptr<kafka::Producer> producer_;
};

}  // namespace piste::group
