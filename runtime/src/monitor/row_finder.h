#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>

#include "kafka/options.h"
#include "monitor/board.h"
#include "monitor/documents.h"

namespace piste::monitor {

using Parameters = std::multimap<std::string, std::string>;

// Answers /state: finds the partition that has a key, and asks its worker. Any thread may call it.
class RowFinder {
 public:
  // They wait for checkpoints, and must leave the server some threads for its probes.
  static constexpr int kMostAtOnce = 16;

  RowFinder(const Board& board, kafka::Partitioner partitioner)
      : board_(board), partitioner_(partitioner) {}

  Response Find(const Parameters& parameters);
  // Ends the waits.
  void Close() { closed_ = true; }

 private:
  struct Query {
    std::string processor;
    int32_t partitions;
    stored::State table;
    std::string key;
    std::optional<int32_t> partition;
  };

  absl::StatusOr<Query> Parse(const Parameters& parameters) const;
  Response Search(const Query& query) const;
  std::map<PartitionId, Found> Ask(const Query& query, const Picture& picture,
                                   const std::vector<PartitionId>& partitions) const;
  Found Await(LookUp& look_up) const;

  const Board& board_;
  const kafka::Partitioner partitioner_;
  std::atomic<int> under_way_ = 0;
  std::atomic<bool> closed_ = false;
};

}  // namespace piste::monitor
