#include "group/group_ownership.h"

#include <algorithm>
#include <utility>

#include "engine/topic_names.h"
#include "errors.h"
#include "group/will.h"
#include "host/names.h"

namespace piste::group {
namespace {

using engine::Severity;
using std::chrono::milliseconds;
using std::chrono::steady_clock;

// How late an expired record or lease may be noticed.
constexpr milliseconds kLongestSleep(125);
// librdkafka's bounds on the timeout, and on the heartbeat interval that comes from it.
constexpr milliseconds kShortestSession(100);
constexpr std::chrono::hours kLongestSession(1);
// For an owner that is destroyed without Close.
constexpr milliseconds kLastWordPatience(500);

}  // namespace

absl::StatusOr<std::unique_ptr<GroupOwnership>> GroupOwnership::Open(
    kafka::Site& site, engine::Catalog& catalog, const std::string& app,
    milliseconds session_timeout, engine::Report report, std::function<void()> wake,
    const std::filesystem::path& sessions_folder) {
  if (session_timeout < kShortestSession || session_timeout > kLongestSession)
    return absl::InvalidArgumentError("group.session_timeout must be from 100ms to 1h");
  // No app or processor has an @ in its name, so no processor's group can have this one.
  const Membership::Terms terms{.group = app + ".@fleet",
                                .topic = engine::FleetName(app),
                                .process = "piste-" + host::RandomName(),
                                .session_timeout = session_timeout};
  std::unique_ptr<GroupOwnership> self(
      new GroupOwnership(site.options(), terms, std::move(report), std::move(wake)));

  PISTE_ASSIGN_OR_RETURN(self->topic_,
                         FleetTopic::Open(self->site_, catalog, terms.topic, self->alarm_));
  PISTE_ASSIGN_OR_RETURN(self->membership_, Membership::Open(self->site_, terms, self->alarm_));
  self->quiet_until_ = steady_clock::now() + session_timeout;
  self->thread_ = std::thread(&GroupOwnership::Run, self.get(),
                              WillTerms(site.options(), terms.topic, sessions_folder));
  return self;
}

GroupOwnership::GroupOwnership(const kafka::Options& options, Membership::Terms terms,
                               engine::Report report, std::function<void()> wake)
    : terms_(std::move(terms)),
      report_(std::move(report)),
      wake_(std::move(wake)),
      attendance_(terms_.process, terms_.session_timeout),
      site_(options, report_) {}

GroupOwnership::~GroupOwnership() {
  if (!closing_) Close(steady_clock::now() + kLastWordPatience).IgnoreError();
  stopping_ = true;
  site_.Close();
  alarm_.Ring();
  if (thread_.joinable()) thread_.join();
}

void GroupOwnership::Announce(const engine::Member& self) {
  const std::lock_guard lock(mutex_);
  attendance_.Announce(self);
  alarm_.Ring();
}

void GroupOwnership::Want(const engine::PartitionId& partition) {
  const std::lock_guard lock(mutex_);
  attendance_.Want(partition);
  alarm_.Ring();
}

void GroupOwnership::Release(const engine::PartitionId& partition) {
  const std::lock_guard lock(mutex_);
  attendance_.Release(partition);
  alarm_.Ring();
  published_ = engine::WithoutOwnSeat(published_, partition);
}

std::shared_ptr<const engine::Fleet> GroupOwnership::fleet() {
  const std::lock_guard lock(mutex_);
  return published_;
}

absl::Status GroupOwnership::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

absl::Status GroupOwnership::Close(engine::Time deadline) {
  std::unique_lock lock(mutex_);
  closing_ = true;
  lease_end_ = engine::Time::min();
  attendance_.Leave();
  alarm_.Ring();
  gone_.wait_until(lock, std::min(deadline, steady_clock::now() + terms_.session_timeout),
                   [&] { return attendance_.gone() || !failure_.ok(); });
  if (attendance_.gone()) return absl::OkStatus();
  return failure_.ok() ? absl::UnavailableError("Kafka does not answer") : failure_;
}

void GroupOwnership::Run(host::Will::Terms will_terms) {
  host::Will will(std::move(will_terms), report_);
  while (!stopping_) {
    Listen();
    Speak(will);
    if (Publish()) wake_();
    ReportLease();
    alarm_.Sleep(steady_clock::now() + kLongestSleep);
  }
}

void GroupOwnership::Listen() {
  const absl::Status read = topic_->Poll([&](const engine::Record& record) {
    const std::lock_guard lock(mutex_);
    NoteError(attendance_.Read(record, steady_clock::now()));
  });
  const std::lock_guard lock(mutex_);
  if (!read.ok()) attendance_.ForgetTopic();
  NoteError(read);
  attendance_.Hear(membership_->roll(), membership_->rebalancing());
  NoteError(membership_->failure());
  if (attendance_.needs_roll()) membership_->Hurry();
}

void GroupOwnership::Speak(host::Will& will) {
  std::unique_lock lock(mutex_);
  if (appended_.ready()) {
    const absl::StatusOr<int64_t> offset = appended_.Take();
    attendance_.Written(offset.ok() ? std::optional(*offset) : std::nullopt, steady_clock::now());
    NoteError(offset.status());
  }
  engine::RecordQueue records = attendance_.Write(steady_clock::now());
  const std::string name = attendance_.name();
  const bool gone = attendance_.gone();
  lock.unlock();
  if (gone) will.Revoke();
  if (records.empty()) return;
  will.Cover(name);
  appended_ = topic_->Append(std::move(records));
}

bool GroupOwnership::Publish() {
  const std::lock_guard lock(mutex_);
  // The engine is done with its seats, and has not lost them.
  if (closing_) {
    gone_.notify_all();
    return false;
  }
  const engine::Time now = steady_clock::now();
  engine::Fleet fleet = attendance_.Look(now);
  const bool changed = fleet != *published_;
  if (changed) published_ = std::make_shared<const engine::Fleet>(std::move(fleet));
  const bool had_lapsed = lease_end_.exchange(attendance_.lease_end()) <= now;
  return changed || (had_lapsed && lease_end() > now) || !failure_.ok();
}

void GroupOwnership::ReportLease() {
  std::unique_lock lock(mutex_);
  const engine::Time now = steady_clock::now();
  const bool away = now >= lease_end();
  if (!away) quiet_until_ = now;
  if (closing_ || !failure_.ok() || now < quiet_until_ || std::exchange(away_, away) == away)
    return;
  lock.unlock();
  if (!away) return report_(Severity::kInfo, "Kafka has renewed the lease");
  report_(Severity::kWarning,
          fmt::format("Kafka has not renewed the lease in the group {}; work pauses until it does",
                      terms_.group));
}

void GroupOwnership::NoteError(const absl::Status& status) {
  if (!engine::IsTransient(status) && !stopping_) failure_.Update(status);
}

}  // namespace piste::group
