#include "ledger.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

namespace {

constexpr size_t kLongestAccount = 200;
constexpr size_t kMostSavedTotals = 100'000;

// Each transaction is one statement, so a frozen owner holds no lock against its successor.
constexpr const char* kClaim = R"(
    INSERT INTO positions (partition, epoch) VALUES ($1, $2)
    ON CONFLICT (partition) DO UPDATE SET epoch = $2 WHERE positions.epoch <= $2
    RETURNING encode(position, 'hex'))";

constexpr const char* kLoad = R"(
    SELECT cents, count FROM totals
    WHERE partition = $1 AND account = convert_from(decode($2, 'hex'), 'UTF8'))";

constexpr const char* kSave = R"(
    WITH owner AS (
      UPDATE positions SET position = decode($3, 'hex') WHERE partition = $1 AND epoch = $2
      RETURNING partition
    ), saved AS (
      INSERT INTO totals
      SELECT convert_from(decode(account, 'hex'), 'UTF8'), partition, cents, count
      FROM owner, unnest($4::text[], $5::bigint[], $6::bigint[]) AS changed (account, cents, count)
      ON CONFLICT (account, partition) DO UPDATE SET cents = excluded.cents, count = excluded.count
    )
    SELECT FROM owner)";

}  // namespace

absl::StatusOr<std::string> Ledger::Restore(piste::Partition& partition) {
  if (absl::Status connected = database_.Connect(); !connected.ok()) return connected;
  const auto rows =
      database_.Query(kClaim, {absl::StrCat(partition.number()), absl::StrCat(partition.epoch())});
  if (!rows.ok()) return rows.status();
  if (rows->empty()) return absl::AbortedError("the database holds a later epoch");
  std::string position;
  const std::string& hex = rows->front()[0];
  for (size_t i = 0; i < hex.size(); i += 2)
    position.push_back(static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16)));
  return position;
}

absl::Status Ledger::Process(const Payment& payment, piste::Context& context) {
  // Whatever the database would refuse must fail here, where it is one record's fault.
  if (context.key().empty() || context.key().size() > kLongestAccount)
    return absl::InvalidArgumentError("the key must be an account of 1 to 200 bytes");
  const auto total = TotalToChange(std::string(context.key()), context.partition());
  if (!total.ok()) return total.status();
  Balance& balance = **total;
  balance.set_cents(balance.cents() + payment.cents());
  balance.set_count(balance.count() + 1);
  return context.Publish(output_, context.key(), balance);
}

absl::Status Ledger::Flush(const piste::Checkpoint& checkpoint) {
  std::string accounts;
  std::string cents;
  std::string counts;
  for (const auto& [account, total] : changed_) {
    const char* comma = accounts.empty() ? "" : ",";
    absl::StrAppend(&accounts, comma, absl::BytesToHexString(account));
    absl::StrAppend(&cents, comma, total.cents());
    absl::StrAppend(&counts, comma, total.count());
  }
  const piste::Partition& partition = checkpoint.partition();
  const auto rows = database_.Query(
      kSave, {absl::StrCat(partition.number()), absl::StrCat(partition.epoch()),
              absl::BytesToHexString(checkpoint.position()), absl::StrCat("{", accounts, "}"),
              absl::StrCat("{", cents, "}"), absl::StrCat("{", counts, "}")});
  if (!rows.ok()) return rows.status();
  if (rows->empty()) return absl::AbortedError("the database holds another epoch");
  if (saved_.size() > kMostSavedTotals) saved_.clear();
  saved_.merge(changed_);
  return absl::OkStatus();
}

absl::StatusOr<Balance*> Ledger::TotalToChange(const std::string& account, int32_t partition) {
  if (const auto found = changed_.find(account); found != changed_.end()) return &found->second;
  if (auto node = saved_.extract(account))
    return &changed_.insert(std::move(node)).position->second;

  const auto rows =
      database_.Query(kLoad, {absl::StrCat(partition), absl::BytesToHexString(account)});
  if (!rows.ok()) return rows.status();
  Balance* total = &changed_[account];
  if (!rows->empty()) {
    total->set_cents(std::stoll(rows->front()[0]));
    total->set_count(std::stoll(rows->front()[1]));
  }
  return total;
}
