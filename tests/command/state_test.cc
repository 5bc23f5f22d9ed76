// piste state get and dump.
#include "payments.pb.h"
#include "run_piste.h"
#include "support/embedded.h"

namespace piste::real {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr int64_t kNoon = 1'735'732'800'000;  // Of 1 January 2025.

// Keeps some of every kind of state. Each value is a number.
class Keeper : public StreamProcessor<std::string, Deleted<std::string>, Due<int64_t>> {
 public:
  absl::Status Process(const std::string& value, Context& context) override {
    const int64_t number = std::stoll(value);
    totals_.Mutable(context.key())->set_cents(number);
    texts_.Put(context.key(), std::string(number, 'x'));
    ++*count_.Mutable();
    reminders_.Set(context.key(), context.event_time() + absl::Hours(1), number);
    sums_.Update(context, [&](int64_t& sum) { sum += number; });
    return absl::OkStatus();
  }
  absl::Status Process(const Deleted<std::string>& /*deleted*/, Context& context) override {
    totals_.Erase(context.key());
    return absl::OkStatus();
  }
  absl::Status Process(const Due<int64_t>& /*due*/, Context& /*context*/) override {
    return absl::OkStatus();
  }

 private:
  Table<examples::Balance> totals_{this, "totals"};
  Table<std::string> texts_{this, "texts"};
  Value<int64_t> count_{this, "count"};
  Timers<int64_t> reminders_{this, "reminders"};
  Windows<int64_t> sums_{this, "sums", Tumbling(absl::Minutes(10))};
};

class State : public Embedded {
 protected:
  void Process(std::vector<Message> records) {
    for (Message& record : records) record.timestamp_ms += kNoon;
    kafka_.Send(input_, records);
    App app(name_, until_end_);
    app.Stream<Keeper>("keeper", {app.Register<std::string>(input_)});
    Must(Run(app));
  }

  Outcome Ask(const std::string& verb, Words words) const {
    words.insert(words.begin(), {"state", verb, name_, "--proto", PAYMENTS_PROTO});
    return RunPiste(words);
  }

  const std::string input_ = NewTopic(2);
  const std::string journal_ = name_ + ".keeper.journal";
};

TEST_F(State, EveryKindIsReadable) {
  Process({{"a", "3", 0}, {"ab", "4", 0}, {"\x1b\xff", "2", 1}});
  EXPECT_THAT(Ask("dump", {"totals"}).lines(),
              ElementsAre(R"(PROCESSOR  PARTITION  STATE   KEY       VALUE)",
                          R"(keeper             0  totals  a         {"cents":3,"count":0})",
                          R"(keeper             0  totals  ab        {"cents":4,"count":0})",
                          R"(keeper             1  totals  \x1b\xff  {"cents":2,"count":0})"));
  const std::string place = R"({"processor":"keeper","partition":1,"state":)";
  const std::string key = R"("key_base64":"G/8=",)";
  EXPECT_THAT(
      Ask("dump", {"--json", "--partition", "1"}).lines(),
      ElementsAre(
          place + R"("count","key":"","value":1})",
          place + R"("reminders",)" + key + R"("due":"2025-01-01T13:00:00.000Z","value":2})",
          place + R"("sums",)" + key +
              R"("start":"2025-01-01T12:00:00.000Z","end":"2025-01-01T12:10:00.000Z","value":2})",
          place + R"("texts",)" + key + R"("value":"xx"})",
          place + R"("totals",)" + key + R"("value":{"cents":2,"count":0}})"));
  EXPECT_THAT(Ask("get", {"sums", "a", "--json"}).lines(), ElementsAre(HasSubstr(R"("value":3)")));
  EXPECT_THAT(Ask("get", {"texts", "G/8=", "--base64"}).out, HasSubstr("xx"));
  EXPECT_EQ(Ask("get", {"count", "--json"}).lines().size(), 2U);

  EXPECT_THAT(Ask("get", {"total", "a"}).err, HasSubstr("There is: count, reminders, sums"));
  EXPECT_EQ(Ask("get", {"totals"}).status, 2);
  EXPECT_THAT(Ask("dump", {"--processor", "kept"}).err, HasSubstr("It has: keeper"));
  EXPECT_THAT(RunPiste({"state", "dump", name_, "totals"}).err,
              HasSubstr("piste.examples.Balance. If that is a message, give its file"));
}

TEST_F(State, CannotBeWrittenByProduce) {
  Process({{"a", "1"}});
  const std::string record = R"({"key":"P","value":"x"})";
  for (const std::string& topic : {journal_, name_ + ".claims"})
    EXPECT_THAT(RunPiste({"produce", topic}, record).err, HasSubstr("alone may write to it"));
  EXPECT_EQ(RunPiste({"produce", name_ + ".insurance.claims", "--create", "1"}, record).status, 0);
}

TEST_F(State, IsThatOfTheLastCheckpoint) {
  Process({{"gone", "1"}, {"shrinks", "900000"}, {"grows", "1"}});
  Process({{"gone", std::nullopt}, {"shrinks", "300000"}, {"grows", "600000"}});
  KafkaClient aborted(UniqueName());
  aborted.Send(journal_, {{std::string("Rtotals") + '\0' + "gone", "\x08\x07"}});
  aborted.EndTransaction(false);

  const Outcome gone = Ask("get", {"totals", "gone"});
  EXPECT_EQ(gone.status, 1);
  EXPECT_THAT(gone.err, HasSubstr("no such row"));
  const Words texts = Ask("dump", {"texts", "--json"}).lines();
  ASSERT_EQ(texts.size(), 3U);
  EXPECT_TRUE(texts[1].ends_with(R"("grows","value":")" + std::string(600'000, 'x') + "\"}"));
  EXPECT_TRUE(texts[2].ends_with(R"("shrinks","value":")" + std::string(300'000, 'x') + "\"}"));
}

TEST_F(State, MemoryDoesNotGrowWithTheJournalsHistory) {
  Process({{"a", "1"}});
  const std::vector<Message> checkpoint = kafka_.Read(journal_);
  std::vector<Message> history;
  for (int i = 0; i < 50; ++i) {
    const std::string key = std::string("Rtexts") + '\0' + std::to_string(i);
    history.insert(history.end(), {{key, std::string(200'000, 'x')}, {key, std::nullopt}});
  }
  const auto peak_kib = [&] {
    const char* script =
        "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, "
        "sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)";
    const Outcome outcome = RunProgram(
        {"python3", "-c", script, PISTE_PROGRAM, "state", "dump", name_, "texts", "--json"}, "",
        kLeanSanitizer);
    EXPECT_EQ(outcome.lines().size(), 2U) << outcome;
    return std::stoul(outcome.lines().back());
  };
  const size_t before = peak_kib();
  for (int round = 0; round < 15; ++round) kafka_.Send(journal_, history);
  kafka_.Send(journal_, checkpoint);
  EXPECT_LT(peak_kib(), before + kSanitizerOverhead * (size_t{60} << 10)) << "of 150 MB";
}

TEST_F(State, OneLongKeyDoesNotWidenTheOtherRows) {
  Process({{"a", "3", 0}, {std::string(10'000, 'k'), "4", 0}});
  EXPECT_THAT(Ask("dump", {"totals"}).lines(),
              ::testing::Contains(R"(keeper             0  totals  a    {"cents":3,"count":0})"));
}

}  // namespace
}  // namespace piste::real
