#pragma once

#include <algorithm>
#include <map>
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

  class OfTopic {
   public:
    // librdkafka has one size of batch for all topics. If this one takes less, only the end of the
    // round keeps a batch small enough.
    OfTopic(Amount batch, size_t partitions, size_t max_record_bytes)
        : limits_{batch.records, std::min(batch.bytes, max_record_bytes)},
          always_admitted_(max_record_bytes < batch.bytes ? 1 : kAlwaysUnderWay),
          asked_(partitions) {}

    // A refused record is counted too, so that no later one can pass it.
    bool Admit(const engine::Record& record, int32_t partition) {
      Amount& asked = asked_[partition];
      asked.bytes +=
          kRecordOverhead + record.key.size() + record.value.size() + record.packed_headers.size();
      ++asked.records;
      return asked.records <= always_admitted_ ||
             (asked.records <= limits_.records && asked.bytes <= limits_.bytes);
    }

   private:
    Amount limits_;
    size_t always_admitted_;
    std::vector<Amount> asked_;
  };

  explicit Ration(Amount batch) : batch_(batch) {}

  OfTopic& For(const std::string& topic, size_t partitions, size_t max_record_bytes) {
    return topics_.try_emplace(topic, batch_, partitions, max_record_bytes).first->second;
  }

 private:
  // librdkafka sends so many records without waiting, in however many batches.
  static constexpr size_t kAlwaysUnderWay = 5;
  // The most that a record takes in a batch, besides its own bytes.
  static constexpr size_t kRecordOverhead = 24;

  Amount batch_;
  std::map<std::string, OfTopic> topics_;
};

}  // namespace piste::kafka
