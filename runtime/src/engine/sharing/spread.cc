#include "engine/sharing/spread.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/sharing/shares.h"

namespace piste::engine {
namespace {

// A partition. Its places are indexes into its batch's row of shares.
struct Item {
  int index = 0;
  const Roster::Partition* partition = nullptr;
  bool held = false;
  // The places where it can be at once, and their warmth. If all are cold, none is listed.
  std::vector<int> options;
  Warmth warmth = Warmth::kCold;
  int place = kNobody;
  int refuge = kNobody;
};

// What a move takes, cheapest first.
enum class Price { kNothing, kHandover, kCatchingUp, kLoading };

class Spreader {
 public:
  Spreader(const Roster& roster, const Load& base)
      : roster_(roster), base_(base), shares_(roster, base.totals), by_worker_(base.workers) {}

  void Add(const Batch& batch, Holders holders) {
    std::vector<int> place_of(roster_.processes.size(), kNobody);
    Row row(batch.members.size());
    const int processor = roster_.partitions[batch.partitions.front()].processor;
    for (int place = 0; place < std::ssize(row); ++place) {
      const int member = batch.members[place];
      place_of[member] = place;
      row[place] = {.member = member, .fixed = base_.shares[processor][member]};
    }
    std::vector<Item>& items = items_.emplace_back();
    for (const int index : batch.partitions) {
      const auto& warmth = roster_.partitions[index].warmth;
      if (std::ranges::any_of(batch.members, [&](int m) { return warmth[m].has_value(); }))
        items.push_back(MakeItem(index, place_of, holders));
    }
    shares_.AddRow(std::move(row), static_cast<int>(items.size()));
  }

  std::vector<Destination> Solve() {
    // Those with the least choice go first.
    PlaceEach([](const Item& item) { return item.options.size() == 1; });
    PlaceEach([](const Item& item) { return item.options.size() > 1; });
    for (bool eased = true; eased;) {
      eased = false;
      for (size_t row = 0; row < items_.size(); ++row) eased |= Ease(row);
    }
    PlaceEach([](const Item& item) { return item.options.empty(); });
    shares_.Level();

    std::vector<Destination> destinations;
    for (size_t index = 0; index < items_.size(); ++index) {
      Row& row = shares_.row(index);
      MeetQuotas(row, items_[index]);
      for (const Item& item : items_[index])
        destinations.push_back({item.index, row[item.place].member, row[item.refuge].member});
    }
    return destinations;
  }

 private:
  Item MakeItem(int index, const std::vector<int>& place_of, Holders holders) const {
    const Roster::Partition& partition = roster_.partitions[index];
    Item item{.index = index, .partition = &partition};
    item.held = holders == Holders::kCount && partition.holder != kNobody &&
                place_of[partition.holder] != kNobody;
    if (item.held) {
      item.options = {place_of[partition.holder]};
      return item;
    }
    for (const int member : partition.copies) {
      const Warmth warmth = *partition.warmth[member];
      if (place_of[member] == kNobody || warmth < item.warmth) continue;
      if (std::exchange(item.warmth, warmth) < warmth) item.options.clear();
      item.options.push_back(place_of[member]);
    }
    return item;
  }

  int& WorkerLoad(const Share& share, const Item& item) {
    return by_worker_[share.member][roster_.WorkerOf(share.member, *item.partition)];
  }

  void Put(Row& row, Item& item, int place) {
    if (item.place != kNobody) {
      shares_.Count(row[item.place], -1);
      --WorkerLoad(row[item.place], item);
    }
    item.place = item.refuge = place;
    shares_.Count(row[place], 1);
    ++WorkerLoad(row[place], item);
  }

  template <class Filter>
  void PlaceEach(Filter filter) {
    for (size_t index = 0; index < items_.size(); ++index) {
      Row& row = shares_.row(index);
      for (Item& item : items_[index]) {
        if (filter(item)) Put(row, item, LeastLoaded(row, item));
      }
    }
  }

  int LeastLoaded(const Row& row, const Item& item) {
    int best = kNobody;
    std::pair<Shares::Strain, int> least;
    const auto consider = [&](int place) {
      const std::pair load(shares_.OfNext(row[place]), WorkerLoad(row[place], item));
      if (best != kNobody && load >= least) return;
      best = place;
      least = load;
    };
    for (const int place : item.options) consider(place);
    for (int place = 0; item.options.empty() && place < std::ssize(row); ++place) {
      if (item.partition->warmth[row[place].member]) consider(place);
    }
    return best;
  }

