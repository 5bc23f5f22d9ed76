#include "zookeeper/standing.h"

#include <utility>

namespace piste::zookeeper {

Standing::Standing(std::string self) : fleet_{.self = std::move(self)} {}

bool Standing::Announce(const engine::Member& self) {
  return std::exchange(wishes_.self, self) != self;
}

bool Standing::Want(const engine::PartitionId& partition) {
  return wishes_.seats.insert(partition).second;
}

bool Standing::Release(const engine::PartitionId& partition) {
  if (wins_.erase(partition) > 0) {
    fleet_.seats.erase(partition);
    published_ = nullptr;
  }
  return wishes_.seats.erase(partition) > 0;
}

bool Standing::Show(engine::Fleet seen, const Wishes& granted) {
  if (granted.seats != wishes_.seats) return false;
  std::map<engine::PartitionId, Win> wins;
  for (auto& [partition, seat] : seen.seats) {
    if (seat.tenure == 0) continue;
    const auto earlier = wins_.find(partition);
    const bool kept = earlier != wins_.end() && earlier->second.node == seat.tenure;
    const Win win = kept ? earlier->second : Win{seat.tenure, ++last_tenure_};
    wins.emplace(partition, win);
    seat.tenure = win.tenure;
  }
  wins_ = std::move(wins);
  return Replace(std::move(seen));
}

void Standing::Outdate() {
  if (fleet_.members.erase(fleet_.self) > 0) published_ = nullptr;
}

void Standing::LoseAll() {
  wins_.clear();
  Replace({.self = fleet_.self});
}

bool Standing::Replace(engine::Fleet fleet) {
  if (fleet == fleet_) return false;
  fleet_ = std::move(fleet);
  published_ = nullptr;
  return true;
}

std::shared_ptr<const engine::Fleet> Standing::fleet() {
  if (published_ == nullptr) published_ = std::make_shared<const engine::Fleet>(fleet_);
  return published_;
}

}  // namespace piste::zookeeper
