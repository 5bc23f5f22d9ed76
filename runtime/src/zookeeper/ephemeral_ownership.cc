#include "zookeeper/ephemeral_ownership.h"

#include <google/protobuf/util/json_util.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "errors.h"
#include "piste_zookeeper.pb.h"
#include "state/journal_keys.h"

namespace piste::zookeeper {
namespace {

using engine::Severity;
using std::chrono::steady_clock;

constexpr int kRenewalsPerTimeout = 8;

std::string OwnNodeData() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  stored::Owner owner;
  owner.set_format(state::kFormat);
  owner.set_host(host.data());
  owner.set_pid(getpid());
  std::string json;
  static_cast<void>(google::protobuf::util::MessageToJsonString(owner, &json));
  return json;
}

std::string HolderIn(const std::string& node_data) {
  stored::Owner owner;
  google::protobuf::util::JsonParseOptions lenient;
  lenient.ignore_unknown_fields = true;
  if (!google::protobuf::util::JsonStringToMessage(node_data, &owner, lenient).ok()) {
    return "a node that piste did not write";
  }
  return fmt::format("process {} on {}", owner.pid(), owner.host());
}

}  // namespace

absl::StatusOr<std::unique_ptr<EphemeralOwnership>> EphemeralOwnership::Open(
    Options options, const std::string& app, engine::Report report, std::function<void()> wake) {
  std::unique_ptr<EphemeralOwnership> self(
      new EphemeralOwnership(std::move(options), app, std::move(report), std::move(wake)));
  auto session =
      Session::Connect(self->options_, std::bind_front(&EphemeralOwnership::OnEvent, self.get()));
  if (!session.ok()) return session.status();
  self->session_ = *std::move(session);
  self->last_answer_ = steady_clock::now();
  self->thread_ = std::thread(&EphemeralOwnership::Run, self.get());
  return self;
}

EphemeralOwnership::EphemeralOwnership(Options options, const std::string& app,
                                       engine::Report report, std::function<void()> wake)
    : options_(std::move(options)),
      folder_("/piste/" + app),
      report_(std::move(report)),
      wake_(std::move(wake)) {}

EphemeralOwnership::~EphemeralOwnership() {
  Close(steady_clock::now()).IgnoreError();
  if (thread_.joinable()) thread_.join();
}

void EphemeralOwnership::Want(const engine::PartitionId& partition) {
  const std::lock_guard lock(mutex_);
  wanted_[PathOf(partition)] = partition;
  stale_.insert(PathOf(partition));
  has_news_ = true;
  changed_.notify_all();
}

void EphemeralOwnership::Release(const engine::PartitionId& partition) {
  const std::lock_guard lock(mutex_);
  wanted_.erase(PathOf(partition));
  seats_.erase(partition);
  published_ = nullptr;
  stale_.insert(PathOf(partition));
  has_news_ = true;
  changed_.notify_all();
}

std::shared_ptr<const engine::Fleet> EphemeralOwnership::fleet() {
  const std::lock_guard lock(mutex_);
  if (published_ == nullptr) published_ = std::make_shared<const engine::Fleet>(engine::Fleet{.seats = seats_});
  return published_;
}

absl::Status EphemeralOwnership::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

absl::Status EphemeralOwnership::Close(engine::Time deadline) {
  std::unique_lock lock(mutex_);
  closing_ = has_news_ = true;
  lease_end_ = engine::Time::min();
  changed_.notify_all();
  changed_.wait_until(lock, deadline, [&] { return closed_.has_value(); });
  return closed_.value_or(absl::UnavailableError("ZooKeeper does not answer"));
}

std::string EphemeralOwnership::PathOf(const engine::PartitionId& partition) const {
  return folder_ + "/" + partition.ToString();
}

void EphemeralOwnership::OnEvent(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (!path.empty()) stale_.insert(path);
  has_news_ = true;
  changed_.notify_all();
}

void EphemeralOwnership::Run() {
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
  lock.lock();
  closed_ = connected ? absl::OkStatus() : absl::UnavailableError("ZooKeeper is away");
  changed_.notify_all();
}

void EphemeralOwnership::TendSession() {
  if (session_ != nullptr && session_->state() == Session::State::kConnected) RenewLease();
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
    ReconcileNodes();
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
  if (!session_->Ping().ok()) return;
  last_answer_ = sent;
  const std::lock_guard lock(mutex_);
  if (closing_) return;
  // The server heard of us after `sent`, and waits a whole timeout from then. The rest is a margin
  // for the call that is running when the lease ends.
  const engine::Time before = lease_end_.exchange(sent + session_->timeout() * 2 / 3);
  if (before <= steady_clock::now()) wake_();
}

void EphemeralOwnership::ReconcileNodes() {
  std::unique_lock lock(mutex_);
  while (!stale_.empty() && !closing_ &&
         steady_clock::now() < last_answer_ + session_->timeout() / 3) {
    const std::string path = stale_.extract(stale_.begin()).value();
    const bool wanted = wanted_.contains(path);
    lock.unlock();
    absl::StatusOr<engine::Seat> seat = engine::Seat();
    if (wanted) {
      seat = Acquire(path);
    } else if (const absl::Status vacated = Vacate(path); !vacated.ok()) {
      seat = vacated;
    }
    lock.lock();
    if (!seat.ok()) {
      stale_.insert(path);
      if (!absl::IsUnavailable(seat.status())) failure_.Update(seat.status());
      break;
    }
    if (const auto still = wanted_.find(path); still != wanted_.end()) {
      seats_[still->second] = *seat;
      published_ = nullptr;
    }
  }
  // Once for the lot, so that the engine takes the partitions together.
  if (published_ == nullptr || !failure_.ok()) wake_();
}

// Whatever a create answers, the node says whose it is: a lost reply must not make us wait for
// ourselves.
absl::StatusOr<engine::Seat> EphemeralOwnership::Acquire(const std::string& path) {
  absl::StatusOr<Session::Node> node = session_->Read(path, true);
  while (absl::IsNotFound(node.status())) {
    tenures_.erase(path);
    const absl::Status created = session_->CreateEphemeral(path, OwnNodeData());
    // NotFound means that someone is deleting the folders.
    if (!created.ok() && !absl::IsAlreadyExists(created) && !absl::IsNotFound(created))
      return created;
    node = session_->Read(path, true);
  }
  if (!node.ok()) return node.status();
  if (!node->ours) {
    tenures_.erase(path);
    return engine::Seat{.holder = HolderIn(node->data)};
  }
  return engine::Seat{.tenure = tenures_.try_emplace(path, ++last_tenure_).first->second};
}

absl::Status EphemeralOwnership::Vacate(const std::string& path) {
  tenures_.erase(path);
  const absl::StatusOr<Session::Node> node = session_->Read(path, false);
  const absl::Status status = node.ok() && node->ours ? session_->Delete(path) : node.status();
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

void EphemeralOwnership::EndSession() {
  {
    const std::lock_guard lock(mutex_);
    lease_end_ = engine::Time::min();
    // On closing, the engine is done with its seats, and has not lost them.
    if (!closing_) seats_.clear();
    published_ = nullptr;
    for (const auto& [path, partition] : wanted_) stale_.insert(path);
  }
  wake_();
  tenures_.clear();
  session_.reset();
}

}  // namespace piste::zookeeper
