#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "alarm.h"
#include "frame/console.h"
#include "kafka/reader.h"
#include "service/remote_servers.h"

namespace piste::command {

// Reads the committed records of many partitions of a topic at once, each in order.
class TopicReader {
 public:
  static constexpr int64_t kNoEnd = INT64_MAX;
  using Visit = absl::FunctionRef<absl::Status(int32_t partition, const engine::Record&)>;

  TopicReader(service::RemoteServers& servers, std::string topic, Console& console)
      : servers_(servers), topic_(std::move(topic)), console_(console) {}

  absl::Status Open(int32_t partitions);
  void Add(int32_t partition, engine::Extent span);

  // Shows what has come, or waits a moment for it.
  absl::Status Poll(Visit visit);
  bool finished() const { return cursors_.empty(); }
  // The offsets before the ends.
  int64_t remaining() const;

 private:
  struct Cursor {
    std::unique_ptr<engine::Inbox> inbox;
    int64_t end;
  };

  static absl::Status Drain(int32_t partition, Cursor& cursor, Visit visit);
  absl::Status Reopen(int32_t partition, Cursor& cursor);
  absl::Status EndIfStalled();

  service::RemoteServers& servers_;
  const std::string topic_;
  Console& console_;
  Alarm alarm_;
  std::unique_ptr<kafka::Reader> reader_;
  std::map<int32_t, Cursor> cursors_;
  int64_t last_remaining_ = 0;
  engine::Time last_advance_;
};

}  // namespace piste::command
