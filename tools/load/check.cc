#include "load/check.h"

#include <stdexcept>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "load/formats.h"
#include "payments.pb.h"

namespace load {
namespace {

using piste::examples::Balance;
using piste::examples::Payment;

struct Total {
  int64_t cents = 0;
  int64_t count = 0;
  bool operator==(const Total&) const = default;
};

struct Account {
  Total expected;
  Total seen;
  // Each running total's fingerprint is added for the input and subtracted for the output, so a
  // wrong total anywhere in the sequence shows without the sequence being kept.
  uint64_t unmatched = 0;
};

// SplitMix64's finaliser.
uint64_t Scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

uint64_t Fingerprint(const Total& total) { return Scramble(Scramble(total.count) + total.cents); }

std::string Describe(const Total& total) {
  return absl::StrCat(total.cents, " cents in ", total.count, " payments");
}

[[noreturn]] void Fault(const std::string& kind, const std::string& account,
                        const std::string& detail) {
  throw std::runtime_error(absl::StrCat(kind, ": account ", account, " ", detail));
}

// One record, decoded.
struct Entry {
  std::string account;
  Total amount;
  int partition;
  int64_t offset;
};

std::string Place(const Entry& entry) {
  return absl::StrCat("at partition ", entry.partition, " offset ", entry.offset);
}

template <typename Message>
const Message& Decode(const Record& record, const std::string& topic, Message& message) {
  if (!record.value || !Parse(*record.value, message)) {
    throw std::runtime_error(absl::StrCat("undecodable record: ", topic, " partition ",
                                          record.partition, " offset ", record.offset));
  }
  return message;
}

using Accounts = absl::flat_hash_map<std::string, Account>;

// Applies entries to their accounts in order, some at a time so that the cache misses overlap.
template <void (*Apply)(const Entry&, Account&)>
class Postings {
 public:
  explicit Postings(Accounts& accounts) : accounts_(accounts) {}

  void Add(std::string_view account, const Total& amount, const Record& source) {
    waiting_.push_back({std::string(account), amount, source.partition, source.offset});
    accounts_.prefetch(waiting_.back().account);
    if (waiting_.size() == 64) Flush();
  }

  void Flush() {
    for (const Entry& entry : waiting_) Apply(entry, accounts_[entry.account]);
    waiting_.clear();
  }

 private:
  Accounts& accounts_;
  std::vector<Entry> waiting_;
};

void ApplyPayment(const Entry& payment, Account& account) {
  account.expected.cents += payment.amount.cents;
  ++account.expected.count;
  account.unmatched += Fingerprint(account.expected);
}

void ApplyOutput(const Entry& output, Account& account) {
  const int64_t count = output.amount.count;
  if (count > account.expected.count) {
    Fault("extra output", output.account,
          absl::StrCat("has ", account.expected.count, " payments, but a count of ", count, " ",
                       Place(output)));
  }
  if (count != account.seen.count + 1) {
    Fault(count <= account.seen.count ? "repeated output" : "lost or reordered output",
          output.account,
          absl::StrCat("goes from count ", account.seen.count, " to ", count, " ", Place(output)));
  }
  account.seen = output.amount;
  account.unmatched -= Fingerprint(account.seen);
}

void ApplyRow(const Entry& row, Account& account) { account.seen = row.amount; }

Verified ReadPayments(const std::string& input, Seconds patience, Accounts& accounts,
                      int64_t most = INT64_MAX) {
  Verified sums;
  Postings<ApplyPayment> payments(accounts);
  Payment payment;
  Reader(input).ReadToEnd(
      [&](const Record& record) {
        if (sums.payments == most) return;
        const int64_t cents = Decode(record, input, payment).cents();
        payments.Add(record.key, {cents, 1}, record);
        ++sums.payments;
        sums.cents += cents;
      },
      patience);
  payments.Flush();
  if (sums.payments == 0) throw std::runtime_error("nothing to check: " + input + " is empty");
  sums.accounts = std::ssize(accounts);
  return sums;
}

void RequireFinalTotal(const std::string& kind, const std::string& name, const Account& account) {
  if (account.seen == account.expected) return;
  Fault(kind, name,
        absl::StrCat("ends at ", Describe(account.seen), ", not ", Describe(account.expected)));
}

}  // namespace

Verified CheckOutputs(const std::string& input, const std::string& output, Seconds patience,
                      bool so_far) {
  int64_t most = so_far ? 0 : INT64_MAX;
  if (so_far) Reader(output).ReadToEnd([&](const Record&) { ++most; }, patience);
  if (most == 0) throw std::runtime_error("nothing to check: " + output + " is empty");
  Accounts accounts;
  const Verified sums = ReadPayments(input, patience, accounts, most);

  Postings<ApplyOutput> outputs(accounts);
  Balance balance;
  int64_t received = 0;
  const auto take = [&](const Record& record) {
    Decode(record, output, balance);
    outputs.Add(record.key, {balance.cents(), balance.count()}, record);
    ++received;
  };
  Reader reader(output);
  auto last_output = Clock::now();
  while (received < sums.payments && Clock::now() - last_output < patience) {
    if (reader.Poll(take) > 0) last_output = Clock::now();
    outputs.Flush();
  }
  reader.ReadToEnd(take, patience);
  outputs.Flush();

  const std::string lost =
      absl::StrCat("lost output (", received, " of ", sums.payments, " arrived in time)");
  const std::string wrong = "wrong total";
  for (const auto& [name, account] : accounts) {
    RequireFinalTotal(account.seen.count < account.expected.count ? lost : wrong, name, account);
    if (account.unmatched != 0) Fault(wrong, name, "ends right, but was wrong on the way");
  }
  return sums;
}

Verified CheckTotals(const std::string& input, const std::string& changelog,
                     const std::string& key_prefix, Seconds patience) {
  Accounts accounts;
  const Verified sums = ReadPayments(input, patience, accounts);

  Postings<ApplyRow> rows(accounts);
  Balance balance;
  Reader(changelog).ReadToEnd(
      [&](const Record& record) {
        if (!record.key.starts_with(key_prefix)) return;
        balance.Clear();  // A tombstone leaves nothing in the account.
        if (record.value) Decode(record, changelog, balance);
        rows.Add(record.key.substr(key_prefix.size()), {balance.cents(), balance.count()}, record);
      },
      patience);
  rows.Flush();

  const std::string wrong = "wrong total";
  for (const auto& [name, account] : accounts) RequireFinalTotal(wrong, name, account);
  return sums;
}

}  // namespace load
