#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "engine/world.h"

namespace piste::engine {

// What a call of user code was about: a record, or a row that fell due.
struct Occasion {
  Place place;
  // A row may fall due several times at one time. These tell which is meant.
  std::string row_key;
  Offsets inputs;
  int64_t twin = 0;

  auto operator<=>(const Occasion&) const = default;
  bool is_due() const { return IsDueTopic(place.partition.topic); }
};

// The user's own sign that an error may pass.
inline bool IsWorthRetrying(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

// How long to wait after a failure that follows a wait of `last`, which is zero at first.
Duration NextBackoff(Duration last);

// Decides what becomes of one partition's failed calls, and tells the log and the user. It outlives
// the instances, since a call that cannot be undone in place is undone by dropping its instance,
// and replaying the input on a new one up to that call.
class Failures {
 public:
  enum Verdict { kRetry, kDeadLetter, kSkip, kStop };

  Failures(const World& world, const Stream& stream, int32_t partition)
      : world_(world), stream_(stream), partition_(partition) {}

  Verdict Judge(const Place& place, std::string_view key, const absl::Status& cause) const;
  // The verdict, other than kStop, is being carried out.
  void Note(Time now, Verdict verdict, const Place& place, std::string_view key,
            const absl::Status& cause);
  // The same for an error that is no record's, and is to be tried again.
  void NoteRetry(Time now, const absl::Status& cause);
  // The error with which the partition stops at a record.
  absl::Status Stop(const Place& place, std::string_view key, const absl::Status& cause);
  void NoteStop(const absl::Status& cause);

  // No user code is to run before then.
  Time retry_at() const { return retry_at_; }
  // What is being waited out, if it is before retry_at.
  const absl::Status& awaited() const { return awaited_; }

  // For the next instance, which must not make this call.
  void Remember(Occasion occasion, absl::Status cause);
  // A replay may give a row another time, as when a timer is set by the wall clock, and would then
  // never recall its failure. So this asks once for a checkpoint, just before that row could fire.
  bool WantsCutBefore(int64_t due_time);
  bool remembers_any() const { return !known_.empty(); }
  // Gives OK for a call that is not known to fail. Each is recalled once: if what follows is not
  // committed, the next instance learns it again.
  absl::Status Recall(const Occasion& occasion);
  // How large a row may be and still be copied before a call changes it. 0 if none is.
  size_t undo_limit() const;
  void NoteCalls(uint64_t calls) { calls_since_failure_ += calls; }
  void OnFailedCall() { calls_since_failure_ = 0; }
  // A row could not be saved. Saving after every call finds the one that made it so.
  bool save_each_call = false;
  // The offsets that have failed in a database's replay, and that `skip` names.
  std::set<int64_t> unreplayable;

  // Another owner is to meet the failures anew.
  void Reset();

 private:
  bool IsNamedBySkip(const Place& place, std::string_view key) const;
  void BackOff(Time now, const std::string& what, const absl::Status& cause);
  void Warn(Time now, const std::string& message);
  void Tell(Error::Outcome outcome, const absl::Status& status, const Place* place = nullptr,
            std::string_view key = {}) const;

  const World& world_;
  const Stream& stream_;
  const int32_t partition_;
  std::map<Occasion, absl::Status> known_;
  std::optional<int64_t> failed_due_time_;
  uint64_t calls_since_failure_ = UINT64_MAX / 2;
  std::optional<std::pair<Place, std::string>> stopped_at_;

  bool has_retried_ = false;
  std::string retried_;
  Duration backoff_{};
  Time retry_at_ = Time::min();
  absl::Status awaited_;

  Time quiet_until_ = Time::min();
  uint64_t unreported_ = 0;
};

}  // namespace piste::engine
