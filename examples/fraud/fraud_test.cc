#include "fraud.h"

#include <gtest/gtest.h>

#include <piste/testing.h>

#include <string>
#include <vector>

namespace {

using Lines = std::vector<std::string>;

class FraudTest : public ::testing::Test {
 protected:
  FraudTest() {
    app.Stream<Fraud>("fraud", {payments}, alerts);
    for (const char* topic : {"payments", "limits", "blocked-merchants"}) app.CreateTopic(topic, 4);
    app.Send(limits, "ann", 100);
    app.Send(limits, "bob", 100);
    app.Send(blocked, "shady", "stolen cards");
  }

  void Pay(std::string_view account, const std::string& merchant, int64_t cents) {
    Payment payment;
    payment.set_merchant(merchant);
    payment.set_cents(cents);
    app.Send(payments, account, payment);
  }

  Lines Alerts() {
    EXPECT_EQ(app.Drain(), absl::OkStatus());
    Lines lines;
    for (const auto& alert : app.Read(alerts)) {
      lines.push_back(*alert.key + ", " + std::to_string(alert.value->cents()) + ": " +
                      alert.value->reason());
    }
    return lines;
  }

  piste::testing::TestApp app;
  piste::Topic<Payment> payments = app.Register<Payment>("payments");
  piste::Topic<int64_t> limits = app.Register<int64_t>("limits");
  piste::Topic<std::string> blocked = app.Register<std::string>("blocked-merchants");
  piste::Topic<Alert> alerts = app.Register<Alert>("alerts");
};

TEST_F(FraudTest, AlertsOnAMerchantForAsLongAsItIsBlocked) {
  Pay("ann", "shady", 5);
  Pay("ann", "bakery", 6);
  EXPECT_EQ(Alerts(), Lines{"ann, 5: stolen cards"});

  app.Send(blocked, "shady", piste::Deleted<std::string>());
  Pay("bob", "shady", 7);
  EXPECT_EQ(Alerts().size(), 1U);
}

TEST_F(FraudTest, AlertsWhenAMinuteOverTheLimitHasClosed) {
  Pay("ann", "bakery", 60);
  Pay("ann", "bakery", 60);
  Pay("bob", "bakery", 60);
  EXPECT_EQ(Alerts(), Lines{});

  ASSERT_EQ(app.Advance(absl::Minutes(2)), absl::OkStatus());
  Pay("bob", "bakery", 60);
  ASSERT_EQ(app.Advance(absl::Minutes(2)), absl::OkStatus());
  EXPECT_EQ(Alerts(), Lines{"ann, 120: over the limit"});
  EXPECT_EQ(app.CheckCrashes(), absl::OkStatus());
}

}  // namespace
