// Judges feature_job's results, by working them out from its input.
//
//   feature_check table|ttl|timers|windows INPUT JOURNAL
//   feature_check failing INPUT JOURNAL DEAD_LETTERS
//   feature_check view|global-view INPUT JOURNAL VIEW
//   feature_check counts INPUT OUTPUT WINDOW_MS

#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "feature_rules.h"
#include "load/client.h"
#include "payments.pb.h"

namespace {

using namespace std::string_view_literals;
using load::Record;
using piste::examples::Balance;
using piste::examples::Payment;

constexpr std::string_view kRowPrefix = "Rtotals\0"sv;
constexpr size_t kAccountBytes = "acct00000000"sv.size();
constexpr size_t kStampBytes = 8;

struct Row {
  int64_t cents = 0;
  int64_t count = 0;
  int64_t due_ms = 0;
  bool operator==(const Row&) const = default;
};

// By the account's number, which is much quicker than a hash map of ten million.
using Rows = std::vector<Row>;

template <class T>
T& At(std::vector<T>& items, size_t index) {
  if (index >= items.size()) items.resize(index + 1);
  return items[index];
}

size_t Number(std::string_view digits) {
  size_t number = 0;
  if (absl::SimpleAtoi(std::string(digits), &number)) return number;
  throw std::runtime_error("not a number: " + std::string(digits));
}

size_t Account(std::string_view key) {
  return Number(key.substr(0, kAccountBytes).substr("acct"sv.size()));
}

void Decode(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw std::runtime_error("an undecodable record");
  }
}

Row DecodeRow(std::string_view bytes) {
  Balance balance;
  Decode(bytes, balance);
  return {.cents = balance.cents(), .count = balance.count()};
}

void Read(const std::string& topic, load::Reader::Visitor visit) {
  load::Reader(topic).ReadToEnd(visit, load::Seconds(60));
}

void ReadPayments(const std::string& topic,
                  absl::FunctionRef<void(const Record&, const Payment&)> visit) {
  Payment payment;
  Read(topic, [&](const Record& record) {
    Decode(record.value.value_or(""), payment);
    visit(record, payment);
  });
}

void RequireSame(Rows expected, Rows found, const std::string& what) {
  if (expected.empty()) throw std::runtime_error("nothing to check for " + what);
  const auto describe = [](const Row& row) {
    return absl::StrCat(row.cents, " cents in ", row.count, " payments, due at ", row.due_ms);
  };
  for (size_t i = 0; i < std::max(expected.size(), found.size()); ++i) {
    if (At(expected, i) == At(found, i)) continue;
    throw std::runtime_error(absl::StrCat(what, " of account ", i, " is ", describe(found[i]),
                                          ", not ", describe(expected[i])));
  }
}

Row StoredRow(const std::string& job, std::string_view bytes) {
  if (job != "ttl" && job != "timers" && job != "windows") return DecodeRow(bytes);
  const std::string_view stamp = bytes.substr(bytes.size() - kStampBytes);
  Row row = DecodeRow(bytes.substr(0, bytes.size() - kStampBytes));
  if (job == "timers") {
    for (const char byte : stamp) row.due_ms = row.due_ms * 256 + static_cast<uint8_t>(byte);
  }
  return row;
}

// A Value's row counts as that of account 0.
Rows ReadJournal(const std::string& job, const std::string& journal) {
  Rows rows;
  Read(journal, [&](const Record& record) {
    if (!record.key.starts_with(kRowPrefix)) return;
    const std::string_view key = record.key.substr(kRowPrefix.size());
    At(rows, key.empty() ? 0 : Account(key)) = record.value ? StoredRow(job, *record.value) : Row();
  });
  return rows;
}

std::string Letter(const Record& record) {
  return std::string(record.key).append(" ").append(record.value.value_or(""));
}

void CheckRows(const std::string& job, const std::string& input, const std::string& journal,
               const std::string& dead_letters) {
  const bool fails = job == "failing";
  const bool replaces = job == "timers";
  Rows rows;
  std::vector<std::string> refused;
  ReadPayments(input, [&](const Record& record, const Payment& payment) {
    Row& row = At(rows, Account(record.key));
    if (fails && bench::IsRefused(payment.cents(), row.count == 0)) {
      refused.push_back(Letter(record));
      return;
    }
    if (replaces) row = {.due_ms = payment.time_ms() + bench::kTimerDelayMs};
    row.cents += payment.cents();
    ++row.count;
  });
  RequireSame(std::move(rows), ReadJournal(job, journal), "the row");
  if (!fails) return;

  std::vector<std::string> letters;
  Read(dead_letters, [&](const Record& record) { letters.push_back(Letter(record)); });
  if (letters != refused) {
    throw std::runtime_error(absl::StrCat("the ", letters.size(), " dead letters are not the ",
                                          refused.size(), " refused payments, in order"));
  }
}

void CheckLookUps(const std::string& input, const std::string& journal, const std::string& view) {
  std::vector<int64_t> cents;
  ReadPayments(view, [&](const Record& record, const Payment& payment) {
    At(cents, Account(record.key)) = payment.cents();
  });
  Row sum;
  Read(input, [&](const Record& record) {
    sum.cents += cents.at(Account(record.key));
    ++sum.count;
  });
  RequireSame({sum}, ReadJournal("view", journal), "the sum");
}

// Every window but the last must have been published, once.
void CheckCounts(const std::string& input, const std::string& output, size_t window_ms) {
  if (window_ms == 0) throw std::runtime_error("WINDOW_MS must be above 0");
  std::vector<Rows> closed;
  ReadPayments(input, [&](const Record& record, const Payment& payment) {
    ++At(At(closed, payment.time_ms() / window_ms), Account(record.key)).count;
  });
  if (closed.size() < 2) throw std::runtime_error("nothing to check: no window closes");
  closed.pop_back();

  std::vector<Rows> published;
  Read(output, [&](const Record& record) {
    const size_t start = Number(record.key.substr(kAccountBytes + 1));
    const bool is_closed = start % window_ms == 0 && start / window_ms < closed.size();
    if (!is_closed) throw std::runtime_error(std::string(record.key) + " is no closed window");
    Row& row = At(At(published, start / window_ms), Account(record.key));
    if (row != Row()) throw std::runtime_error(std::string(record.key) + " is published twice");
    row = DecodeRow(record.value.value_or(""));
    if (row == Row()) throw std::runtime_error(std::string(record.key) + " is empty");
  });
  for (size_t i = 0; i < closed.size(); ++i) {
    RequireSame(closed[i], At(published, i), absl::StrCat("window ", i));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 && argc != 5) {
    std::cerr << "usage: feature_check JOB INPUT RESULT [DEAD_LETTERS | VIEW | WINDOW_MS]\n";
    return 2;
  }
  try {
    const std::string job = argv[1];
    const std::string detail = argc == 5 ? argv[4] : "";
    if (job == "counts") {
      CheckCounts(argv[2], argv[3], Number(detail));
    } else if (job.ends_with("view")) {
      CheckLookUps(argv[2], argv[3], detail);
    } else {
      CheckRows(job, argv[2], argv[3], detail);
    }
  } catch (const std::exception& error) {
    std::cerr << "feature_check: " << error.what() << "\n";
    return 1;
  }
  return 0;
}
