#include "kafka/reader.h"

#include <algorithm>
#include <array>
#include <set>

#include "errors.h"

namespace piste::kafka {
namespace {

using std::chrono::steady_clock;

constexpr int16_t kFetchApiKey = 1;
constexpr int16_t kMetadataApiKey = 3;
// A partition that is taken waits out the fetch in flight, and its end is reported one empty fetch
// late.
constexpr int kLongPollMs = 50;
constexpr int kClaimsLongPollMs = 5;
constexpr int kWatchLongPollMs = 500;
// Beyond the long poll. It is less than it takes to delete a topic, make it again and refill it.
constexpr std::chrono::milliseconds kLongestSilence(500);
// The engine opens a failed inbox again at once, so a broker's error is held back for a while.
constexpr std::chrono::milliseconds kErrorDelay(200);
constexpr size_t kBytesInAnyInbox = size_t{256} << 10;

constexpr size_t kLeastFetchBytes = size_t{256} << 10;
constexpr size_t kFetchBytesPerPartition = size_t{8} << 10;

// A small fetch stays in the CPU's cache, but each costs something for every partition that it
// names. Unpacked, it takes many times its size.
size_t FetchBytes(const Reader::Load& load) {
  return std::max(kLeastFetchBytes,
                  std::min(load.partitions * kFetchBytesPerPartition, load.inbox_bytes / 12));
}

bool HasQueueBackoff() { return rd_kafka_version() >= 0x02020000; }

std::string_view View(const void* data, size_t size) {
  return {static_cast<const char*>(data), data != nullptr ? size : 0};
}

}  // namespace

struct Reader::Tap final : engine::Inbox {
  Tap(Reader& reader, rd_kafka_topic_t* topic, int32_t partition)
      : reader(reader), topic(topic), partition(partition) {
    reader.taps_[{topic, partition}] = this;
  }
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;
  ~Tap() override {
    reader.StopFetching(*this);
    reader.taps_.erase({topic, partition});
    reader.last_tap_ = nullptr;
  }

