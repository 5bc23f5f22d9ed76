// Which inputs are read without their headers.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <piste/piste.h>
#include <piste/testing.h>

#include <utility>

#include "open_app.h"
#include "payments.pb.h"

namespace piste::test {
namespace {

class HeaderCounter : public StreamProcessor<std::string> {
 public:
  absl::Status Process(const std::string& /*value*/, Context& context) override {
    *counts_.Mutable(context.key()) += std::ssize(context.headers());
    return absl::OkStatus();
  }

 private:
  Table<int64_t> counts_{this, "counts"};
};

// As in a program with no call of Context::headers.
class UnaskedHeaders : public ::testing::Test {
 protected:
  ~UnaskedHeaders() override { internal::headers_are_asked_for = asked_; }

  const bool asked_ = std::exchange(internal::headers_are_asked_for, false);
};

auto InputsWithoutHeaders(OpenApp& app) {
  return service::Draft(app.blueprint()).value().streams.at(0).inputs_without_headers;
}

TEST(AskedHeaders, AreReadThoughTheCallHasNotBeenMadeYet) {
  OpenApp app("app");
  app.Stream<HeaderCounter>("count", {app.Register<std::string>("in")});
  EXPECT_THAT(InputsWithoutHeaders(app), ::testing::IsEmpty());
}

TEST_F(UnaskedHeaders, AreLeftOutOnlyIfAFailureStopsThePartition) {
  for (const std::string policy : {"stop", "skip", "dead_letter"}) {
    OpenApp app("app", {"--set=on_error=" + policy});
    app.Stream<HeaderCounter>("count", {app.Register<std::string>("in")});
    EXPECT_EQ(InputsWithoutHeaders(app).contains("in"), policy == "stop");
  }
}

TEST_F(UnaskedHeaders, AreReadWhereTheyMayHoldASchemasIdOrAnEventsName) {
  using examples::Payment;
  using Paid = Event<"paid", Payment>;
  struct Till : StreamProcessor<Payment, Paid> {
    absl::Status Process(const Payment&, Context&) override { return absl::OkStatus(); }
    absl::Status Process(const Paid&, Context&) override { return absl::OkStatus(); }
  };
  OpenApp app("app", {"--set=registry.url=http://127.0.0.1:1"});
  app.Stream<Till>("till", {app.Register<Payment>("json", Json()),
                            app.Register<Payment>("framed", Json().Framed()),
                            app.Register(Events<Paid>("events"))});
  EXPECT_THAT(InputsWithoutHeaders(app), ::testing::ElementsAre("json"));
}

TEST_F(UnaskedHeaders, FailACallFromCodeThatWasLoadedLate) {
  testing::TestApp app;
  const auto in = app.Register<std::string>("in");
  app.Stream<HeaderCounter>("count", {in});
  app.Send(in, "k", "", {.headers = {{"a", "1"}}});
  EXPECT_THAT(app.Drain().ToString(), ::testing::HasSubstr("Call it in the main program too"));
}

}  // namespace
}  // namespace piste::test
