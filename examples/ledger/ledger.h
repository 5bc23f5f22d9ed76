// State in your own database: the total of each account in PostgreSQL, published after every
// payment. schema.sql makes the tables.
#pragma once

#include <piste/piste.h>

#include <string>
#include <unordered_map>
#include <utility>

#include "payments.pb.h"
#include "postgres.h"

using piste::examples::Balance;
using piste::examples::Payment;

class Ledger : public piste::DatabaseProcessor<Payment> {
 public:
  Ledger(piste::Topic<Balance> output, absl::Duration timeout)
      : output_(std::move(output)), database_(timeout) {}

  absl::StatusOr<std::string> Restore(piste::Partition& partition) override;
  absl::Status Process(const Payment& payment, piste::Context& context) override;
  absl::Status Flush(const piste::Checkpoint& checkpoint) override;

 private:
  using Totals = std::unordered_map<std::string, Balance>;

  absl::StatusOr<Balance*> TotalToChange(const std::string& account, int32_t partition);

  piste::Topic<Balance> output_;
  Postgres database_;
  Totals changed_;  // Since the last Flush.
  Totals saved_;    // Some of the others, to spare queries.
};