  Reader& reader;
  rd_kafka_topic_t* topic;
  int32_t partition;
  int32_t broker = -1;  // From which it last heard.
  engine::Headers headers = engine::Headers::kRead;
  bool fetching = false;
  absl::Status held_error;
  engine::Time held_until;
  bool ends_in_record = false;  // Since `unread` was last set.
};

absl::StatusOr<std::unique_ptr<Reader>> Reader::Open(Site& site, Purpose purpose,
                                                     std::function<void()> wake, Load load) {
  const int long_poll_ms = purpose == kClaims ? kClaimsLongPollMs : kLongPollMs;
  std::unique_ptr<Reader> reader(new Reader(std::move(wake), load.inbox_bytes));
  const bool foreign = purpose == kInputs || purpose == kViews;
  reader->checks_at_once_ = purpose == kViews;
  Client::Role role{.type = RD_KAFKA_CONSUMER,
                    .defaults = {{"fetch.wait.max.ms", std::to_string(long_poll_ms)},
                                 {"fetch.error.backoff.ms", "20"},
                                 {"fetch.max.bytes", std::to_string(FetchBytes(load))},
                                 {"receive.message.max.bytes", "1000001024"},
                                 {"queued.min.messages", "2000"},
                                 {"queued.max.messages.kbytes", "1024"}},
                    .fixed = {{"isolation.level", "read_committed"},
                              {"enable.partition.eof", "true"},
                              {"enable.auto.commit", "false"},
                              {"enable.auto.offset.store", "false"},
                              {"auto.offset.reset", "error"}}};
  if (purpose == kWatch) role.fixed["fetch.wait.max.ms"] = std::to_string(kWatchLongPollMs);
  if (HasQueueBackoff()) role.defaults.emplace("fetch.queue.backoff.ms", "2");
  role.on_response = [self = reader.get()](int16_t api_key) {
    if (api_key == kFetchApiKey) self->contact_.OnFetchResponse(steady_clock::now());
  };
  // librdkafka does not tell of a fetch that found its topic gone, but it asks for metadata.
  role.on_request = [self = reader.get(), foreign](int16_t api_key) {
    if (api_key == kMetadataApiKey && foreign) self->contact_.Lose();
  };
  auto client = Client::Open(site, std::move(role));
  if (!client.ok()) return client.status();

  reader->client_ = *std::move(client);
  if (foreign) {
    const std::chrono::milliseconds long_poll(
        NumberProperty(*reader->client_, "fetch.wait.max.ms"));
    reader->contact_.set_longest_silence(kLongestSilence + long_poll);
  }
  reader->queue_limit_records_ = NumberProperty(*reader->client_, "queued.min.messages");
  reader->queue_limit_bytes_ =
      NumberProperty(*reader->client_, "queued.max.messages.kbytes") * 1000;
  reader->queue_.reset(rd_kafka_queue_new(reader->client_->get()));
  rd_kafka_queue_cb_event_enable(
      reader->queue_.get(), [](rd_kafka_t*, void* self) { static_cast<Reader*>(self)->wake_(); },
      reader.get());
  return reader;
}

Reader::~Reader() {
  if (queue_ != nullptr) rd_kafka_queue_cb_event_enable(queue_.get(), nullptr, nullptr);
}

std::unique_ptr<engine::Inbox> Reader::Read(const engine::TopicPartition& partition, int64_t from,
                                            engine::Headers headers) {
  auto tap = std::make_unique<Tap>(*this, client_->Topic(partition.topic), partition.partition);
  tap->next_offset = from;
  tap->headers = headers;
  if (std::ranges::none_of(taps_, [](const auto& other) { return other.second->fetching; })) {
    contact_.Begin(steady_clock::now());
  }
  tap->fetching = tap->topic != nullptr &&
                  rd_kafka_consume_start_queue(tap->topic, tap->partition, from, queue_.get()) == 0;
  if (!tap->fetching) tap->error = absl::InternalError(rd_kafka_err2str(rd_kafka_last_error()));
  return tap;
}

bool Reader::Poll() {
  static constexpr auto kReceive = [](rd_kafka_message_t* message, void* self) {
    static_cast<Reader*>(self)->Receive(*message);
  };
  if (checks_at_once_ && contact_.TakeLoss()) InterruptAll();
  bool any_ended = false;
  for (const auto& [key, tap] : taps_) any_ended |= Regulate(*tap);
  client_->Serve();
  last_tap_ = nullptr;
  polled_records_ = polled_bytes_ = 0;
  fetchers_woken_ = HasQueueBackoff();
  // This empties the queue at a stroke, so the next fetch overlaps with the work on this one.
  const int served = rd_kafka_consume_callback_queue(queue_.get(), 0, kReceive, this);
  if (served <= 0) return any_ended;
  polled_records_ = served;  // Markers take room in the queue too.
  WakeFetchersIfStalled();
  for (const auto& [key, tap] : taps_) EstimateUnread(*tap);
  return true;
}

void Reader::Receive(const rd_kafka_message_t& message) {
  ++polled_records_;
  polled_bytes_ += message.len;
  WakeFetchersIfStalled();
  if (contact_.TakeLoss()) [[unlikely]]
    InterruptAll();
  if (last_tap_ == nullptr || last_tap_->topic != message.rkt ||
      last_tap_->partition != message.partition) {
    const auto found = taps_.find(TapKey(message.rkt, message.partition));
    if (found == taps_.end()) return;
    last_tap_ = found->second;
    last_tap_->broker = rd_kafka_message_broker_id(&message);
  }
  Tap& tap = *last_tap_;
  if (!tap.error.ok() || !tap.held_error.ok()) return;
  if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) [[likely]] {
    if (message.offset >= tap.next_offset) Deliver(tap, message);
  } else if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    tap.next_offset = std::max(tap.next_offset, message.offset);
    tap.unread = 0;
    tap.ends_in_record = false;
  } else {
    // librdkafka goes on after some errors, past the records that it could not read.
    tap.held_until = steady_clock::now() + kErrorDelay;
    tap.held_error =
        Within(fmt::format("cannot read topic {} partition {} at offset {}",
                           rd_kafka_topic_name(tap.topic), tap.partition, tap.next_offset),
               ToStatus(message.err, rd_kafka_message_errstr(&message)));
  }
}

