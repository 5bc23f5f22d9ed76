#include "zookeeper/ephemeral_ownership.h"

#include <algorithm>
#include <utility>

#include "errors.h"

namespace piste::zookeeper {
namespace {

using engine::Severity;
using std::chrono::steady_clock;

constexpr int kRenewalsPerTimeout = 8;

}  // namespace

absl::StatusOr<std::unique_ptr<EphemeralOwnership>> EphemeralOwnership::Open(
    Options options, const std::string& app, engine::Report report, std::function<void()> wake) {
  std::unique_ptr<EphemeralOwnership> self(
      new EphemeralOwnership(std::move(options), app, std::move(report), std::move(wake)));
  PISTE_ASSIGN_OR_RETURN(
      self->session_,
      Session::Connect(self->options_, std::bind_front(&EphemeralOwnership::OnEvent, self.get())));
  self->last_answer_ = steady_clock::now();
  self->thread_ = std::thread(&EphemeralOwnership::Run, self.get());
  return self;
}

EphemeralOwnership::EphemeralOwnership(Options options, const std::string& app,
                                       engine::Report report, std::function<void()> wake)
    : options_(std::move(options)),
      layout_(app),
      report_(std::move(report)),
      wake_(std::move(wake)),
      standing_(layout_.self()) {}

EphemeralOwnership::~EphemeralOwnership() {
  Close(steady_clock::now()).IgnoreError();
  if (thread_.joinable()) thread_.join();
}

void EphemeralOwnership::Announce(const engine::Member& self) {
  const std::lock_guard lock(mutex_);
  if (standing_.Announce(self)) Nudge();
}

void EphemeralOwnership::Want(const engine::PartitionId& partition) {
  const std::lock_guard lock(mutex_);
  if (standing_.Want(partition)) Nudge();
}

void EphemeralOwnership::Release(const engine::PartitionId& partition) {
  const std::lock_guard lock(mutex_);
  if (standing_.Release(partition)) Nudge();
}

std::shared_ptr<const engine::Fleet> EphemeralOwnership::fleet() {
  const std::lock_guard lock(mutex_);
  if (steady_clock::now() >= lease_end()) standing_.Outdate();
  return standing_.fleet();
}

absl::Status EphemeralOwnership::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

absl::Status EphemeralOwnership::Close(engine::Time deadline) {
  std::unique_lock lock(mutex_);
  closing_ = true;
  lease_end_ = engine::Time::min();
  Nudge();
  changed_.wait_until(lock, deadline, [&] { return closed_.has_value(); });
  return closed_.value_or(absl::UnavailableError("ZooKeeper does not answer"));
}

void EphemeralOwnership::OnEvent(const std::string& path) {
  if (!path.empty()) mirror_.Touch(path);
  const std::lock_guard lock(mutex_);
  Nudge();
}

void EphemeralOwnership::Nudge() {
  has_news_ = true;
  changed_.notify_all();
}

void EphemeralOwnership::Run() {
  will_.emplace(WillTerms(options_), report_);
  std::unique_lock lock(mutex_);
  while (!closing_) {
    has_news_ = false;
    lock.unlock();
    TendSession();
    const auto timeout = session_ != nullptr ? session_->timeout() : options_.session_timeout;
    lock.lock();
    changed_.wait_for(lock, timeout / kRenewalsPerTimeout, [&] { return has_news_; });
  }
  lock.unlock();
  // Closing a session that is not connected ends nothing, and says nothing of it.
  const bool connected = session_ != nullptr && session_->state() == Session::State::kConnected &&
                         session_->Ping().ok();
  EndSession();
  if (connected) will_->Revoke();
  will_.reset();
  lock.lock();
  closed_ = connected ? absl::OkStatus() : absl::UnavailableError("ZooKeeper is away");
  changed_.notify_all();
}

void EphemeralOwnership::TendSession() {
  if (session_ != nullptr && session_->state() == Session::State::kConnected) RenewLease();
  if (session_ != nullptr && session_->refused()) {
    return Recover(absl::PermissionDeniedError(
        "ZooKeeper refuses the credentials. Check the setting zookeeper.digest"));
  }
  // A server that has lost its data turns the session away for ever, without calling it expired.
  if (session_ != nullptr && (session_->state() == Session::State::kExpired ||
                              steady_clock::now() > last_answer_ + 2 * session_->timeout())) {
    EndSession();
  }
  if (session_ == nullptr) {
    auto session = Session::Open(options_, std::bind_front(&EphemeralOwnership::OnEvent, this));
    if (session.ok()) session_ = *std::move(session);
    last_answer_ = steady_clock::now();
  } else if (session_->state() == Session::State::kConnected) {
    will_->Cover(session_->credentials());
    if (const absl::Status status = Reconcile(); !status.ok()) Recover(status);
  }
  ReportLease();
}

void EphemeralOwnership::ReportLease() {
  std::unique_lock lock(mutex_);
  const bool away = steady_clock::now() >= lease_end();
  if (closing_ || std::exchange(away_, away) == away) return;
  lock.unlock();
  if (!away) return report_(Severity::kInfo, "ZooKeeper has renewed the lease");
  report_(Severity::kWarning,
          fmt::format("ZooKeeper at {} has not renewed the lease; work pauses until it does",
                      options_.address));
}

void EphemeralOwnership::RenewLease() {
  const engine::Time sent = steady_clock::now();
  const bool due = sent >= last_answer_ + session_->timeout() / kRenewalsPerTimeout;
  if ((!due && sent < lease_end()) || !session_->Ping().ok()) return;
  last_answer_ = sent;
  std::unique_lock lock(mutex_);
  if (closing_) return;
  // The server heard of us after `sent`.
  const engine::Time before = lease_end_.exchange(sent + engine::LeaseWithin(session_->timeout()));
  if (before > steady_clock::now()) return;
  standing_.Outdate();
  lock.unlock();
  wake_();
}

// One round of reads and one of writes. The writes fire watches, which bring on the next round.
absl::Status EphemeralOwnership::Reconcile() {
  std::unique_lock lock(mutex_);
  const Wishes wishes = standing_.wishes();
  lock.unlock();
  if (!wishes.self) return absl::OkStatus();

  for (const std::string& folder : layout_.Folders(wishes)) mirror_.Follow(folder);
  PISTE_RETURN_IF_ERROR(mirror_.Refresh(*session_));
  std::vector<Session::Write> writes = layout_.SeatWrites(wishes, mirror_.nodes());
  if (!mirror_.whole()) {
    OnEvent("");
  } else if (writes.empty()) {
    Show(layout_.FleetIn(mirror_.nodes(), *wishes.self), wishes);
  }
  // It goes first, so that nobody sees a seat before its member.
  if (const auto write = layout_.MemberWrite(*wishes.self, mirror_.nodes()))
    writes.insert(writes.begin(), *write);
  return Apply(std::move(writes));
}

// Whatever a write answers, the node says whose it is: a lost reply must not make us wait for
// ourselves.
absl::Status EphemeralOwnership::Apply(std::vector<Session::Write> writes) {
  // A node that has changed since it was read may be another's by now.
  std::erase_if(writes, [&](const Session::Write& write) { return mirror_.Doubts(write.path); });
  writes.resize(std::min(writes.size(), kMaxBatch));
  for (const absl::Status& result : session_->WriteAll(writes)) {
    if (!result.ok() && !absl::IsAlreadyExists(result) && !absl::IsNotFound(result)) return result;
  }
  return absl::OkStatus();
}

void EphemeralOwnership::Show(engine::Fleet seen, const Wishes& granted) {
  std::unique_lock lock(mutex_);
  const bool changed = !closing_ && standing_.Show(std::move(seen), granted);
  lock.unlock();
  if (changed) wake_();
}

void EphemeralOwnership::Recover(const absl::Status& error) {
  mirror_.Forget();
  // NotFound means that someone is deleting the folders.
  if (absl::IsUnavailable(error) || absl::IsNotFound(error)) return;
  {
    const std::lock_guard lock(mutex_);
    failure_.Update(error);
  }
  wake_();
}

void EphemeralOwnership::EndSession() {
  {
    const std::lock_guard lock(mutex_);
    lease_end_ = engine::Time::min();
    // On closing, the engine is done with its seats, and has not lost them.
    if (!closing_) standing_.LoseAll();
  }
  wake_();
  session_.reset();
  mirror_.Forget();
}

}  // namespace piste::zookeeper
