// What the engine needs of ZooKeeper. No call blocks, and no result depends on the answers being
// true: they only keep processes from getting in each other's way.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace piste::engine {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;

struct PartitionId {
  std::string processor;
  int32_t number;

  auto operator<=>(const PartitionId&) const = default;
  std::string ToString() const { return processor + "/" + std::to_string(number); }
};

struct Seat {
  // 0 while another process holds the seat. Otherwise it differs for each time that we win it.
  uint64_t tenure = 0;
  std::string holder;

  bool operator==(const Seat&) const = default;
};

using Seats = std::map<PartitionId, Seat>;

class Ownership {
 public:
  virtual ~Ownership() = default;

  // Goes on trying to hold the partition's seat, also after losing it, until Release.
  virtual void Want(const PartitionId& partition) = 0;
  virtual void Release(const PartitionId& partition) = 0;

  // What is known of the wanted seats. The pointer changes when they do.
  virtual std::shared_ptr<const Seats> seats() = 0;
  // Until then, nobody else can have won a seat that we hold.
  virtual Time lease_end() = 0;
};

}  // namespace piste::engine
