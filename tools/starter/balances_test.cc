// These need no broker.
#include "balances.h"

#include <gtest/gtest.h>
#include <piste/testing.h>

class BalancesTest : public testing::Test {
 protected:
  BalancesTest() { Wire(app); }

  void Pay(std::string_view account, int64_t cents) {
    Payment payment;
    payment.set_cents(cents);
    app.Send(app.Register<Payment>("payments"), account, payment);
  }

  piste::testing::TestApp app;
};

TEST_F(BalancesTest, AddsUpEachAccountWheneverItCrashes) {
  Pay("north", 500);
  Pay("south", 70);
  Pay("north", -120);
  ASSERT_EQ(app.Drain(), absl::OkStatus());

  const auto accounts = app.Rows<Balance>("balances", "accounts");
  EXPECT_EQ(accounts.at("north").cents(), 380);
  EXPECT_EQ(accounts.at("south").cents(), 70);
  EXPECT_EQ(app.CheckCrashes(), absl::OkStatus());
}

TEST_F(BalancesTest, StopsAtAPaymentWithNoAccount) {
  Pay("", 500);
  EXPECT_FALSE(app.Drain().ok());
}
