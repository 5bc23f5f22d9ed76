// The partition's clock on a real broker and a real wall clock.
#include <absl/time/clock.h>

#include "support/embedded.h"

namespace piste::real {
namespace {

using ::testing::ElementsAre;

// Counts records in windows of a second, and repeats each "remind" half a second later.
class Counts : public StreamProcessor<std::string, Due<int64_t>, Due<std::string>> {
 public:
  explicit Counts(Topic<std::string> out) : out_(std::move(out)) {}

  absl::Status Process(const std::string& text, Context& context) override {
    if (text == "remind") {
      timers_.Set(context.key(), context.wall_clock() + absl::Milliseconds(500), text);
    } else {
      counts_.Update(context, [](int64_t& count) { ++count; });
    }
    return absl::OkStatus();
  }
  absl::Status Process(const Due<int64_t>& due, Context& context) override {
    return context.Publish(out_, "", std::to_string(due.value) + (due.late ? " late" : ""));
  }
  absl::Status Process(const Due<std::string>& due, Context& context) override {
    return context.Publish(out_, "", context.wall_clock() >= due.end ? due.value : "early");
  }

 private:
  Topic<std::string> out_;
  Windows<int64_t> counts_{this, "counts", Tumbling(absl::Seconds(1))};
  Timers<std::string> timers_{this, "timers", kWallClock};
};

class Time : public Embedded {
 protected:
  void Wire(App& app) {
    app.Stream<Counts>("counts", {app.Register<std::string>(input_)},
                       app.Register<std::string>(output_));
  }

  const std::string input_ = NewTopic();
  const std::string output_ = NewTopic();
};

TEST_F(Time, ABacklogClosesNoWindowEarlyAndQuietClosesTheLast) {
  std::vector<Message> backlog;
  backlog.reserve(30'000);
  for (int64_t i = 0; i < 30'000; ++i) backlog.push_back({"k", "", 0, 1'600'000'000'000 + i / 10});
  // So that the input ends in a marker.
  KafkaClient upstream(UniqueName());
  upstream.Send(input_, backlog);
  upstream.EndTransaction(true);
  App app(name_, {"--set=log.level=warning"});
  Wire(app);
  Must(app.Start());
  EXPECT_THAT(Values(output_, 3), ElementsAre("10000", "10000", "10000"));
  kafka_.Send(input_, {backlog.front()});
  EXPECT_EQ(Values(output_, 4).back(), "1 late");
  EXPECT_EQ(app.metrics().late_records, 1U);
}

TEST_F(Time, ATimerFiresOnceOnALaterOwner) {
  kafka_.Send(input_, {{"k", "remind"}});
  const auto run_to_end = [&] {
    App app(name_, until_end_);
    Wire(app);
    Must(Run(app));
  };
  run_to_end();
  {
    App app(name_, {"--set=log.level=warning"});
    Wire(app);
    Must(app.Start());
    EXPECT_THAT(Values(output_, 1), ElementsAre("remind"));
  }
  run_to_end();
  EXPECT_THAT(Values(output_), ElementsAre("remind"));
}

}  // namespace
}  // namespace piste::real
