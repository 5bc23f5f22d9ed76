#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "engine/ports/log.h"
#include "kafka/client.h"
#include "kafka/contact.h"

namespace piste::kafka {

// Fills inboxes from one consumer, which joins no group. It is for the worker's thread alone, and
// must outlive its inboxes.
class Reader {
 public:
  // kWatch is for one partition that is read for good, and so can wait long for its records.
  enum Purpose { kInputs, kViews, kJournals, kClaims, kWatch };

  struct Load {
    // An inbox grows while the engine waits for something else. This bounds them all together.
    size_t inbox_bytes;
    // About how many will be read at once.
    size_t partitions;
  };

  // `wake` is called, on another thread, when there is something new to Poll.
  static absl::StatusOr<std::unique_ptr<Reader>> Open(Site& site, Purpose purpose,
                                                      std::function<void()> wake,
                                                      Load load = {size_t{1} << 20, 1});
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  // Connects and looks for the topic's leaders ahead of need.
  void Expect(const std::string& topic) { client_->Topic(topic); }
  std::unique_ptr<engine::Inbox> Read(const engine::TopicPartition& partition, int64_t from,
                                      engine::Headers headers = engine::Headers::kRead);

  // Moves the fetched records to their inboxes, without waiting. Gives whether there were any.
  bool Poll();

 private:
  struct Tap;
  using TapKey = std::pair<const rd_kafka_topic_t*, int32_t>;

  Reader(std::function<void()> wake, size_t inbox_bytes)
      : wake_(std::move(wake)), inbox_bytes_(inbox_bytes) {}

  void Receive(const rd_kafka_message_t& message);
  std::string_view PackHeaders(const rd_kafka_message_t& message);
  void Deliver(Tap& tap, const rd_kafka_message_t& message);
  void EstimateUnread(Tap& tap);
  // Gives whether it has ended the tap.
  bool Regulate(Tap& tap);
  void InterruptAll();
  void StopFetching(Tap& tap);
  void WakeFetchersIfStalled();

  std::function<void()> wake_;
  size_t inbox_bytes_;
  Contact contact_;
  // An input can be checked when its next record comes. A view is in use meanwhile.
  bool checks_at_once_ = false;
  std::unique_ptr<Client> client_;
  Queue queue_;
  absl::flat_hash_map<TapKey, Tap*> taps_;
  Tap* last_tap_ = nullptr;
  std::string packed_headers_;

  size_t polled_records_ = 0;
  size_t polled_bytes_ = 0;
  size_t queue_limit_records_ = 0;
  size_t queue_limit_bytes_ = 0;
  bool fetchers_woken_ = false;
};

}  // namespace piste::kafka
