// Tests of the balances job, as a user writes them with the test kit.
//
// Arguments: TEST REPEATS RECORDS KEYS. It prints what the repeats cost, or fails on a wrong
// result.

#include <absl/strings/str_cat.h>
#include <piste/testing.h>

#include <cstdint>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

#include "balances/balances.h"
#include "stopwatch.h"

namespace {

enum class Test { kAtOnce, kOneByOne, kCrashes };

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

// Payment N is of N cents, to account N modulo `keys`.
bool IsTotalAfter(int64_t payment, int64_t keys, const Balance& total) {
  const int64_t count = payment / keys + 1;
  return total.count() == count && total.cents() == count * (payment % keys + payment) / 2;
}

void RunTest(Test test, int64_t records, int64_t keys) {
  piste::testing::TestApp app;
  const auto payments = app.Register<Payment>("payments");
  const auto balances = app.Register<Balance>("balances");
  app.Stream<Balances>("balances", {payments}, balances);
  for (int64_t i = 0; i < records; ++i) {
    Payment payment;
    payment.set_cents(i);
    app.Send(payments, absl::StrCat("account-", i % keys), payment);
    if (test == Test::kOneByOne) Require(app.Drain());
  }
  Require(app.Drain());

  int64_t right = 0;
  for (const auto& output : app.Read(balances)) {
    if (!IsTotalAfter(right++, keys, output.value.value()))
      throw std::runtime_error("a balance is wrong");
  }
  if (right != records || std::ssize(app.Rows<Balance>("balances", "totals")) != keys)
    throw std::runtime_error("an output or a row is missing");
  if (test == Test::kCrashes) Require(app.CheckCrashes());
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 5) throw std::invalid_argument("expected TEST REPEATS RECORDS KEYS");
    const std::map<std::string, Test> tests{
        {"at-once", Test::kAtOnce}, {"one-by-one", Test::kOneByOne}, {"crashes", Test::kCrashes}};
    const int64_t repeats = std::stoll(argv[2]);
    const int64_t records = std::stoll(argv[3]);
    const piste::bench::Stopwatch stopwatch;
    for (int64_t i = 0; i < repeats; ++i) RunTest(tests.at(argv[1]), records, std::stoll(argv[4]));
    stopwatch.PrintCost(repeats * records);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "kit_job: " << error.what() << "\n";
    return 1;
  }
}
