#include "admin/loan.h"

#include <algorithm>
#include <utility>

#include "admin/journal.h"
#include "engine/ports/call_pool.h"
#include "engine/takeover/journal_marks.h"
#include "engine/takeover/takeover.h"

namespace piste::admin {
namespace {

// A command calls no handler.
class NoCalls final : public engine::CallPool {
  bool has_room(const engine::Stream& /*stream*/) const override { return false; }
  std::unique_ptr<engine::Errand> Start(const engine::Stream& /*stream*/,
                                        std::function<void()> /*call*/) override {
    return nullptr;
  }
} no_calls;

bool BorrowsAny(const engine::Member& member, const std::vector<PartitionId>& partitions) {
  return std::ranges::any_of(partitions, [&](const PartitionId& partition) {
    return member.borrowed.contains(partition);
  });
}

// Of two commands that have come at once and each hold some of the seats, one must give way.
bool MustYield(const engine::Fleet& fleet, const std::vector<PartitionId>& partitions) {
  return std::ranges::any_of(fleet.members, [&](const auto& member) {
    return member.first < fleet.self && BorrowsAny(member.second, partitions);
  });
}

}  // namespace

Loan::Loan(Connection& app, std::vector<PartitionId> partitions)
    : app_(app), partitions_(std::move(partitions)), plan_(app.plan()) {}

Loan::~Loan() {
  if (ownership_ == nullptr) return;
  FreeSeats();
  ownership_->Announce(app_.Onlooker());
}

absl::StatusOr<std::unique_ptr<Loan>> Loan::Take(Connection& app, const Terms& terms) {
  std::unique_ptr<Loan> loan(new Loan(app, terms.partitions));
  PISTE_RETURN_IF_ERROR(loan->Prepare(terms));
  PISTE_RETURN_IF_ERROR(loan->AwaitEarlierLoans());
  PISTE_RETURN_IF_ERROR(loan->TakeSeats());
  PISTE_RETURN_IF_ERROR(loan->Claim());
  PISTE_RETURN_IF_ERROR(app.Refresh());
  if (terms.with_journals) PISTE_RETURN_IF_ERROR(loan->StartJournals());
  return loan;
}

// All that is slow comes before the owners are disturbed.
absl::Status Loan::Prepare(const Terms& terms) {
  Servers& servers = app_.servers();
  std::set<std::string> names(terms.topics.begin(), terms.topics.end());
  names.insert(plan_.claims.topic);
  for (const PartitionId& partition : partitions_) {
    if (terms.with_journals) names.insert(app_.JournalOf(partition.processor));
  }
  PISTE_ASSIGN_OR_RETURN(plan_.topics, servers.catalog().Describe({names.begin(), names.end()}));
  for (const std::string& name : names) {
    if (!plan_.topics.contains(name))
      return absl::NotFoundError(fmt::format("the topic {} does not exist", name));
  }
  PISTE_ASSIGN_OR_RETURN(log_, servers.OpenLog(plan_));
  PISTE_ASSIGN_OR_RETURN(ownership_, servers.Join(plan_.app));
  crew_.emplace(plan_, *ownership_, nullptr, servers.self().host, servers.self().pid, [] {});
  world_.emplace(engine::World{.plan = plan_,
                               .log = *log_,
                               .ownership = *ownership_,
                               .calls = no_calls,
                               .crew = *crew_,
                               .counters = counters_,
                               .unique_id = [&servers] { return servers.UniqueId(); }});
  writer_.emplace(*world_);
  return app_.Await("a transactional producer", [&]() -> absl::StatusOr<bool> {
    const absl::Status advanced = writer_->Advance(/*wanted=*/true);
    if (engine::IsTransient(advanced)) return false;
    PISTE_RETURN_IF_ERROR(advanced);
    return writer_->ready();
  });
}

// Free seats do not show that it is our turn, since a replay frees them for its workers.
absl::Status Loan::AwaitEarlierLoans() {
  PISTE_RETURN_IF_ERROR(app_.Look().status());
  return app_.Await("another command or a replay to finish with these partitions", [&] {
    const std::shared_ptr<const engine::Fleet> fleet = ownership_->fleet();
    return std::ranges::none_of(fleet->members, [&](const auto& member) {
      return member.first != fleet->self && BorrowsAny(member.second, partitions_);
    });
  });
}

absl::Status Loan::TakeSeats() {
  engine::Member self = app_.Onlooker();
  for (const PartitionId& partition : partitions_) {
    int32_t& count = self.processors[partition.processor];
    count = std::max(count, partition.number + 1);
    self.borrowed.insert(partition);
  }
  ownership_->Announce(self);
  std::string awaited;
  bool wanted = false;
  const absl::Status taken = app_.Await("the partitions", [&] {
    const std::shared_ptr<const engine::Fleet> fleet = ownership_->fleet();
    const auto lacking = std::ranges::find_if(partitions_, [&](const PartitionId& partition) {
      return !fleet->seats.contains(partition) || fleet->seats.at(partition).tenure == 0;
    });
    if (lacking == partitions_.end()) return true;
    if (fleet->seats.contains(*lacking)) {
      awaited = fmt::format(
          ": {} keeps {}. It is busy with a slow call or another command, or "
          "was built with an older piste. Try again, or stop it first",
          fleet->seats.at(*lacking).holder, lacking->ToString());
    }
    const bool want = !MustYield(*fleet, partitions_);
    if (std::exchange(wanted, want) == want) return false;
    for (const PartitionId& partition : partitions_)
      want ? ownership_->Want(partition) : ownership_->Release(partition);
    return false;
  });
  return absl::IsDeadlineExceeded(taken) ? absl::DeadlineExceededError(Cause(taken) + awaited)
                                         : taken;
}

absl::Status Loan::Claim() {
  if (partitions_.empty()) return absl::OkStatus();
  PISTE_RETURN_IF_ERROR(app_.Await("the lease", [&] { return leased(); }));
  for (const PartitionId& partition : partitions_)
    claim_keys_[partition] = engine::ClaimKey(partition, world_->unique_id());
  engine::Takeover takeover(*world_, *writer_, claim_keys_);
  return app_.Await("the claims", [&] { return takeover.Advance(leased()); });
}

absl::Status Loan::StartJournals() {
  engine::Transaction starts;
  for (const PartitionId& partition : partitions_) {
    starts.push_back(engine::StartRecord({app_.JournalOf(partition.processor), partition.number},
                                         writer_->id()));
  }
  PISTE_ASSIGN_OR_RETURN(const engine::Receipt receipt,
                         app_.Await("a commit", log_->Commit(std::move(starts))));
  for (const PartitionId& partition : partitions_) {
    const int64_t epoch = receipt[epochs_.size()];
    if (epoch < 0) return absl::UnavailableError("the start record's offset was not reported");
    epochs_[partition] = epoch;
    PISTE_ASSIGN_OR_RETURN(positions_[partition], ReadPosition(app_, partition));
    const auto identity = app_.claims().journals().find(partition);
    if (identity != app_.claims().journals().end() &&
        identity->second.journal_id() != positions_[partition].journal_id()) {
      return Within("the journal " + app_.JournalOf(partition.processor) + " is refused",
                    engine::ReplacedJournal(plan_.app, partition.processor));
    }
  }
  return absl::OkStatus();
}

absl::Status Loan::Commit(Positions positions, engine::Transaction writes) {
  for (auto& [partition, position] : positions) {
    position.set_format(position.has_unfinished() ? engine::kUnfinishedFormat : state::kFormat);
    engine::Write& write = writes.emplace_back();
    write.to = {app_.JournalOf(partition.processor), partition.number};
    write.records.Push({.key = state::EncodeKey({state::JournalKey::kPosition}),
                        .value = position.SerializeAsString()});
  }
  if (writes.empty()) return absl::OkStatus();
  PISTE_RETURN_IF_ERROR(app_.Await("a commit", log_->Commit(std::move(writes))).status());
  for (auto& [partition, position] : positions) positions_[partition] = std::move(position);
  return absl::OkStatus();
}

absl::Status Loan::Append(engine::RecordQueue records) {
  if (records.empty()) return absl::OkStatus();
  return app_.Await("the claims topic", log_->Append({plan_.claims, std::move(records)})).status();
}

absl::Status Loan::Publish() {
  engine::RecordQueue identities;
  std::map<std::string, engine::Offsets> groups;
  for (const auto& [partition, position] : positions_) {
    if (position.journal_id().empty() || position.has_unfinished()) continue;
    if (!app_.claims().journals().contains(partition)) {
      engine::PushJournalIdentity(partition, position.journal_id(), position.partitions(),
                                  identities);
    }
    for (const stored::InputPosition& input : position.inputs()) {
      groups[app_.GroupOf(partition.processor)][{input.topic(), partition.number}] =
          input.next_offset();
    }
  }
  PISTE_RETURN_IF_ERROR(Append(std::move(identities)));
  // Only dashboards read them, and the next owner copies them again, and complains if it cannot.
  for (auto& [group, offsets] : groups) {
    const engine::Reply<> copied = log_->CopyOffsets(group, std::move(offsets));
    PISTE_RETURN_IF_ERROR(app_.Await("the group " + group, [&] { return copied.ready(); }));
  }
  return absl::OkStatus();
}

absl::Status Loan::GiveBack() {
  engine::RecordQueue tombstones;
  for (const auto& [partition, key] : std::exchange(claim_keys_, {})) tombstones.Push({.key = key});
  PISTE_RETURN_IF_ERROR(Append(std::move(tombstones)));
  FreeSeats();
  return absl::OkStatus();
}

void Loan::FreeSeats() {
  for (const PartitionId& partition : partitions_) ownership_->Release(partition);
}

bool Loan::leased() const { return app_.servers().now() < ownership_->lease_end(); }

}  // namespace piste::admin
