#include "engine/replica/cache_keeper.h"

#include <algorithm>
#include <utility>

#include "engine/sharing/crew.h"
#include "errors.h"

namespace piste::engine {
namespace {

// Caching a row costs about as much as processing two records.
constexpr uint64_t kRecordsPerSweptRow = 40;
// These are parts of the memory budget.
constexpr double kFillUpTo = 0.6;
constexpr double kPrepareToEvictFrom = 0.7;
// A batch is a part of the state's size, as it counts against the same budget.
constexpr size_t kBatchPart = 8;
constexpr size_t kLeastBatchBytes = 64;
constexpr size_t kUsualBatchBytes = size_t{4} << 20;
constexpr size_t kMostBatchBytes = size_t{32} << 20;

bool IsPartial(const state::JournaledRows& member) { return member.rows().backing().partial(); }

}  // namespace

CacheKeeper::CacheKeeper(const World& world, PartitionId id, state::JournaledState& state,
                         const Progress& progress, Opening opening)
    : world_(world),
      id_(std::move(id)),
      state_(state),
      progress_(progress),
      account_(world.crew.memory()),
      opening_(std::move(opening)) {}

bool CacheKeeper::Open() {
  if (!opening_.ready()) return !opening_.asked();
  absl::StatusOr<std::unique_ptr<Cache>> cache = opening_.Take();
  if (!cache.ok()) {
    GiveUpWriting(cache.status());
    return true;
  }
  cache_ = *std::move(cache);
  writable_ = Attach();
  if (writable_) return true;
  cache_.reset();
  found_.Clear();
  opening_ = world_.disk->Open(id_, Disk::kWipe);
  return false;
}

bool CacheKeeper::Attach() {
  using Table = stored::CacheMark::Table;
  const auto declared = [&](const Table& table) { return state_.Named(table.name()) != nullptr; };
  if (!cache_->mark().empty()) {
    if (!found_.ParseFromString(cache_->mark()) || found_.format() != state::kFormat ||
        !found_.has_anchor() || !std::ranges::all_of(found_.tables(), declared)) {
      return false;
    }
    anchor_ = found_.anchor();
  }
  for (state::JournaledRows& member : state_.members()) {
    const auto table = std::ranges::find(found_.tables(), member.rows().name(), &Table::name);
    member.Attach(*cache_, table != found_.tables().end() ? *table : Table());
  }
  return true;
}

Time CacheKeeper::Advance(const Moment& moment) {
  if (!next_sweep_) next_sweep_ = moment.now + world_.plan.policy.cache_interval;
  if (write_.ready()) {
    if (const absl::Status written = write_.Take(); !written.ok()) GiveUpWriting(written);
    batch_bytes_ = futile_excess_ = 0;
    if (!sweeping_) next_sweep_ = moment.now + world_.plan.policy.cache_interval;
  }
  Account(moment.rank);
  if (!writable_ || busy() || !state_.cache_failure().ok()) return Time::max();

  if (account_.excess() > futile_excess_) {
    Evict();
    Account(moment.rank);
    fill_from_room_ = 2 * account_.RoomBelow(kFillUpTo);
  }
  if (!moment.changing && (sweeping_ || ShouldSweep(moment))) {
    SweepBatch();
    if (!moment.committing) OnCommitted();
    Account(moment.rank);
    return Time::max();
  }
  return moment.now < *next_sweep_ && outdated() ? *next_sweep_ : Time::max();
}

void CacheKeeper::Account(MemoryBudget::Rank rank) {
  size_t resident = 0;
  for (state::JournaledRows& member : state_.members())
    resident += member.rows().unspillable_bytes();
  account_.Set(rank, state_.memory_bytes() + batch_bytes_, resident);
}

void CacheKeeper::Evict() {
  const size_t goal = account_.bytes() - account_.excess();
  const double kept = static_cast<double>(goal) / static_cast<double>(account_.bytes());
  for (state::JournaledRows& member : state_.members()) {
    const auto bytes = static_cast<double>(member.rows().arena().bytes());
    member.rows().Evict(static_cast<size_t>(bytes * kept));
  }
  const size_t left = state_.memory_bytes();
  futile_excess_ = left > goal ? left - goal + left / 32 : 0;
}

bool CacheKeeper::ShouldSweep(const Moment& moment) const {
  if (!outdated()) return false;
  if (account_.pressure() > kPrepareToEvictFrom && ShouldSweepToSpill()) return true;
  if (!progress_.anchor) return false;
  return moment.closing || (moment.now >= *next_sweep_ &&
                            (moment.caught_up || work_ >= kRecordsPerSweptRow * dirty_rows()));
}

bool CacheKeeper::ShouldSweepToSpill() const {
  size_t resident = 0;
  size_t dirty = 0;
  for (state::JournaledRows& member : state_.members()) {
    resident += member.rows().arena().size();
    if (member.rows().may_spill()) dirty += member.rows().backing().dirty_rows();
  }
  const bool spills = futile_excess_ > 0 || resident < state_.rows();
  return spills && dirty > 0 && (account_.excess() > 0 || dirty >= resident / kBatchPart);
}

void CacheKeeper::SweepBatch() {
  first_batch_ = !std::exchange(sweeping_, true);
  const size_t most =
      account_.pressure() > kPrepareToEvictFrom ? kMostBatchBytes : kUsualBatchBytes;
  const size_t bytes = std::clamp(account_.bytes() / kBatchPart, kLeastBatchBytes, most);
  Batch batch;
  bool complete = true;
  const absl::Status swept = Guarded([&] {
    for (state::JournaledRows& member : state_.members()) {
      if (first_batch_) member.rows().StartSweep();
      const absl::StatusOr<bool> done = member.rows().Sweep(bytes, batch.rows);
      if (!done.ok()) return done.status();
      complete &= *done;
      *batch.mark.add_tables() = member.DescribeCache();
    }
    return absl::OkStatus();
  });
  if (!swept.ok()) return GiveUpWriting(swept);
  if (first_batch_) work_ = 0;
  sweeping_ = !complete;
  batch_bytes_ = batch.rows.bytes();
  batch_ = std::move(batch);
}

void CacheKeeper::OnCommitted() {
  if (!batch_) return;
  Batch batch = *std::exchange(batch_, std::nullopt);
  if (first_batch_) sweep_anchor_ = progress_.anchor;
  if (!sweeping_ && sweep_anchor_) anchor_ = sweep_anchor_;
  // Until the journal has shown a position record, these rows may be from another than the rest.
  if (anchor_ && progress_.anchor) *batch.mark.mutable_anchor() = *anchor_;
  batch.mark.set_format(state::kFormat);
  batch.mark.set_end_offset(progress_.end_offset);
  write_ = cache_->Write(std::move(batch.rows), batch.mark.SerializeAsString());
}

bool CacheKeeper::may_fill() const {
  return std::ranges::any_of(state_.members(), IsPartial) &&
         account_.RoomBelow(kFillUpTo) > fill_from_room_ && state_.cache_failure().ok();
}

void CacheKeeper::Fill(size_t rows) {
  if (!may_fill()) return;
  state::RowStore& table = std::ranges::find_if(state_.members(), IsPartial)->rows();
  table.Fill(rows, table.arena().bytes() + account_.RoomBelow(kFillUpTo));
}

bool CacheKeeper::up_to_date() const {
  if (busy()) return false;
  return !writable_ || !progress_.anchor || !state_.cache_failure().ok() ||
         (!sweeping_ && !outdated());
}

bool CacheKeeper::outdated() const {
  if (!progress_.anchor) return dirty_rows() > 0;
  return !anchor_ || anchor_->offset() != progress_.anchor->offset() || dirty_rows() > 0;
}

size_t CacheKeeper::dirty_rows() const {
  size_t rows = 0;
  for (state::JournaledRows& member : state_.members())
    rows += member.rows().backing().dirty_rows();
  return rows;
}

// What it holds can still be read, and the rows that it lacks are never evicted.
void CacheKeeper::GiveUpWriting(const absl::Status& cause) {
  writable_ = false;
  world_.report(Severity::kWarning,
                fmt::format("{}: going on without writing the local cache, so a restart is slower "
                            "and tables cannot spill: {}",
                            id_.ToString(), Cause(cause)));
}

}  // namespace piste::engine
