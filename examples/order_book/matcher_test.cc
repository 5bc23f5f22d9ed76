#include "matcher.h"

#include <gtest/gtest.h>

#include <piste/testing.h>

#include <array>
#include <vector>

namespace {

constexpr bool kBuy = true;
constexpr bool kSell = false;

class MatcherTest : public ::testing::Test {
 protected:
  MatcherTest() {
    app.Stream<Matcher>("matcher", {orders}, trades);
    Place("ACME", 1, kSell, 101, 5);
    Place("ACME", 2, kSell, 100, 5);
    Place("ACME", 3, kSell, 100, 5);
    Place("INIT", 4, kSell, 1, 5);
    Place("ACME", 5, kBuy, 100, 12);
    Place("ACME", 6, kBuy, 98, 5);
    Place("ACME", 7, kSell, 99, 9);
  }

  void Place(std::string_view symbol, int64_t id, bool buy, int64_t price, int64_t quantity) {
    Order order;
    order.set_id(id);
    order.set_buy(buy);
    order.set_price(price);
    order.set_quantity(quantity);
    app.Send(orders, symbol, order);
  }

  piste::testing::TestApp app;
  piste::Topic<Order> orders = app.Register<Order>("orders");
  piste::Topic<Trade> trades = app.Register<Trade>("trades");
};

TEST_F(MatcherTest, MatchesByPriceAndThenTime) {
  ASSERT_EQ(app.Drain(), absl::OkStatus());

  using Fills = std::vector<std::array<int64_t, 4>>;
  Fills fills;
  for (const auto& output : app.Read(trades)) {
    const Trade& trade = *output.value;
    fills.push_back(
        {trade.resting_order(), trade.incoming_order(), trade.price(), trade.quantity()});
  }
  EXPECT_EQ(fills, (Fills{{2, 5, 100, 5}, {3, 5, 100, 5}, {5, 7, 100, 2}}));

  const Book book = app.Rows<Book>("matcher", "books").at("ACME");
  EXPECT_EQ(book.bids.size(), 1U);
  ASSERT_EQ(book.asks.size(), 2U);
  EXPECT_EQ(book.asks.begin()->second.quantity, 7);
}

TEST_F(MatcherTest, IsUnharmedByACrashAtAnyOrder) {
  EXPECT_EQ(app.CheckCrashes(), absl::OkStatus());
}

}  // namespace
