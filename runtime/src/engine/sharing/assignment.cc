#include "engine/sharing/assignment.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "engine/sharing/roster.h"
#include "engine/sharing/spread.h"

namespace piste::engine {
namespace {

bool Has(const std::vector<int>& members, int member) {
  return std::ranges::find(members, member) != members.end();
}

class Planner {
 public:
  Planner(const Fleet& fleet, int standbys)
      : roster_(fleet),
        standbys_(std::max(standbys, 0)),
        owned_(roster_),
        followed_(roster_.processes.size()),
        destinations_(roster_.partitions.size()),
        heirs_(roster_.partitions.size(), kNobody) {}

  Assignment Plan() {
    PlacePinned();
    PlaceShared();
    if (standbys_ > 0) ChooseHeirs();

    Assignment assignment;
    for (int index = 0; index < std::ssize(roster_.partitions); ++index) {
      const PartitionId& id = roster_.partitions[index].id;
      const auto runs = [&](const auto& process) { return process.member->Runs(id); };
      if (destinations_[index].target == kNobody && std::ranges::none_of(roster_.processes, runs))
        continue;
      Placement& placement = assignment.emplace_hint(assignment.end(), id, Placement{})->second;
      const int owner = Owner(index);
      if (owner != kNobody) placement.owner = *roster_.processes[owner].name;
      for (const int follower : Followers(index, owner))
        placement.followers.insert(*roster_.processes[follower].name);
    }
    return assignment;
  }

 private:
  using Partition = Roster::Partition;

  void PlacePinned() {
    for (int index = 0; index < std::ssize(roster_.partitions); ++index) {
      const Partition& partition = roster_.partitions[index];
      if (partition.pinned.empty()) continue;
      const int best = std::ranges::min(partition.pinned, {}, [&](int member) {
        return std::tuple(member != partition.holder, Coldness(partition, member),
                          ForEachWorker(owned_.totals, member));
      });
      destinations_[index] = {index, best, best};
      ++owned_.totals[best];
    }
  }

  void PlaceShared() {
    std::vector<Batch> batches;
    for (const Roster::Processor& processor : roster_.processors) {
      batches.push_back({.members = processor.sharers});
      for (int index = processor.first; index < processor.end; ++index) {
        if (roster_.partitions[index].pinned.empty()) batches.back().partitions.push_back(index);
      }
    }
    for (const Destination& destination : Spread(roster_, owned_, batches, Holders::kCount)) {
      destinations_[destination.partition] = destination;
      owned_.Add(roster_, destination.target, roster_.partitions[destination.partition]);
    }
  }

  // A partition's heir is its first standby: where an even fleet would have it if its owner died.
  void ChooseHeirs() {
    std::vector<std::vector<int>> estates(roster_.processes.size());
    for (int index = 0; index < std::ssize(roster_.partitions); ++index) {
      const int target = destinations_[index].target;
      if (target != kNobody && roster_.partitions[index].pinned.size() < 2)
        estates[target].push_back(index);
    }
    for (int owner = 0; owner < std::ssize(estates); ++owner) {
      std::vector<Batch> batches;
      int processor = -1;
      for (const int index : estates[owner]) {
        if (processor != roster_.partitions[index].processor) {
          processor = roster_.partitions[index].processor;
          batches.push_back({.members = Survivors(roster_.processors[processor], owner)});
        }
        batches.back().partitions.push_back(index);
      }
      for (const Destination& heir : Spread(roster_, owned_, batches, Holders::kIgnore)) {
        heirs_[heir.partition] = heir.target;
        ++followed_[heir.target];
      }
    }
  }

  // Those that can stand by for an owner, with those that follow least in front.
  std::vector<int> Survivors(const Roster::Processor& processor, int owner) const {
    std::vector<int> members = processor.sharers;
    std::erase_if(members, [&](int m) { return m == owner || roster_.member(m).full; });
    const auto near = [&](int member) { return SameHost(member, owner); };
    if (!std::ranges::all_of(members, near)) std::erase_if(members, near);
    std::ranges::stable_sort(members, {}, [&](int m) { return ForEachWorker(followed_, m); });
    return members;
  }

  int Owner(int index) const {
    const Partition& partition = roster_.partitions[index];
    const Destination& destination = destinations_[index];
    if (partition.free || destination.target == kNobody) return destination.refuge;
    if (partition.holder == kNobody) return kNobody;
    if (IsWarm(partition, destination.target)) return destination.target;
    // The refuge is the holder itself, unless that is leaving or must yield to a pinned process.
    return IsWarm(partition, destination.refuge) ? destination.refuge : partition.holder;
  }

  std::vector<int> Followers(int index, int owner) {
    const Partition& partition = roster_.partitions[index];
    const int target = destinations_[index].target;
    if (target == kNobody) return {};
    std::vector<int> followers = partition.pinned;
    if (followers.empty()) followers.push_back(target);
    std::erase(followers, owner);

    const auto eligible = [&](int member) {
      return member != owner && partition.warmth[member] && !roster_.member(member).full &&
             !Has(followers, member);
    };
    // While a planned move's taker counts as the standby, the heir starts no copy, but keeps one.
    const int heir = heirs_[index];
    if (heir != kNobody && eligible(heir) &&
        (std::ssize(followers) < standbys_ || partition.warmth[heir] >= Warmth::kWarming)) {
      followers.push_back(heir);
    }
    while (std::ssize(followers) < standbys_) {
      const int spare = BestSpare(partition, target, eligible);
      if (spare == kNobody) break;
      followers.push_back(spare);
      ++followed_[spare];
    }
    // Warm copies stay until those that replace them are warm.
    const auto warm = [&](int member) { return IsWarm(partition, member); };
    for (const int member : partition.copies) {
      if (warm(member) && eligible(member) && std::ranges::count_if(followers, warm) < standbys_)
        followers.push_back(member);
    }
    return followers;
  }

  template <class Filter>
  int BestSpare(const Partition& partition, int target, Filter eligible) const {
    const auto rank = [&](int member) {
      return std::tuple(SameHost(member, target), Coldness(partition, member),
                        ForEachWorker(followed_, member));
    };
    int best = kNobody;
    for (const int member : roster_.processors[partition.processor].sharers) {
      if (eligible(member) && (best == kNobody || rank(member) < rank(best))) best = member;
    }
    return best;
  }

  static bool IsWarm(const Partition& partition, int member) {
    return partition.warmth[member] == Warmth::kWarm;
  }
  static int Coldness(const Partition& partition, int member) {
    return -static_cast<int>(*partition.warmth[member]);
  }
  bool SameHost(int one, int other) const {
    return roster_.processes[one].host == roster_.processes[other].host;
  }
  double ForEachWorker(const std::vector<int>& counts, int member) const {
    return (counts[member] + 0.5) / roster_.member(member).workers;
  }

  const Roster roster_;
  const int standbys_;
  // What members will own once all moves are done, and how many standbys they have been given.
  Load owned_;
  std::vector<int> followed_;
  // By partition.
  std::vector<Destination> destinations_;
  std::vector<int> heirs_;
};

}  // namespace

Assignment Assign(const Fleet& fleet, int standbys) { return Planner(fleet, standbys).Plan(); }

}  // namespace piste::engine
