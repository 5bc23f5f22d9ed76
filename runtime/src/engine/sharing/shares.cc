#include "engine/sharing/shares.h"

#include <algorithm>
#include <cstdint>

namespace piste::engine {
namespace {

constexpr auto kAny = [](const Share&) { return true; };
constexpr auto kGiving = [](const Share& share) { return share.quota < share.count; };
constexpr auto kTaking = [](const Share& share) { return share.quota > share.count; };

}  // namespace

Shares::Shares(const Roster& roster, std::vector<int> totals)
    : roster_(roster), totals_(std::move(totals)) {}

void Shares::AddRow(Row row, int movable) {
  int64_t partitions = movable;
  int64_t workers = 0;
  for (const Share& share : row) {
    partitions += share.fixed;
    workers += roster_.member(share.member).workers;
  }
  for (Share& share : row) {
    const int64_t scaled = partitions * roster_.member(share.member).workers;
    share.least = static_cast<int>(scaled / workers);
    share.most = share.least + (scaled % workers == 0 ? 0 : 1);
    share.count = share.quota = share.fixed;
  }
  rows_.push_back(std::move(row));
}

// The load is taken at the middle of the partition, which favours neither large nor small members.
Shares::Strain Shares::StrainAt(const Share& share, int more) const {
  const int nth = share.quota + more;
  const int outside = nth <= share.least ? nth - share.least - 1 : std::max(nth - share.most, 0);
  return {outside, (totals_[share.member] + more - 0.5) / roster_.member(share.member).workers};
}

void Shares::Count(Share& share, int change) {
  share.count += change;
  Allow(share, change);
}

void Shares::Allow(Share& share, int change) {
  share.quota += change;
  totals_[share.member] += change;
}

template <class Filter>
Share* Shares::Heaviest(Row& row, Filter filter) const {
  Share* best = nullptr;
  for (Share& share : row) {
    if (share.quota == share.fixed || !filter(share)) continue;
    if (best == nullptr || OfLast(share) >= OfLast(*best)) best = &share;
  }
  return best;
}

template <class Filter>
Share* Shares::Lightest(Row& row, Filter filter) const {
  Share* best = nullptr;
  for (Share& share : row) {
    if (filter(share) && (best == nullptr || OfNext(share) < OfNext(*best))) best = &share;
  }
  return best;
}

// Passes on the one partition that evens the fleet most, if any does.
template <class Givers, class Takers>
bool Shares::Shift(Givers givers, Takers takers) {
  Strain most_relief{0, 0};
  std::pair<Share*, Share*> best;
  for (Row& row : rows_) {
    Share* giver = Heaviest(row, givers);
    Share* taker = giver == nullptr ? nullptr : Lightest(row, takers);
    if (taker == nullptr) continue;
    const Strain relief{OfLast(*giver).first - OfNext(*taker).first,
                        OfLast(*giver).second - OfNext(*taker).second};
    if (relief <= most_relief) continue;
    most_relief = relief;
    best = {giver, taker};
  }
  if (best.first == nullptr) return false;
  Allow(*best.first, -1);
  Allow(*best.second, 1);
  return true;
}

void Shares::Level() {
  // What each processor forces comes first, so that the choices which remain see true totals.
  for (Row& row : rows_) {
    for (Share& share : row) {
      const int quota = std::max(share.fixed, std::clamp(share.count, share.least, share.most));
      Allow(share, quota - share.quota);
    }
  }
  for (Row& row : rows_) {
    int spare = 0;
    for (const Share& share : row) spare += share.count - share.quota;
    for (; spare > 0; --spare) Allow(*Lightest(row, kAny), 1);
    for (; spare < 0; ++spare) Allow(*Heaviest(row, kAny), -1);
  }
  // To change the giver or the taker of a move costs nothing, so a further move is the last resort.
  while (Shift(kAny, kGiving) || Shift(kTaking, kAny) || Shift(kAny, kAny)) {
  }
}

}  // namespace piste::engine
