// ConcurrentProcessor on real threads.
#include <atomic>
#include <map>
#include <mutex>

#include "support/embedded.h"

namespace piste::real {
namespace {

class SlowScripted : public ConcurrentProcessor<std::string> {
 public:
  explicit SlowScripted(Scripted::Script script) : script_(std::move(script)) {}

  absl::Status Process(const std::string& value, Context& context) const override {
    return script_(value, context);
  }

 private:
  Scripted::Script script_;
};

using Concurrent = Embedded;

TEST_F(Concurrent, MakesAsManyCallsAsAllowedInOrderForEachKey) {
  const std::string input = NewTopic();
  const std::string output = NewTopic();
  std::vector<Message> messages;
  std::vector<std::string> values;
  for (int i = 0; i < 2000; ++i) {
    values.push_back(std::to_string(i));
    messages.push_back({std::to_string(i % 100), values.back()});
  }
  kafka_.Send(input, messages);

  std::mutex mutex;
  std::map<std::string, int64_t, std::less<>> last_offsets;
  int under_way = 0;
  std::atomic<int> most_under_way = 0;
  App app(name_, {"--until-end", "--set=log.level=warning", "--set=concurrency=64"});
  const auto out = app.Register<std::string>(output);
  const auto script = [&](const std::string& value, Context& context) {
    std::unique_lock lock(mutex);
    most_under_way = std::max(most_under_way.load(), ++under_way);
    lock.unlock();
    Await("64 calls at once", [&] { return most_under_way >= 64; });
    lock.lock();
    --under_way;
    const auto last = last_offsets.try_emplace(std::string(context.key()), context.offset() - 100);
    EXPECT_EQ(std::exchange(last.first->second, context.offset()), context.offset() - 100);
    return context.Publish(out, context.key(), value);
  };
  app.Stream<SlowScripted>("p", {app.Register<std::string>(input)}, script);
  ASSERT_EQ(Run(app), absl::OkStatus());
  EXPECT_EQ(most_under_way, 64);
  EXPECT_EQ(Values(output), values);
}

TEST_F(Concurrent, AStopInTheMiddleRepeatsNoCall) {
  const std::string input = NewTopic(2);
  std::vector<Message> messages;
  messages.reserve(3000);
  for (int i = 0; i < 3000; ++i) messages.push_back({std::to_string(i % 37), "", i % 2});
  kafka_.Send(input, messages);

  std::atomic<int> calls = 0;
  for (const int stop_at : {100, 0}) {
    App app(name_, until_end_);
    app.Stream<SlowScripted>("p", {app.Register<std::string>(input)},
                             [&](const std::string& /*value*/, Context& /*context*/) {
                               if (++calls == stop_at) app.Stop();
                               return absl::OkStatus();
                             });
    ASSERT_EQ(Run(app), absl::OkStatus());
  }
  EXPECT_EQ(calls, 3000);
}

}  // namespace
}  // namespace piste::real
