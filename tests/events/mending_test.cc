// Events under a redrive, a replay and an outage of the registry.
#include <nlohmann/json.hpp>

#include "codec/events/event_codec.h"
#include "codec/schemas/schemas.h"
#include "replay/mending_scene.h"
#include "testing/memory_registry.h"
#include "till.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

// Replies with the total so far.
class Totals : public StreamProcessor<Charge> {
 public:
  Totals(Answers answers, Sums::Hook hook) : answers_(std::move(answers)), hook_(std::move(hook)) {}

  absl::Status Process(const Charge& charge, Context& context) override {
    const int64_t total = *totals_.Mutable("all") += charge.data.cents();
    context.Reply(answers_, Of<Charged>(total)).IgnoreError();
    return hook_(charge.data.cents(), context);
  }

 private:
  DropRepeats repeats_{this, "seen", Ttl{absl::Hours(1)}};
  Table<int64_t> totals_{this, "totals"};
  Answers answers_;
  Sums::Hook hook_;
};

class SlowTill : public ConcurrentProcessor<Charge> {
 public:
  SlowTill(Answers answers, Sums::Hook hook)
      : answers_(std::move(answers)), hook_(std::move(hook)) {}

  absl::Status Process(const Charge& charge, Context& context) const override {
    context.Reply(answers_, Charged{charge.data}).IgnoreError();
    return hook_(charge.data.cents(), context);
  }

 private:
  Answers answers_;
  Sums::Hook hook_;
};

class FickleRegistry : public testing::MemoryRegistry {
 public:
  absl::StatusOr<registry::Schema> Fetch(const registry::SchemaId& id) override {
    if (--answers_left < 0) return absl::UnavailableError("it is away");
    return MemoryRegistry::Fetch(id);
  }

  int answers_left = 0;
};

class MendedEvents : public MendingScene {
 protected:
  template <class P>
  Wire Billing(const Convention& convention = MetaAndData()) {
    return [this, convention](App& app) {
      const auto out = app.Register(Events<Charged, ChargeFailed>("out", MetaAndData()));
      app.Stream<P>("p", {app.Register(Events<Charge>("in", convention))}, out, Picky())
          .ErrorsTo(out);
    };
  }

  void SendValue(std::string_view value) {
    kafka.CreateTopic("in", 1);
    ASSERT_OK(kafka.Produce("", {"in", 0}, {.key = "charge", .value = value}).status());
  }
  void Ask(const std::string& id, int64_t cents) {
    SendValue(fmt::format(R"({{"meta":{{"name":"charge","uuid":"{}"}},"data":{{"cents":{}}}}})", id,
                          cents));
  }

  // That part of each answer, as JSON.
  Lines Answered(const char* path) const {
    const nlohmann::json::json_pointer part(path);
    Lines texts;
    for (const testing::StoredRecord& record : kafka.Committed({"out", 0}))
      texts.push_back(nlohmann::json::parse(*record.value)[part].dump());
    return texts;
  }

  // The record names a schema that the registry lacks, and the registry goes once it has said so.
  template <class P>
  void LoseTheRegistryBeforeTheErrorEvent() {
    SendValue(std::string("\0\0\0\0\7x", 6));
    Actor& actor = Hire(Billing<P>(NameAsKey()), {});
    const auto fickle = std::make_shared<FickleRegistry>();
    auto& events =
        const_cast<internal::RegisteredEvents&>(*actor.plan.streams[0].wiring.inputs[0].events);
    events.declaration.convention = NameAsKey(Avro());
    events.codec = *codec::MakeEventCodec(events.declaration,
                                          std::make_shared<registry::Schemas>(fickle, false));
    fickle->answers_left = 2;  // For the metadata, and for the data.
    Run(seconds(3));
    EXPECT_LT(fickle->answers_left, 0);
    EXPECT_THAT(Letters(), IsEmpty());

    fickle->answers_left = 100;
    Run(seconds(10));
    EXPECT_THAT(Letters(), SizeIs(1));
    EXPECT_THAT(Answered("/data/error"), ElementsAre(HasSubstr("which the registry lacks")));
  }
};

const std::string kBad = R"({"error":"it is bad"})";

std::string Cents(int64_t cents) { return fmt::format(R"({{"cents":{}}})", cents); }

TEST_F(MendedEvents, ARedriveAnswersEachRequestOnce) {
  bad = {1, 10};
  Ask("a", 1);
  Ask("b", 10);
  EXPECT_OK(Serve(Billing<Totals>(), {}));
  bad = {};
  Ask("b", 10);  // Its sender has tried again.
  EXPECT_OK(Serve(Billing<Totals>(), {}));
  Redrive();
  EXPECT_OK(Serve(Billing<Totals>(), {}));
  EXPECT_THAT(Answered("/data"), ElementsAre(kBad, kBad, Cents(10), Cents(11)));
  EXPECT_THAT(Answered("/meta/correlation_id"),
              ElementsAre(R"("a")", R"("b")", R"("b")", R"("a")"));
  const Lines ids = Answered("/meta/uuid");
  EXPECT_THAT(std::set(ids.begin(), ids.end()), SizeIs(4));
}

TEST_F(MendedEvents, ALetterThatFailsAgainRepeatsItsErrorEvent) {
  bad = {1};
  Ask("a", 1);
  EXPECT_OK(Serve(Billing<SlowTill>(), {}));
  Redrive();
  EXPECT_OK(Serve(Billing<SlowTill>(), {}));
  ASSERT_THAT(Answered("/data"), ElementsAre(kBad, kBad));
  EXPECT_EQ(Answered("/meta/uuid")[0], Answered("/meta/uuid")[1]);
}

TEST_F(MendedEvents, AReplayAndTheRedriveOfItsLettersSayNothingAndStillDropRepeats) {
  Ask("a", 1);
  Ask("a", 1);
  Ask("b", 10);
  EXPECT_OK(Serve(Billing<Totals>(), {}));
  bad = {10};
  EXPECT_OK(Replay(Billing<Totals>(), {}, {}));
  EXPECT_THAT(Letters(), SizeIs(1));
  bad = {};
  Redrive();
  Ask("a", 1);
  Ask("c", 100);
  EXPECT_OK(Serve(Billing<Totals>(), {}));
  EXPECT_THAT(Answered("/data"), ElementsAre(Cents(1), Cents(11), Cents(111)));
}

TEST_F(MendedEvents, AReplayThatPublishesGivesTheFirstIds) {
  Ask("a", 1);
  EXPECT_OK(Serve(Billing<Totals>(), {}));
  admin::ReplayTerms terms;
  terms.publish = true;
  EXPECT_OK(Replay(Billing<Totals>(), terms, {}));
  const Lines ids = Answered("/meta/uuid");
  ASSERT_THAT(ids, SizeIs(2));
  EXPECT_EQ(ids[0], ids[1]);
}

TEST_F(MendedEvents, AnErrorEventWaitsForTheRegistry) {
  LoseTheRegistryBeforeTheErrorEvent<Totals>();
}

TEST_F(MendedEvents, AConcurrentErrorEventWaitsForTheRegistry) {
  LoseTheRegistryBeforeTheErrorEvent<SlowTill>();
}

}  // namespace
}  // namespace piste::test
