// What a worker is to run, and how. It is fixed when the app starts.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <piste/internal/wiring.h>

#include "engine/place.h"
#include "engine/ports/catalog.h"
#include "engine/ports/log.h"
#include "engine/ports/ownership.h"
#include "engine/report.h"
#include "engine/views/view_plan.h"

namespace piste::engine {

// What `APP replay` asks of its workers, besides --until-end.
struct ReplayOrder {
  std::string id;  // Its marks have it too.
  bool publish = false;
  // By processor: the offsets before which they stop.
  std::map<std::string, Offsets> ends;
};

struct Policy {
  Duration interval{};
  Duration linger{};
  // Whether the linger also holds for processors that override Flush.
  bool linger_with_flush = false;
  // For each worker: what may wait for a checkpoint, and what may wait in one reader's inboxes.
  size_t buffer_bytes = 0;
  size_t inbox_bytes = 0;
  // For the process.
  size_t table_bytes = 0;
  size_t cache_bytes = 0;
  Duration cache_interval{};
  int32_t workers = 1;
  int32_t standbys = 0;
  bool start_at_latest = false;
  bool until_end = false;
  bool checks_joins = true;
  // A quiet partition's clock is run on at each chance, and not each second. For comparing runs.
  bool exact_clocks = false;
  // The partitions to own; a share of all if it is empty.
  std::set<int32_t> partitions;
  std::set<Place> skips;
  std::optional<ReplayOrder> replay;
};

struct Stream {
  internal::StreamWiring wiring;
  std::string group;
  std::string journal;
  std::string dead_letters;  // Empty unless on_error asks for them.
  int32_t partitions = 0;
  // If so, keys must stay in their partitions.
  bool stateful = false;
  std::vector<ViewPlan> views;
  // How many of its calls a worker may have under way. 0 unless it is a ConcurrentProcessor.
  size_t concurrency = 0;
  // Nothing can look at these topics' headers, so the log may leave them out.
  std::set<std::string, std::less<>> inputs_without_headers;

  // Then a failed call is undone on a new instance, from the last checkpoint.
  bool may_keep_own_state() const { return wiring.overrides_restore || wiring.overrides_flush; }
  Headers HeadersOf(std::string_view topic) const {
    return inputs_without_headers.contains(topic) ? Headers::kLeftOut : Headers::kRead;
  }
};

// A way in which clients choose a key's partition.
struct KeyHash {
  std::string name;
  int32_t (*partition_of)(std::string_view key, int32_t partitions);
};

// For App::metrics. All workers count in the same ones.
struct Tallies {
  std::atomic<uint64_t> late_records = 0;
  std::atomic<uint64_t> retries = 0;
  std::atomic<uint64_t> dead_letters = 0;
  std::atomic<uint64_t> skipped_records = 0;
  std::atomic<uint64_t> unknown_events = 0;
  std::atomic<uint64_t> repeated_events = 0;
  std::atomic<uint64_t> error_events = 0;
  std::atomic<uint64_t> refused_reply_topics = 0;
};

struct Plan {
  std::string app;
  TopicPartition claims;
  std::vector<std::shared_ptr<const internal::RegisteredTopic>> registered;
  std::vector<std::shared_ptr<const internal::RegisteredEvents>> events;
  Topics topics;
  std::vector<Stream> streams;
  // Wired, but left to other processes by the setting `processors`.
  std::vector<Stream> elsewhere;
  Policy policy;
  std::vector<KeyHash> key_hashes;
  std::shared_ptr<Tallies> tallies;
  std::string http_address;  // For the other processes. Empty if this one serves no HTTP.
  // The user's observer, made safe for any thread. Gives what it has thrown.
  std::function<absl::Status(const Error&)> on_error;
};

}  // namespace piste::engine
