// A call that fails leaves no trace, and stops its partition just before its record.
#include <ostream>
#include <stdexcept>

#include <piste/testing.h>

#include "proto2_messages.pb.h"
#include "proto3_messages.pb.h"
#include "state/journal_keys.h"
#include "unit/scene.h"

namespace piste::test {
namespace {

// Sums as Sums does, and then commits the given mistake if the amount is 10.
class Clumsy : public Sums {
 public:
  using Mistake = absl::Status (*)(Clumsy&, Context&);

  Clumsy(const Topic<int64_t>& output, Topic<Document> documents_out, Mistake mistake)
      : Sums(output,
             [this, mistake](int64_t amount, Context& context) {
               return amount == 10 ? mistake(*this, context) : absl::OkStatus();
             }),
        documents_out(std::move(documents_out)) {}

  Table<Document> documents{this, "documents"};
  Table<Order> orders{this, "orders"};
  Topic<Document> documents_out;
};

struct Case {
  const char* name;
  const char* cause;
  Clumsy::Mistake mistake;

  friend void PrintTo(const Case& each, std::ostream* out) { *out << each.name; }
};

// Each failure of Publish is ignored.
absl::Status PublishIgnoringErrors(Clumsy& clumsy, Context& context, std::string_view key,
                                   const Document& document, const PublishOptions& options = {}) {
  EXPECT_FALSE(context.Publish(clumsy.documents_out, key, document, options).ok());
  return absl::OkStatus();
}

const Case kCases[] = {
    {"Error", "no good", [](Clumsy&, Context&) { return absl::InternalError("no good"); }},
    {"Exception", "exception: no good",
     [](Clumsy&, Context&) -> absl::Status { throw std::runtime_error("no good"); }},
    {"ForeignException", "not a std::exception",
     [](Clumsy&, Context&) -> absl::Status { throw 7; }},
    {"OutputOverTheBrokersLimit", "max.message.bytes",
     [](Clumsy& clumsy, Context& context) {
       Document document;
       document.set_body(std::string(2'000'000, 'x'));
       return PublishIgnoringErrors(clumsy, context, "key", document);
     }},
    {"OutputThatCannotBeRead", "not UTF-8",
     [](Clumsy& clumsy, Context& context) {
       Document document;
       document.set_title("\xff");
       return PublishIgnoringErrors(clumsy, context, "key", document);
     }},
    {"OutputWithoutKeyToOwnTopic", "needs a key",
     [](Clumsy& clumsy, Context& context) {
       return PublishIgnoringErrors(clumsy, context, kNoKey, {});
     }},
    {"OutputFromBefore1970", "later than the start of 1970",
     [](Clumsy& clumsy, Context& context) {
       return PublishIgnoringErrors(clumsy, context, "key", {}, {.timestamp = absl::UnixEpoch()});
     }},
    {"RowWithInvalidUtf8", "not UTF-8",
     [](Clumsy& clumsy, Context&) {
       clumsy.documents.Mutable("key")->set_title("\xff");
       return absl::OkStatus();
     }},
    {"RowWithoutRequiredField", "lacks required fields: id",
     [](Clumsy& clumsy, Context&) {
       clumsy.orders.Mutable("key");
       return absl::OkStatus();
     }},
    {"RowWithTooLongAKey", "its key has 32769 bytes",
     [](Clumsy& clumsy, Context&) {
       clumsy.documents.Mutable(std::string(state::kMaxKeyBytes + 1, 'k'));
       return absl::OkStatus();
     }},
};

class FailedCall : public Scene, public ::testing::WithParamInterface<Case> {
 protected:
  FailedCall() {
    kafka.CreateTopic("in", 2);
    kafka.CreateTopic("documents", 1, "compact");
    for (const int64_t amount : {1, 10, 100}) Send("x", amount);
  }

