#include "engine/sharing/crew.h"

#include <algorithm>
#include <utility>

#include "engine/sharing/assignment.h"

namespace piste::engine {
namespace {

auto CountOwned(const Orders& orders) {
  return std::ranges::count_if(orders.duties,
                               [](const auto& duty) { return duty.second == Duty::kOwn; });
}

}  // namespace

Crew::Crew(const Plan& plan, Ownership& ownership, Disk* disk, std::string host, int32_t pid,
           std::function<void()> wake_all)
    : policy_(plan.policy),
      ownership_(ownership),
      disk_(disk),
      wake_all_(std::move(wake_all)),
      memory_(policy_.table_bytes),
      ending_(policy_.workers, wake_all_),
      skips_(plan),
      // With --until-end it takes whatever is free, and the others must not count on it.
      self_{.host = std::move(host),
            .pid = pid,
            .workers = policy_.workers,
            .pinned = policy_.partitions,
            .cached = disk != nullptr ? disk->Inheritance() : std::set<PartitionId>(),
            .leaving = policy_.until_end} {
  Orders first{.fleet = std::make_shared<const Fleet>()};
  const bool insists = policy_.until_end || !self_.pinned.empty();
  for (const Stream& stream : plan.streams) {
    join_checks_.try_emplace(stream.wiring.name, plan, stream);
    for (const ViewPlan& view : stream.views) {
      if (view.global) global_views_.try_emplace(view.name(), wake_all_);
    }
    self_.processors[stream.wiring.name] = stream.partitions;
    for (PartitionId id{stream.wiring.name, 0}; id.number < stream.partitions; ++id.number) {
      if (self_.Runs(id)) first.duties[id] = insists ? Duty::kOwn : Duty::kNone;
    }
  }
  orders_ = std::make_shared<const Orders>(std::move(first));
  self_.http = plan.http_address;
  ownership_.Announce(self_);
}

// It needs no lock, as it reads only what never changes.
bool Crew::Runs(int32_t worker, const PartitionId& partition) const {
  return self_.Runs(partition) && self_.WorkerOf(partition) == worker;
}

JoinCheck* Crew::JoinCheckOf(const std::string& processor) {
  const auto check = join_checks_.find(processor);
  return check != join_checks_.end() ? &check->second : nullptr;
}

std::shared_ptr<const Orders> Crew::orders() {
  const std::lock_guard lock(mutex_);
  if (auto fleet = ownership_.fleet(); fleet != orders_->fleet) Reconsider(fleet);
  return orders_;
}

void Crew::Reconsider(const std::shared_ptr<const Fleet>& fleet) {
  const bool insists = policy_.until_end || (!self_.pinned.empty() && !self_.leaving);
  // While the fleet is out of sight, the warm copies are worth keeping.
  const bool as_before = insists || !fleet->members.contains(fleet->self);
  Orders next{fleet, as_before ? orders_->duties : DutiesIn(*fleet), self_.leaving};
  if (self_.full && CountOwned(next) < CountOwned(*orders_)) self_.full = announced_ = false;
  orders_ = std::make_shared<const Orders>(std::move(next));
}

std::map<PartitionId, Duty> Crew::DutiesIn(Fleet fleet) const {
  fleet.members[fleet.self].leaving = self_.leaving;
  Assignment assignment = Assign(fleet, policy_.standbys);
  std::map<PartitionId, Duty> duties = orders_->duties;
  for (auto& [partition, duty] : duties) {
    const Placement& placement = assignment[partition];
    duty = placement.owner == fleet.self              ? Duty::kOwn
           : placement.followers.contains(fleet.self) ? Duty::kFollow
                                                      : Duty::kNone;
  }
  return duties;
}

void Crew::NoteCopy(const PartitionId& partition, Warmth warmth) {
  const std::lock_guard lock(mutex_);
  self_.cached.erase(partition);
  if (warmth == Warmth::kCold) {
    self_.copies.erase(partition);
  } else {
    self_.copies[partition] = warmth;
  }
  announced_ = false;
}

void Crew::NoteFull() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(self_.full, true)) announced_ = false;
}

void Crew::Announce() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(announced_, true)) return;
  ownership_.Announce(self_);
  if (disk_ != nullptr && !self_.copies.empty()) disk_->Bequeath(self_);
}

void Crew::Leave() {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(self_.leaving, true)) return;
    ownership_.Announce(self_);
    Reconsider(ownership_.fleet());
  }
  wake_all_();
}

}  // namespace piste::engine
