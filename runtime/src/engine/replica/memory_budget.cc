#include "engine/replica/memory_budget.h"

#include <algorithm>

namespace piste::engine {
namespace {

// Rows are given back well before the limit, as some must be written first.
constexpr double kEvictFrom = 0.85;
constexpr double kEvictTo = 0.8;
// Standbys always get this part, and keep the rest of their rows on disk.
constexpr size_t kStandbyPart = 8;
// Tables keep this part, however large the views are.
constexpr size_t kTablesPart = 8;

size_t Beyond(size_t bytes, size_t limit) { return bytes - std::min(bytes, limit); }

size_t PartOf(size_t bytes, double part) {
  return static_cast<size_t>(static_cast<double>(bytes) * part);
}

}  // namespace

MemoryBudget::Account::Account(MemoryBudget& budget) : budget_(budget) {
  ++budget_.pools_[rank_].accounts;
}

MemoryBudget::Account::~Account() {
  Set(rank_, 0);
  --budget_.pools_[rank_].accounts;
}

void MemoryBudget::Account::Set(Rank rank, size_t bytes, size_t resident) {
  if (rank != rank_) {
    Set(rank_, 0);
    ++budget_.pools_[rank].accounts;
    --budget_.pools_[rank_].accounts;
    rank_ = rank;
  }
  // The difference may be negative, which wraps round to the right sum.
  if (bytes != bytes_) budget_.pools_[rank_].bytes += bytes - bytes_;
  if (resident != resident_) budget_.pools_[rank_].resident += resident - resident_;
  bytes_ = bytes;
  resident_ = resident;
}

double MemoryBudget::Account::pressure() const {
  return static_cast<double>(budget_.pools_[rank_].bytes) /
         static_cast<double>(budget_.LimitOf(rank_));
}

size_t MemoryBudget::Account::RoomBelow(double pressure) const {
  return Beyond(PartOf(budget_.LimitOf(rank_), pressure), budget_.pools_[rank_].bytes);
}

size_t MemoryBudget::Account::excess() const {
  if (pressure() <= kEvictFrom) return 0;
  const Pool& pool = budget_.pools_[rank_];
  const size_t goal = PartOf(budget_.LimitOf(rank_), kEvictTo);
  return std::min(Beyond(bytes_, goal / pool.accounts), Beyond(pool.bytes, goal));
}

bool MemoryBudget::Account::overrun_by_resident() const {
  return resident_ > 0 && budget_.pools_[rank_].resident > budget_.LimitOf(rank_);
}

size_t MemoryBudget::LimitOf(Rank rank) const {
  const size_t bytes = bytes_ - std::min<size_t>(unspillable_, MostUnspillable());
  const size_t reserved = bytes / kStandbyPart + 1;
  return bytes - (rank == kOwned ? std::min<size_t>(pools_[kStandby].bytes, reserved)
                                 : std::min<size_t>(pools_[kOwned].bytes, bytes - reserved));
}

size_t MemoryBudget::MostUnspillable() const { return bytes_ - bytes_ / kTablesPart; }

}  // namespace piste::engine