// Valid until the next.
std::string_view Reader::PackHeaders(const rd_kafka_message_t& message) {
  packed_headers_.clear();
  if (rd_kafka_headers_t* headers = nullptr;
      rd_kafka_message_headers(&message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    for (size_t i = 0;
         rd_kafka_header_get_all(headers, i, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR;
         ++i) {
      state::PackHeader(name, View(value, size), packed_headers_);
    }
  }
  return packed_headers_;
}

void Reader::Deliver(Tap& tap, const rd_kafka_message_t& message) {
  tap.records.Push(
      {.key = View(message.key, message.key_len),
       .value = View(message.payload, message.len),
       .packed_headers = tap.headers == engine::Headers::kRead ? PackHeaders(message) : "",
       .offset = message.offset,
       .timestamp_ms = rd_kafka_message_timestamp(&message, nullptr)});
  tap.next_offset = message.offset + 1;
  tap.ends_in_record = true;
}

void Reader::EstimateUnread(Tap& tap) {
  if (std::exchange(tap.ends_in_record, false)) {
    int64_t low = 0;
    int64_t high = 0;
    rd_kafka_get_watermark_offsets(client_->get(), rd_kafka_topic_name(tap.topic), tap.partition,
                                   &low, &high);
    tap.unread = high >= tap.next_offset ? high - tap.next_offset : 1;
  }
}

// An inbox that is left full ends in an error, and is opened again when it has been emptied. That
// does the job of pause and resume, which rewind or skip in some versions.
bool Reader::Regulate(Tap& tap) {
  if (tap.records.bytes() > std::max(kBytesInAnyInbox, inbox_bytes_ / taps_.size())) {
    tap.error.Update(absl::AbortedError("the inbox is full"));
  }
  if (!tap.held_error.ok() && steady_clock::now() >= tap.held_until)
    tap.error.Update(tap.held_error);
  if (tap.error.ok() || !tap.fetching) return false;
  StopFetching(tap);
  return true;
}

// Opening an inbox again lets the engine check that its topic is still the same.
void Reader::InterruptAll() {
  for (const auto& [key, tap] : taps_) {
    // The engine checks a tap's first record in any case.
    const bool fresh = tap->unread == INT64_MAX && !tap->ends_in_record;
    if (!fresh && tap->held_error.ok())
      tap->error.Update(absl::AbortedError("fetching was interrupted"));
  }
}

void Reader::StopFetching(Tap& tap) {
  if (std::exchange(tap.fetching, false)) rd_kafka_consume_stop(tap.topic, tap.partition);
}

// Before librdkafka 2.2, a broker's thread that finds the queue full sleeps for up to a second. Any
// request wakes it, so one is sent, and not waited for, when the queue turns out to have been full.
void Reader::WakeFetchersIfStalled() {
  if (fetchers_woken_ ||
      (polled_records_ < queue_limit_records_ && polled_bytes_ < queue_limit_bytes_))
    return;
  fetchers_woken_ = true;
  const PartitionList list = NewPartitionList();
  std::set<int32_t> brokers;
  for (const auto& [key, tap] : taps_) {
    if (tap->broker >= 0 && !brokers.insert(tap->broker).second) continue;
    rd_kafka_topic_partition_list_add(list.get(), rd_kafka_topic_name(tap->topic), tap->partition)
        ->offset = RD_KAFKA_OFFSET_END;
  }
  rd_kafka_offsets_for_times(client_->get(), list.get(), 0);
}

}  // namespace piste::kafka
