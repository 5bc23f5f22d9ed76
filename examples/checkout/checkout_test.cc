#include <gtest/gtest.h>

#include <piste/testing.h>

#include "billing.h"
#include "shop.h"

namespace checkout {
namespace {

// Both services run in the one TestApp.
class CheckoutTest : public ::testing::Test {
 protected:
  CheckoutTest() {
    WireShop(app);
    WireBilling(app);
  }

  void Fund(const std::string& event_id, int64_t cents) {
    Deposit deposit{.meta = {.id = event_id}};
    deposit.data.set_cents(cents);
    app.Send(billing, "ann", deposit);
  }

  void Buy(const std::string& id, int64_t cents, const std::string& account = "ann") {
    PlaceOrder order;
    order.data.set_id(id);
    order.data.set_cents(cents);
    app.Send(orders, account, order);
  }

  piste::testing::TestApp app;
  piste::EventTopic<PlaceOrder> orders = app.Register(kOrders);
  piste::EventTopic<Deposit, Charge> billing = app.Register(kBilling);
  piste::EventTopic<OrderPaid, OrderRefused> outcomes = app.Register(kOutcomes);
};

TEST_F(CheckoutTest, AnOrderIsPaidByAReplyOrRefusedByAnErrorEvent) {
  Fund("d-1", 100);
  Fund("d-1", 100);  // The same deposit again.
  Buy("book", 70);
  Buy("lamp", 70);
  ASSERT_EQ(app.Drain(), absl::OkStatus());

  const auto paid = app.Read<OrderPaid>(outcomes);
  ASSERT_EQ(paid.size(), 1U);
  EXPECT_EQ(paid[0].value->data.id(), "book");
  const auto refused = app.Read<OrderRefused>(outcomes);
  ASSERT_EQ(refused.size(), 1U);
  EXPECT_EQ(refused[0].value->data.order_id(), "lamp");
  EXPECT_EQ(refused[0].value->data.reason(), "not enough credit");

  EXPECT_EQ(app.Rows<int64_t>("billing", "credit")["ann"], 30);
  EXPECT_EQ(app.DeadLetters("billing").size(), 1U);
  EXPECT_EQ(app.CheckCrashes(), absl::OkStatus());
}

TEST_F(CheckoutTest, EachOpenOrderIsSettledOnceWhateverItsId) {
  Fund("d-1", 100);
  Buy("book", 30);
  Buy("book", 30);
  Buy("book", 5, "bob");
  Buy("", 10);
  ASSERT_EQ(app.Drain(), absl::OkStatus());

  const auto paid = app.Read<OrderPaid>(outcomes);
  ASSERT_EQ(paid.size(), 2U);
  EXPECT_EQ(paid[0].value->data.cents(), 30);
  EXPECT_EQ(paid[1].value->data.cents(), 10);
  EXPECT_EQ(app.Read<OrderRefused>(outcomes).at(0).key, "bob");
  EXPECT_EQ(app.Rows<int64_t>("billing", "credit")["ann"], 60);
}

}  // namespace
}  // namespace checkout
