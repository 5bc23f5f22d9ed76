// A processor's tests need no broker. Link piste::testing.
#include "balances.h"

#include <gtest/gtest.h>

#include <piste/testing.h>

namespace {

class BalancesTest : public ::testing::Test {
 protected:
  BalancesTest() { app.Stream<Balances>("balances", {payments}, balances); }

  void Pay(std::string_view account, int64_t cents) {
    Payment payment;
    payment.set_cents(cents);
    app.Send(payments, account, payment);
  }

  piste::testing::TestApp app;
  piste::Topic<Payment> payments = app.Register<Payment>("payments");
  piste::Topic<Balance> balances = app.Register<Balance>("balances");
};

TEST_F(BalancesTest, PublishesTheRunningTotal) {
  Pay("acct-1", 100);
  Pay("acct-2", 7);
  Pay("acct-1", -30);
  ASSERT_EQ(app.Drain(), absl::OkStatus());

  const auto outputs = app.Read(balances);
  ASSERT_EQ(outputs.size(), 3U);
  EXPECT_EQ(outputs[2].key, "acct-1");
  EXPECT_EQ(outputs[2].value->cents(), 70);
  EXPECT_EQ(app.Rows<Balance>("balances", "totals").at("acct-1").count(), 2);
}

TEST_F(BalancesTest, IsUnharmedByACrashAtAnyRecord) {
  Pay("acct-1", 100);
  Pay("acct-1", -30);
  EXPECT_EQ(app.CheckCrashes(), absl::OkStatus());
}

}  // namespace