  static void WireClumsy(App& app) {
    app.Stream<Clumsy>("sums", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"),
                       app.Register<Document>("documents"), GetParam().mistake);
  }
};

INSTANTIATE_TEST_SUITE_P(By, FailedCall, ::testing::ValuesIn(kCases),
                         ::testing::PrintToStringParamName());

TEST_P(FailedCall, StopsItsPartitionJustBeforeTheRecordWhileOthersRunOn) {
  const Actor& a = Start("A", WireClumsy);
  Run(seconds(2));
  EXPECT_ERROR(a.result(), "sums/0 stopped: topic in partition 0 offset 1: ");
  EXPECT_ERROR(a.result(), GetParam().cause);
  EXPECT_ERROR(a.result(), "--set skip=sums:in:0:1");
  EXPECT_EQ((kafka.group_offsets["app.sums"][{"in", 0}]), 1);

  Send("y", 2, {"in", 1});
  Run(seconds(1));
  EXPECT_EQ(Read(), (Lines{"x=1", "y=2"}));
}

TEST_P(FailedCall, LeavesNoTraceWhenPassedOver) {
  const Actor& a = Start("A", WireClumsy, {{"skip", "sums:in:0:1"}});
  Run(seconds(2));
  EXPECT_OK(a.result());
  EXPECT_EQ(Read(), (Lines{"x=1", "x=101"}));
  EXPECT_THAT(Read("documents"), IsEmpty());
}

using Failure = Scene;

TEST_F(Failure, LeavesNoTraceInAPlainMember) {
  for (const int64_t amount : {1, -10, 100}) Send("x", amount);
  Stop(Start("A", WithTotal(), {{"skip", "total:in:0:1"}}));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=101"}));
}

TEST_F(Failure, OnceMendedGoesOnFromItsRecord) {
  for (const int64_t amount : {1, 10, 100}) Send("x", amount);
  Stop(Start("A", WithSums([](int64_t amount, Context&) {
               return amount == 10 ? absl::InternalError("a bug") : absl::OkStatus();
             })));
  EXPECT_EQ(Read(), Lines{"x=1"});
  Stop(Start("B"));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=11", "x=111"}));
}

TEST_F(Failure, ToDecodeStopsThePartitionWithoutAReplay) {
  Send("x", 1);
  ASSERT_OK(kafka.Produce("", {"in", 0}, {"x", "abc"}).status());
  const Actor& a = Start("A");
  EXPECT_ERROR(a.result(), "topic in partition 0 offset 1: its 3 bytes do not decode as int64");
  EXPECT_EQ(a.records(), 1U);
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(Failure, ForATombstoneNamesTheMissingOverload) {
  Send("x", std::nullopt);
  EXPECT_ERROR(Start("A", WithCopy()).result(), "Process(const piste::Deleted<int64>&");
}

TEST_F(Failure, OfFlushCommitsNothing) {
  Send("x", 1);
  Actor& a = Start("A", WithTotal({.flush = [](const Checkpoint&) -> absl::Status {
                     throw std::runtime_error("the disk is full");
                   }}));
  Run(seconds(2));
  EXPECT_ERROR(a.result(), "Flush failed: exception: the disk is full");
  EXPECT_THAT(Read(), IsEmpty());
  Stop(a);
  Stop(Start("B", WithTotal()));
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(Failure, OfRestoreProcessesNothing) {
  Send("x", 1);
  const Actor& a = Start(
      "A", WithTotal({.restore = [](const Partition&) { return absl::InternalError("no good"); }}));
  Run(seconds(2));
  EXPECT_ERROR(a.result(), "Restore failed: no good");
  EXPECT_EQ(a.records(), 0U);
  EXPECT_THAT(TakeStory(), Not(Contains(HasSubstr("a checkpoint"))));
}

TEST_F(Failure, ComesAtTheCallForATimestampBeyondTheTopicsBound) {
  Actor& a = Launch("A", [](App& app) {
    const auto out = app.Register<int64_t>("out");
    WithSums([out](int64_t amount, Context& context) {
      return context.Publish(out, "dated", amount, {.timestamp = absl::FromUnixMillis(amount)});
    })(app);
  });
  a.plan.topics.at("out").max_ahead_ms = 100;
  kafka.now_ms = 1000;
  Send("x", 1100);
  Send("x", 1101);
  Run();
  EXPECT_ERROR(a.result(), "offset 1: cannot publish to out: its timestamp is 101 ms from now");
  EXPECT_EQ(Read(), (Lines{"x=1100", "dated=1100"}));
}

class FlushesUnsavableRow : public StreamProcessor<int64_t> {
 public:
  absl::Status Process(const int64_t&, Context&) override { return absl::OkStatus(); }
  absl::Status Flush(const Checkpoint&) override {
    order_.Mutable();
    return absl::OkStatus();
  }

 private:
  Value<Order> order_{this, "order"};
};

TEST_F(Failure, ToSaveWhatFlushMadeStopsThePartition) {
  Send("x", 1);
  const Actor& a = Start(
      "A", [](App& app) { app.Stream<FlushesUnsavableRow>("p", {app.Register<int64_t>("in")}); });
  Run(seconds(5));
  EXPECT_ERROR(a.result(), "a row of \"order\" cannot be saved");
  EXPECT_THAT(TakeStory(), Not(Contains(HasSubstr("a checkpoint"))));
}

TEST(UnsavableRow, ThatIsPassedOverSurvivesTheCrashCheck) {
  testing::TestApp app({"--set", "skip=sums:in:0:1"});
  const auto input = app.Register<int64_t>("in");
  const Clumsy::Mistake mistake = [](Clumsy& clumsy, Context&) {
    clumsy.orders.Mutable("key");
    return absl::OkStatus();
  };
  app.Stream<Clumsy>("sums", {input}, app.Register<int64_t>("out"),
                     app.Register<Document>("documents"), mistake);
  for (const int64_t amount : {1, 10, 100}) app.Send(input, "x", amount);
  EXPECT_OK(app.CheckCrashes());
}

}  // namespace
}  // namespace piste::test
