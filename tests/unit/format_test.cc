// The bytes that piste writes: codecs, and samples of stored formats that it must always read.
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include <fstream>
#include <map>

#include <piste/testing.h>

#include "proto2_messages.pb.h"
#include "proto3_messages.pb.h"
#include "simulator/memory_database.h"
#include "state/journal_keys.h"
#include "unit/scene.h"

namespace {

// Its decoder appends, so it shows whether it is given a new object.
struct Letters {
  std::string text;
};

}  // namespace

template <>
struct piste::Codec<Letters> {
  static std::string Name() { return "letters"; }
  static absl::Status Encode(const Letters& letters, std::string* bytes) {
    *bytes += letters.text;
    return absl::OkStatus();
  }
  static absl::Status Decode(std::string_view bytes, Letters* letters) {
    letters->text += bytes;
    return absl::OkStatus();
  }
};

namespace piste::test {
namespace {

using testing::StoredRecord;

template <class T>
void ExpectNumber(T number, const std::string& name, const std::string& bytes) {
  std::string encoded;
  ASSERT_OK(Codec<T>::Encode(number, &encoded));
  EXPECT_EQ(encoded, bytes);
  T decoded{};
  ASSERT_OK(Codec<T>::Decode(bytes, &decoded));
  EXPECT_EQ(decoded, number);
  EXPECT_EQ(Codec<T>::Name(), name);
  EXPECT_ERROR(Codec<T>::Decode(bytes + "x", &decoded), "do not decode as " + name);
}

TEST(Codecs, NumbersAreBigEndianAsInJava) {
  ExpectNumber<int64_t>(-2, "int64", "\xff\xff\xff\xff\xff\xff\xff\xfe");
  ExpectNumber<uint16_t>(0x0102, "uint16", "\1\2");
  ExpectNumber<double>(1.5, "float64", std::string("\x3f\xf8\0\0\0\0\0\0", 8));
  ExpectNumber<bool>(true, "bool", "\1");
}

TEST(Codecs, Proto2NeedsItsRequiredFieldsBothWays) {
  Order order;
  std::string bytes;
  EXPECT_ERROR(Codec<Order>::Encode(order, &bytes), "piste.test.Order lacks required fields: id");
  EXPECT_ERROR(Codec<Order>::Decode("", &order), "lacks required fields: id");
  ASSERT_OK(Codec<Order>::Decode("\x08\x07", &order));
  EXPECT_EQ(order.id(), 7);
  ASSERT_OK(Codec<Order>::Encode(order, &bytes));
  EXPECT_EQ(bytes, "\x08\x07");
}

TEST(Codecs, Proto3RefusesWhatItCouldNotReadAgain) {
  Document document;
  std::string bytes;
  EXPECT_ERROR(Codec<Document>::Decode("\xff", &document), "do not decode as piste.test.Document");
  (*document.mutable_counts())["\xff"] = 1;
  EXPECT_ERROR(Codec<Document>::Encode(document, &bytes), "not UTF-8");

  document.Clear();
  bytes.clear();
  Document* innermost = &document;
  for (int depth = 0; depth < 150; ++depth) innermost = innermost->mutable_child();
  EXPECT_ERROR(Codec<Document>::Encode(document, &bytes), "nest deeper than 100");
}

// Stores and publishes each value.
template <class T>
class Keeper : public StreamProcessor<T> {
 public:
  explicit Keeper(Topic<T> output) : output_(std::move(output)) {}

  absl::Status Process(const T& value, Context& context) override {
    kept_.Put(context.key(), value);
    return context.Publish(output_, context.key(), value);
  }

 private:
  Table<T> kept_{this, "kept"};
  Topic<T> output_;
};

TEST(Codecs, AnAllDefaultMessageIsNeitherATombstoneNorThePreviousOne) {
  testing::TestApp app;
  const auto in = app.Register<Document>("in");
  const auto out = app.Register<Document>("out");
  app.Stream<Keeper<Document>>("keeper", {in}, out);
  Document titled;
  titled.set_title("title");
  app.Send(in, "titled", titled);
  app.Send(in, "empty", {});
  ASSERT_OK(app.Drain());
  app.Crash();
  EXPECT_EQ(app.ReadRaw("out").at(1).value, "");
  EXPECT_EQ(app.Rows<Document>("keeper", "kept").size(), 2U);
}

TEST(Codecs, AUsersOwnServesTopicsAndState) {
  testing::TestApp app;
  const auto in = app.Register<Letters>("in");
  const auto out = app.Register<Letters>("out");
  app.Stream<Keeper<Letters>>("keeper", {in}, out);
  for (const char* text : {"ab", "cd"}) {
    app.Send(in, "x", Letters{text});
    ASSERT_OK(app.Drain());
  }
  app.Crash();
  EXPECT_EQ(app.ReadRaw("out").at(1).value, "cd");
  EXPECT_EQ(app.Rows<Letters>("keeper", "kept").at("x").text, "cd");
}

// The app that the samples come from. A note is `length` times "x", and then "end".
class Notes : public StreamProcessor<int64_t, Deleted<int64_t>> {
 public:
  absl::Status Process(const int64_t& length, Context& context) override {
    notes_.Put(context.key(), std::string(length, 'x') + "end");
    ++*count_.Mutable();
    return absl::OkStatus();
  }
  absl::Status Process(const Deleted<int64_t>&, Context& context) override {
    notes_.Erase(context.key());
    return absl::OkStatus();
  }

