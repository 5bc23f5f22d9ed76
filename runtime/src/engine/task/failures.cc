#include "engine/task/failures.h"

#include <algorithm>

#include "engine/sharing/crew.h"
#include "errors.h"
#include "event_id.h"

namespace piste::engine {
namespace {

constexpr Duration kFirstBackoff = std::chrono::milliseconds(10);
constexpr Duration kLongestBackoff = std::chrono::seconds(5);
constexpr Duration kWarnEvery = std::chrono::seconds(10);
constexpr size_t kLargeRowBytes = size_t{16} << 10;
// While failures come this close together, copying even a large row is cheaper than rebuilding.
constexpr uint64_t kFrequentWithinCalls = 1000;

// A place that no other key shares. Skips are stored, so the hash must not change.
Place PlaceOfKey(Place place, std::string_view key) {
  if (!IsDueTopic(place.partition.topic)) return place;
  const std::string id = DerivedEventId({key});
  place.partition.topic += kKeyMark + id.substr(id.rfind('-') + 1);
  return place;
}

}  // namespace

Duration NextBackoff(Duration last) { return std::clamp(2 * last, kFirstBackoff, kLongestBackoff); }

bool Failures::IsNamedBySkip(const Place& place, std::string_view key) const {
  const Skips& skips = world_.crew.skips();
  return skips.Allows(place) ||
         (IsDueTopic(place.partition.topic) && skips.Allows(PlaceOfKey(place, key)));
}

Failures::Verdict Failures::Judge(const Place& place, std::string_view key,
                                  const absl::Status& cause) const {
  if (IsNamedBySkip(place, key)) return kSkip;
  if (IsWorthRetrying(cause)) return kRetry;
  if (stream_.wiring.on_error == ErrorPolicy::kStop) return kStop;
  return stream_.wiring.on_error == ErrorPolicy::kSkip ? kSkip : kDeadLetter;
}

void Failures::Note(Time now, Verdict verdict, const Place& place, std::string_view key,
                    const absl::Status& cause) {
  Tallies& tallies = *world_.plan.tallies;
  if (verdict == kRetry) {
    BackOff(now, PlaceOfKey(place, key).ToString(), Within(place.Describe(), cause));
    return Tell(Error::kRetried, cause, &place, key);
  }
  ++(verdict == kSkip ? tallies.skipped_records : tallies.dead_letters);
  Tell(verdict == kSkip ? Error::kSkipped : Error::kDeadLettered, cause, &place, key);
  const bool named = IsNamedBySkip(place, key);
  if (named) quiet_until_ = now;
  if (now < quiet_until_) {
    ++unreported_;
    return;
  }
  Warn(now, fmt::format("{}: {}. {}", place.Describe(), Cause(cause),
                        named              ? "Passing over the record, as `skip` allows"
                        : verdict == kSkip ? "Passing over the record, as `on_error` says"
                                           : "The record goes to " + stream_.dead_letters));
}

void Failures::NoteRetry(Time now, const absl::Status& cause) {
  BackOff(now, "", cause);
  Tell(Error::kRetried, cause);
}

absl::Status Failures::Stop(const Place& place, std::string_view key, const absl::Status& cause) {
  stopped_at_.emplace(place, key);
  return {cause.code(),
          fmt::format("{}: {}. Mend the cause and restart, or pass over the record with {}",
                      place.Describe(), Cause(cause),
                      world_.crew.skips().Offer(PlaceOfKey(place, key)))};
}

void Failures::NoteStop(const absl::Status& cause) {
  const auto at = std::exchange(stopped_at_, std::nullopt);
  Tell(Error::kPartitionStopped, cause, at ? &at->first : nullptr,
       at ? at->second : std::string_view());
}

void Failures::Remember(Occasion occasion, absl::Status cause) {
  if (occasion.is_due()) {
    // Those that a replay has given another time would stay for ever.
    std::erase_if(known_, [](const auto& known) { return known.first.is_due(); });
    failed_due_time_ = occasion.place.offset;
  }
  known_[std::move(occasion)] = std::move(cause);
}

bool Failures::WantsCutBefore(int64_t due_time) {
  if (!failed_due_time_ || due_time < *failed_due_time_) return false;
  failed_due_time_.reset();
  return true;
}

absl::Status Failures::Recall(const Occasion& occasion) {
  auto known = known_.extract(occasion);
  if (known.empty()) return absl::OkStatus();
  save_each_call = false;
  return std::move(known.mapped());
}

size_t Failures::undo_limit() const {
  // With on_error=stop, one rebuild is all that a failure costs.
  if (stream_.wiring.on_error == ErrorPolicy::kStop && !has_retried_) return 0;
  return calls_since_failure_ < kFrequentWithinCalls ? SIZE_MAX : kLargeRowBytes;
}

void Failures::Reset() {
  known_.clear();
  failed_due_time_.reset();
  unreplayable.clear();
  stopped_at_.reset();
  save_each_call = false;
  retry_at_ = Time::min();
}

void Failures::BackOff(Time now, const std::string& what, const absl::Status& cause) {
  // A record and the Flush before its retry may fail in turn.
  const bool same_trouble = what == retried_ || what.empty() || retried_.empty();
  const bool again = has_retried_ && same_trouble && now < retry_at_ + 12 * kLongestBackoff;
  backoff_ = NextBackoff(again ? backoff_ : Duration());
  has_retried_ = true;
  retried_ = what;
  retry_at_ = now + backoff_;
  awaited_ = cause;
  ++world_.plan.tallies->retries;
  if (now < quiet_until_) {
    ++unreported_;
  } else {
    Warn(now, Cause(cause) + ". Trying again");
  }
}

void Failures::Warn(Time now, const std::string& message) {
  const uint64_t others = std::exchange(unreported_, 0);
  quiet_until_ = now + kWarnEvery;
  world_.report(
      Severity::kWarning,
      fmt::format(
          "{}/{}: {}{}", stream_.wiring.name, partition_, message,
          others > 0 ? fmt::format(" ({} failures since the last such line)", others) : ""));
}

void Failures::Tell(Error::Outcome outcome, const absl::Status& status, const Place* place,
                    std::string_view key) const {
  Error error{.status = status,
              .outcome = outcome,
              .processor = stream_.wiring.name,
              .partition = partition_,
              .key = key};
  if (place != nullptr) {
    error.topic = place->partition.topic;
    error.offset = place->offset;
  }
  Show(world_.plan, world_.report, error);
}

}  // namespace piste::engine
