#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "admin/rewind.h"

namespace piste::admin {

// As the mark of one that is interrupted gives it.
inline std::string ReplayCommand(const Connection& app) { return app.app() + " replay"; }

// What a replay would make of the positions that it finds.
class Rewinding {
 public:
  Rewinding(Connection& app, const ReplayTerms& terms, const engine::Plan& plan)
      : app_(app),
        terms_(terms),
        plan_(plan),
        order_{.id = app.servers().UniqueId(), .publish = terms.publish} {}

  absl::Status AddAll(const Positions& positions);
  absl::Status CheckGaps() const;

  const Positions& positions() const { return positions_; }
  const engine::ReplayOrder& order() const { return order_; }
  const std::vector<std::string>& gaps() const { return gaps_; }

 private:
  absl::Status Add(const PartitionId& partition, const stored::Position& position);
  absl::Status CheckWired(const engine::Stream& stream, const stored::Position& position);
  absl::Status CheckLetters(const PartitionId& partition, const stored::Position& rewound) const;
  absl::StatusOr<int64_t> FindBeginning(const TopicPartition& input,
                                        const stored::InputPosition& mark);
  absl::StatusOr<int64_t> FindEnd(const TopicPartition& input, const Target& to) const;

  Connection& app_;
  const ReplayTerms& terms_;
  const engine::Plan& plan_;
  Positions positions_;
  engine::ReplayOrder order_;
  std::vector<std::string> gaps_;
};

}  // namespace piste::admin
