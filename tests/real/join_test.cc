// Views and the check of joins, on a real broker.
#include <functional>

#include "kafka/admin.h"
#include "kafka/options.h"
#include "support/embedded.h"

namespace piste::real {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Bytes = Topic<std::string>;
using enum kafka::Partitioner;

// Publishes what its view has for each key.
class LookUp : public StreamProcessor<std::string> {
 public:
  // Runs between the lookup and its use.
  using Hook = std::function<void(const std::string& input, const View<std::string>&)>;

  LookUp(const std::string& table, ViewScope scope, Bytes output, Hook hook)
      : names_(this, table, scope), output_(std::move(output)), hook_(std::move(hook)) {}

  absl::Status Process(const std::string& input, Context& context) override {
    const std::string* name = names_.Find(context.key());
    if (hook_) hook_(input, names_);
    return context.Publish(output_, context.key(), name != nullptr ? *name : "none");
  }

 private:
  View<std::string> names_;
  Bytes output_;
  Hook hook_;
};

class Joins : public Embedded {
 protected:
  static constexpr int32_t kPartitions = 4;

  void Wire(App& app, ViewScope scope, const LookUp::Hook& hook = nullptr) {
    app.Stream<LookUp>("look", {app.Register<std::string>(input_)}, table_, scope,
                       app.Register<std::string>(output_), hook);
  }

  // Each value is its key after the prefix.
  void Fill(const std::string& topic, int keys, const std::string& prefix,
            kafka::Partitioner partitioner = kMurmur2) {
    std::vector<Message> messages;
    for (int i = 0; i < keys; ++i) {
      const std::string key = std::to_string(i);
      messages.push_back({key, prefix + key, kafka::PartitionOf(partitioner, key, kPartitions)});
    }
    kafka_.Send(topic, messages);
  }

  // Asks until a running app gives this answer.
  void AwaitAnswer(const std::string& key, const std::string& answer) {
    size_t answers = Values(output_).size();
    Await("the answer " + answer, [&] {
      kafka_.Send(input_, {{key, "", kafka::PartitionOf(kMurmur2, key, kPartitions)}});
      return Values(output_, ++answers).back() == answer;
    });
  }

  const KafkaClient::Properties compacted_{{"cleanup.policy", "compact"}};
  const std::string input_ = NewTopic(kPartitions);
  const std::string table_ = NewTopic(kPartitions, compacted_);
  const std::string output_ = NewTopic();
};

class EitherView : public Joins, public ::testing::WithParamInterface<ViewScope> {};

INSTANTIATE_TEST_SUITE_P(, EitherView, ::testing::Values(kCoPartitioned, kGlobal),
                         [](const auto& info) {
                           return info.param == kGlobal ? "Global" : "CoPartitioned";
                         });

TEST_P(EitherView, IsLoadedToItsEndBeforeTheFirstRecordOnEveryThread) {
  constexpr int kKeys = 200;
  Fill(input_, kKeys, "");
  Fill(table_, 50'000, "old ");
  Fill(table_, kKeys, "new ");
  KafkaClient upstream(UniqueName());
  upstream.Send(table_, {{"1", "aborted", kafka::PartitionOf(kMurmur2, "1", kPartitions)}});
  upstream.EndTransaction(false);
  kafka_.Send(table_, {{"0", std::nullopt, kafka::PartitionOf(kMurmur2, "0", kPartitions)}});

  App app(name_, {"--until-end", "--threads=2", "--set=log.level=warning"});
  Wire(app, GetParam());
  Must(Run(app));
  const std::vector<Message> answers = kafka_.Read(output_);
  ASSERT_EQ(answers.size(), size_t{kKeys});
  for (const Message& answer : answers)
    EXPECT_EQ(answer.value, answer.key == "0" ? "none" : "new " + *answer.key);
}

TEST_P(EitherView, FollowsItsTopicAlsoWhenThatIsMadeAgain) {
  Fill(table_, 2, "first ");
  App app(name_, {"--threads=2"});
  Wire(app, GetParam());
  Must(app.Start());
  AwaitAnswer("1", "first 1");
  Fill(table_, 2, "second ");
  AwaitAnswer("1", "second 1");

  kafka_.DeleteTopic(table_);
  kafka_.CreateTopic(table_, kPartitions, compacted_);
  Fill(table_, 1, "third ");
  AwaitAnswer("0", "third 0");
  AwaitAnswer("1", "none");
  app.Stop();
  Must(app.Wait());
}

TEST_F(Joins, AGlobalViewTakesUpMorePartitions) {
  Fill(table_, 1, "");
  App app(name_, {"--set=log.level=warning"});
  Wire(app, kGlobal);
  Must(app.Start());
  AwaitAnswer("0", "0");

  kafka::Site site({.brokers = Brokers()}, [](engine::Severity, const std::string&) {});
  Must(Must(kafka::Admin::Open(site))->Grow(table_, kPartitions + 1));
  KafkaClient().Send(table_, {{"0", "moved", kPartitions}});
  AwaitAnswer("0", "moved");
  app.Stop();
  Must(app.Wait());
}

TEST_F(Joins, ASlowHandlerKeepsItsRowAndHoldsUpNoUpdate) {
  const std::string old_name(100, 'o');
  kafka_.Send(table_, {{"x", old_name}});
  // Of two workers, the second has partition 1, and the first loads the view.
  kafka_.Send(input_, {{"x", "", 1}});
  App app(name_, {"--until-end", "--threads=2", "--set=log.level=warning"});
  Wire(app, kGlobal, [&](const std::string&, const View<std::string>& names) {
    kafka_.Send(table_, {{"x", "new"}, {"y", std::string(100, 'y')}});
    Await("the update", [&] { return names.size() == 2; });
    EXPECT_EQ(*names.Find("x"), "new");
  });
  Must(Run(app));
  EXPECT_THAT(Values(output_), ElementsAre(old_name));
}

TEST_F(Joins, TopicsWithDifferentHashesAreRefused) {
  Fill(table_, 1000, "", kMurmur2);
  Fill(input_, 1000, "", kCrc32);
  App app(name_, {"--until-end", "--threads=2", "--set=log.level=error"});
  Wire(app, kCoPartitioned);
  const std::string refusal(Run(app).message());
  EXPECT_THAT(refusal, HasSubstr(input_ + " by crc32"));
  EXPECT_THAT(refusal, HasSubstr(table_ + " by murmur2"));
  EXPECT_THAT(Values(output_), ::testing::IsEmpty());
}

TEST_F(Joins, AViewOfATopicThatIsNotCompactedIsRefused) {
  App app(name_, until_end_);
  app.Stream<LookUp>("look", {app.Register<std::string>(input_)}, output_, kGlobal,
                     app.Register<std::string>(output_), LookUp::Hook());
  EXPECT_THAT(std::string(app.Start().message()), HasSubstr("has cleanup.policy=delete"));
}

}  // namespace
}  // namespace piste::real