 private:
  Table<std::string> notes_{this, "notes"};
  Value<int64_t> count_{this, "count"};
};

class Format1 : public Scene {
 protected:
  using Records = std::multimap<std::string, std::optional<std::string>>;

  static void WireNotes(App& app) { app.Stream<Notes>("notes", {app.Register<int64_t>("in")}); }

  void SendFirstInput() {
    Send("kept", 1, {"in", 0}, 1000);
    Send("erased", 2, {"in", 0}, 2000);
  }
  void SendSecondInput(int64_t last_timestamp_ms = 4000) {
    Send("erased", std::nullopt, {"in", 0}, 3000);
    Send("large", 262'144, {"in", 0}, last_timestamp_ms);
  }

  // samples/README.md describes the files.
  static std::vector<StoredRecord> Sample(const std::string& file) {
    std::vector<StoredRecord> records;
    std::ifstream in(PISTE_SAMPLES "/" + file);
    for (std::string line; std::getline(in, line);) {
      std::vector<std::string> fields = absl::StrSplit(line, '\t');
      for (std::string& field : fields) EXPECT_TRUE(absl::CUnescape(std::string(field), &field));
      StoredRecord& record = records.emplace_back(StoredRecord{.key = fields[0]});
      if (fields.size() == 2) record.value = fields[1];
      if (fields.size() == 3) record.value = std::string(std::stoul(fields[2]), fields[1].at(0));
    }
    EXPECT_FALSE(records.empty()) << file;
    return records;
  }

  void Load(const std::string& file, const std::string& topic) {
    kafka.CreateTopic(topic, 1, "compact");
    for (const StoredRecord& record : Sample(file)) {
      ASSERT_OK(kafka.Produce("", {topic, 0}, record.view()).status());
    }
  }

  // The order of the rows within a checkpoint is free.
  static Records ByKey(const std::vector<StoredRecord>& records) {
    Records by_key;
    for (const StoredRecord& record : records) by_key.emplace(*record.key, record.value);
    return by_key;
  }
};

TEST_F(Format1, IsWhatThisVersionWrites) {
  SendFirstInput();
  Stop(Start("A", WireNotes));
  SendSecondInput();
  Start("B", WireNotes);
  Run(seconds(1));
  EXPECT_TRUE(ByKey(kafka.Committed({"app.notes.journal", 0})) == ByKey(Sample("journal.1.txt")));
  EXPECT_EQ(ByKey(kafka.Committed({"app.claims", 0})), ByKey(Sample("claims.1.txt")));
}

// Has one of each kind of timed state, and publishes what falls due.
class Timed : public StreamProcessor<int64_t, Due<int64_t>> {
 public:
  static void Wire(App& app) {
    app.Stream<Timed>("timed", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"));
  }
  explicit Timed(Topic<int64_t> out) : out_(std::move(out)) {}

  absl::Status Process(const int64_t& number, Context& context) override {
    const auto add = [&](int64_t& sum) { sum += number; };
    add(*recent_.Mutable(context.key()));
    timers_.Set(context.key(), context.event_time() + absl::Seconds(20), number);
    alarms_.Set(context.key(), context.wall_clock() + absl::Hours(1), number);
    windows_.Update(context, add);
    sessions_.Update(context, add);
    return absl::OkStatus();
  }
  absl::Status Process(const Due<int64_t>& due, Context& context) override {
    return context.Publish(out_, fmt::format("{} {}", due.name, absl::ToUnixMillis(due.end)),
                           due.value);
  }

 private:
  Topic<int64_t> out_;
  Table<int64_t> recent_{this, "recent", Ttl{absl::Seconds(30)}};
  Timers<int64_t> timers_{this, "timers"};
  Timers<int64_t> alarms_{this, "alarms", kWallClock};
  Windows<int64_t> windows_{this, "windows", Tumbling(absl::Seconds(10))};
  Windows<int64_t> sessions_{this, "sessions", Sessions{absl::Seconds(1)},
                             [](int64_t& earlier, int64_t later) { earlier += later; }};
};

TEST_F(Format1, OfTimedStateIsWhatThisVersionWrites) {
  kafka.now_ms = 100'000;
  Send("k", 1, {"in", 0}, 1000);
  Send("k", 2, {"in", 0}, 3000);
  Stop(Start("A", Timed::Wire));
  EXPECT_EQ(ByKey(kafka.Committed({"app.timed.journal", 0})), ByKey(Sample("timed-journal.1.txt")));
}

TEST_F(Format1, OfTimedStateFallsDueForTheNextOwner) {
  Load("timed-journal.1.txt", "app.timed.journal");
  Send("k", 1, {"in", 0}, 1000);
  Send("k", 2, {"in", 0}, 3000);
  kafka.now_ms = 200'000;
  Start("B", Timed::Wire);
  Run(seconds(1));
  EXPECT_EQ(Read(),
            (Lines{"sessions 2000=1", "sessions 4000=2", "windows 10000=3", "timers 23000=2"}));
}

TEST_F(Format1, IsTakenOverWithItsStateAndPosition) {
  Load("journal.1.txt", "app.notes.journal");
  Load("claims.1.txt", "app.claims");
  SendFirstInput();
  SendSecondInput();
  Send("new", 0);
  const Actor& c = Start("C", WireNotes);
  ASSERT_OK(c.result());
  EXPECT_EQ(c.records(), 1U);
  const Lines story = TakeStory();
  EXPECT_THAT(story, Contains("C fences app.B-1"));
  EXPECT_THAT(story, Not(Contains("C fences app.A-1")));

  const auto state = [&](const std::string& name) {
    return testing::ReadState(kafka, &*c.process, c.plan.streams[0], 0, name).value();
  };
  const std::map<std::string, std::string> notes{
      {"kept", "xend"}, {"large", std::string(262'144, 'x') + "end"}, {"new", "end"}};
  EXPECT_TRUE(state("notes") == notes);
  EXPECT_EQ(state("count").at(""), Encoded(4));
}

class DatabaseFormat1 : public Format1 {
 protected:
  // A tombstone, which fails, and then the amount.
  void SendInput(int64_t amount) {
    Send("x", std::nullopt);
    Send("x", amount);
  }

  void Serve(const std::string& name, const Settings& settings = {}) {
    const Wire wire = [this](App& app) {
      app.Stream<simulator::DatabaseSums>("sums", {app.Register<int64_t>("in")},
                                          app.Register<int64_t>("out"), &database);
    };
    Actor& actor = Start(name, wire, settings);
    Stop(actor);
    EXPECT_OK(actor.result());
  }

  static std::string SamplePosition() { return Sample("position.1.txt").at(0).key.value(); }

  simulator::MemoryDatabase database;
};

TEST_F(DatabaseFormat1, IsWhatThisVersionWrites) {
  SendInput(1);
  Serve("A", {{"on_error", "skip"}});
  EXPECT_EQ(database.shards[0].position, SamplePosition());
  SendInput(2);
  Serve("B", {{"on_error", "skip"}});
  EXPECT_EQ(ByKey(kafka.Committed({"app.sums.journal", 0})),
            ByKey(Sample("database_journal.1.txt")));
}

TEST_F(DatabaseFormat1, IsCaughtUpFrom) {
  Load("database_journal.1.txt", "app.sums.journal");
  database.shards[0] = {.position = SamplePosition(), .sums = {{"x", 1}}};
  SendInput(1);
  SendInput(2);
  Serve("C");
  EXPECT_EQ(database.shards[0].sums.at("x"), 3);
  EXPECT_THAT(Read(), IsEmpty());
}

TEST_F(Format1, FingerprintTellsAnotherInput) {
  Load("journal.1.txt", "app.notes.journal");
  SendFirstInput();
  SendSecondInput(4001);
  EXPECT_ERROR(Start("C", WireNotes).result(), "deleted and made again");
}

TEST_F(Format1, CacheIsWhatThisVersionWrites) {
  SendFirstInput();
  SendSecondInput();
  Stop(Start("A", WireNotes, {}, {&files}));
  auto& cache = files.partitions[{"notes", 0}];
  // A sample can repeat only one byte.
  std::string& large = cache.rows.at(std::string("notes\0large", 11));
  ASSERT_TRUE(large.ends_with("end"));
  large.replace(large.size() - 3, 3, "xxx");
  Records written(cache.rows.begin(), cache.rows.end());
  written.emplace("mark", cache.mark);
  EXPECT_TRUE(written == ByKey(Sample("cache.1.txt"))) << absl::CEscape(cache.mark);
}

TEST_F(Format1, MemberIsReadAndWritten) {
  const engine::Member member{
      .host = "worker-3",
      .pid = 4711,
      .workers = 2,
      .processors = {{"notes", 4}},
      .pinned = {1, 3},
      .copies = {{{"notes", 1}, engine::Warmth::kWarm}, {{"notes", 3}, engine::Warmth::kWarming}},
      .leaving = true,
      .full = true};
  const std::string json = Sample("member.1.txt").at(0).value.value();
  EXPECT_EQ(engine::DecodeMember(json), member);
  EXPECT_EQ(engine::EncodeMember(member), json);
  EXPECT_EQ(engine::DecodeMember(R"({"later":[1],)" + json.substr(1)), member);
  const engine::Member successor{.processors = {{"notes", 4}}, .cached = {{"notes", 2}}};
  EXPECT_EQ(engine::DecodeMember(engine::EncodeMember(successor)), successor);
  for (const std::string other : {"", "{}", "[]", R"({"workers":-1})"})
    EXPECT_EQ(engine::DecodeMember(other), std::nullopt) << other;
}

TEST_F(Format1, ClaimsRememberTheJournal) {
  Load("claims.1.txt", "app.claims");
  EXPECT_ERROR(Start("C", WireNotes).result(), "deleted or replaced");
}

}  // namespace
}  // namespace piste::test