  // Evens a row by choosing other options, if that can be done.
  bool Ease(size_t index) {
    Row& row = shares_.row(index);
    std::vector<std::vector<Item*>> movable;
    for (Item& item : items_[index]) {
      if (item.options.size() < 2) continue;
      movable.resize(row.size());
      movable[item.place].push_back(&item);
    }
    bool eased = false;
    for (int giver = 0; giver < std::ssize(movable); ++giver) {
      while (!movable[giver].empty() && Relieve(row, movable, giver)) eased = true;
    }
    return eased;
  }

  // Seeks a chain in which each member passes a partition to the next, and the last is the lighter.
  bool Relieve(Row& row, std::vector<std::vector<Item*>>& movable, int giver) {
    std::vector<Item*> reached_by(row.size());
    std::vector<int> reached = {giver};
    for (size_t next = 0; next < reached.size(); ++next) {
      int place = reached[next];
      if (shares_.OfNext(row[place]) < shares_.OfLast(row[giver])) {
        while (place != giver) {
          Item& item = *reached_by[place];
          std::erase(movable[item.place], &item);
          movable[place].push_back(&item);
          Put(row, item, std::exchange(place, item.place));
        }
        return true;
      }
      for (Item* item : movable[place]) {
        for (const int option : item->options) {
          if (option == giver || reached_by[option] != nullptr) continue;
          reached_by[option] = item;
          reached.push_back(option);
        }
      }
    }
    return false;
  }

  // The cheapest moves go first, and among them those that do most for the workers at both ends.
  // Warming and warm copies count alike, so that the choice stands while they load.
  void MeetQuotas(Row& row, std::vector<Item>& items) {
    std::vector<int> takers(row.size());
    std::iota(takers.begin(), takers.end(), 0);
    const auto sated = [&](int place) { return row[place].count >= row[place].quota; };
    std::erase_if(takers, sated);
    for (const Price price :
         {Price::kNothing, Price::kHandover, Price::kCatchingUp, Price::kLoading}) {
      for (int merit = 2 * kMostMerit; merit >= 0 && !takers.empty(); --merit) {
        for (Item& item : items) {
          if (Offer(row, item, takers, price, merit)) std::erase_if(takers, sated);
        }
      }
    }
  }

  bool Offer(Row& row, Item& item, const std::vector<int>& takers, Price price, int merit) {
    Share& giver = row[item.place];
    if (giver.count <= giver.quota || (item.held && price == Price::kNothing)) return false;
    const int wanted = merit - Crowding(giver.member, WorkerLoad(giver, item));
    if (wanted > kMostMerit) return false;
    for (const int place : takers) {
      Share& taker = row[place];
      const std::optional<Warmth> warmth = item.partition->warmth[taker.member];
      if (!warmth || PriceOf(item, *warmth) > price ||
          kMostMerit - Crowding(taker.member, WorkerLoad(taker, item) + 1) < wanted) {
        continue;
      }
      --giver.count;
      --WorkerLoad(giver, item);
      ++taker.count;
      ++WorkerLoad(taker, item);
      item.place = place;
      if (price == Price::kNothing) item.refuge = place;
      return true;
    }
    return false;
  }

  static Price PriceOf(const Item& item, Warmth warmth) {
    if (!item.held && warmth == item.warmth) return Price::kNothing;
    if (warmth == Warmth::kCached) return Price::kCatchingUp;
    return warmth == Warmth::kCold ? Price::kLoading : Price::kHandover;
  }

  // 0 if each of the member's workers is due that load, 1 if some are, and 2 if none is.
  static constexpr int kMostMerit = 2;
  int Crowding(int member, int64_t load) const {
    const int64_t workers = roster_.member(member).workers;
    if (load * workers <= shares_.total(member)) return 0;
    return (load - 1) * workers < shares_.total(member) ? 1 : kMostMerit;
  }

  const Roster& roster_;
  const Load& base_;
  Shares shares_;
  std::vector<std::vector<int>> by_worker_;
  // By row.
  std::vector<std::vector<Item>> items_;
};

}  // namespace

Load::Load(const Roster& roster)
    : shares(roster.processors.size(), std::vector<int>(roster.processes.size())),
      totals(roster.processes.size()) {
  for (const Roster::Process& process : roster.processes)
    workers.emplace_back(std::min<size_t>(process.member->workers, roster.partitions.size()));
}

void Load::Add(const Roster& roster, int member, const Roster::Partition& partition) {
  ++shares[partition.processor][member];
  ++totals[member];
  ++workers[member][roster.WorkerOf(member, partition)];
}

std::vector<Destination> Spread(const Roster& roster, const Load& base,
                                const std::vector<Batch>& batches, Holders holders) {
  Spreader spreader(roster, base);
  for (const Batch& batch : batches) {
    if (!batch.partitions.empty() && !batch.members.empty()) spreader.Add(batch, holders);
  }
  return spreader.Solve();
}

}  // namespace piste::engine
