#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/ports/log.h"

namespace piste::kafka {

// What a producer may send in one round, before it waits for the brokers. librdkafka has one batch
// under way for a partition, and spins while a second waits behind it. So a round has for each
// partition one batch, or else a few large records.
class Ration {
 public:
  struct Amount {
    size_t records = 0;
    size_t bytes = 0;
  };

  explicit Ration(Amount batch_limits) : limits_(batch_limits) {}

  std::span<Amount> SharesOf(const std::string& topic, size_t partitions) {
    return shares_.try_emplace(topic, partitions).first->second;
  }

  // A refused record is counted too, so that no later one can pass it.
  bool Admit(const engine::Record& record, Amount& share) const {
    share.bytes +=
        kRecordOverhead + record.key.size() + record.value.size() + record.packed_headers.size();
    ++share.records;
    return share.records <= kAlwaysUnderWay ||
           (share.records <= limits_.records && share.bytes <= limits_.bytes);
  }

 private:
  // librdkafka sends so many records without waiting, in however many batches.
  static constexpr size_t kAlwaysUnderWay = 5;
  // About what a record takes in a batch, besides its own bytes.
  static constexpr size_t kRecordOverhead = 16;

  Amount limits_;
  std::map<std::string, std::vector<Amount>> shares_;
};

}  // namespace piste::kafka
