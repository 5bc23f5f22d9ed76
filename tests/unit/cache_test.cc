// The local cache: what it saves, and that no state of it can change a result.
#include <stdexcept>

#include "unit/notebook.h"

namespace {
template <size_t kLetters>
struct Clipped {
  std::string text;
};
}  // namespace

template <size_t kLetters>
struct piste::Codec<Clipped<kLetters>> {
  static std::string Name() { return "clipped"; }
  static absl::Status Encode(const Clipped<kLetters>& note, std::string* bytes) {
    return Codec<std::string>::Encode(note.text, bytes);
  }
  static absl::Status Decode(std::string_view bytes, Clipped<kLetters>* note) {
    return Codec<std::string>::Decode(bytes.substr(0, kLetters), &note->text);
  }
};

namespace piste::test {
namespace {

using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::SizeIs;

constexpr std::string_view kRebuilding = "reading the whole journal";

class Cached : public NotebookScene {
 protected:
  Actor& StartOnCache(const std::string& name, const Wire& wire = WithNotebook(),
                      size_t table_bytes = 0) {
    return Start(name, wire, {}, {&files, table_bytes});
  }

  // Processes what has been sent, and exits in good order.
  void RunOnce(const std::string& name, const Host& host) {
    Actor& actor = Start(name, WithNotebook(), {}, host);
    Stop(actor);
    EXPECT_TRUE(actor.process->worker.tidied());
    Kill(actor);
  }

  // Leaves notes of 100 letters in the cache, which are far more than kFewRows holds.
  void FillCache() {
    SendToEach(1000, 100);
    RunOnce("A", {&files});
  }

  static constexpr size_t kFewRows = 16 << 10;
};

TEST_F(Cached, ARestartAfterSigkillReadsOnlyTheJournalsTail) {
  Actor& a = StartOnCache("A");
  SendToEach(100, 1);
  Run(seconds(10));
  const int64_t anchor = kafka.Committed(journal_).back().offset;
  a.reaches_disk = false;
  Send("1", 2);
  Send("2", -1);
  Run(seconds(1));
  Kill(a);
  ASSERT_THAT(cache().rows, SizeIs(100));

  const Actor& b = StartOnCache("B");
  EXPECT_THAT(b.journal_reads, ElementsAre(anchor));
  EXPECT_EQ(Answer("0", 0), "0=1");
  EXPECT_EQ(Answer("1", 0), "1=3");
  EXPECT_EQ(Answer("2", 0), "2=0");
}

TEST_F(Cached, ASuccessorIsGivenThePartitionsThatItHasCached) {
  constexpr int32_t kPartitions = 12;
  kafka.CreateTopic("in", kPartitions);
  const Settings alone{{"standbys", "0"}};
  Start("A", WithNotebook(), alone);
  Start("B", WithNotebook(), alone);
  Actor& first = Start("C", WithNotebook(), alone, {&files});
  for (int32_t partition = 0; partition < kPartitions; ++partition) Send("k", 1, {"in", partition});
  Run(seconds(10));
  Kill(first);
  Run(seconds(10));
  const Actor& second = Start("0", WithNotebook(), alone, {&files});
  Run(seconds(10));
  EXPECT_THAT(second.journal_reads, ::testing::AllOf(SizeIs(4), ::testing::Each(Gt(0))));
}

// Gives the length of the key's last note. Its build keeps at most `kLetters` of one that it reads.
template <size_t kLetters>
struct Clipper : StreamProcessor<int64_t> {
  explicit Clipper(Topic<int64_t> output) : output(std::move(output)) {}
  absl::Status Process(const int64_t& length, Context& context) override {
    std::string& note = notes.Mutable(context.key())->text;
    return context.Publish(output, context.key(),
                           std::ssize(std::exchange(note, std::string(length, 'x'))));
  }
  static void Wire(App& app) {
    app.Stream<Clipper>("notes", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"));
  }

  Table<Clipped<kLetters>> notes{this, "notes"};
  Topic<int64_t> output;
};

TEST_F(Cached, AnOlderBuildCachesWhatItsCodecDoesNotUnderstand) {
  Actor& owner = Start("A", Clipper<9>::Wire);
  Actor& older = StartOnCache("B", Clipper<3>::Wire);
  Answer("k", 7);
  Run(seconds(10));
  Kill(older);
  Kill(owner);
  EXPECT_THAT(StartOnCache("C", Clipper<9>::Wire).journal_reads, ElementsAre(Gt(0)));
  EXPECT_EQ(Answer("k", 0), "k=7");
}

TEST_F(Cached, ARestartRunsBeforeTheRowsAreLoaded) {
  constexpr int kRows = 50'000;
  SendToEach(kRows, 1);
  RunOnce("A", {&files});
  Send("9999", 1);
  int64_t loaded_by_then = kRows;
  StartOnCache("B", WithNotebook([&](Notebook::Notes& notes, std::string_view key, int64_t value) {
                 loaded_by_then = files.scanned_rows;
                 EXPECT_EQ(notes.size(), size_t{kRows});
                 return Notebook::Lengthen(notes, key, value);
               }));
  Run(seconds(1));
  EXPECT_EQ(Read().back(), "9999=2");
  EXPECT_LT(loaded_by_then, kRows);
  EXPECT_GE(files.scanned_rows, kRows);
}

TEST_F(Cached, ItsRowsCountTowardsTheCheckpointBufferAtTheirRealSize) {
  SendToEach(10, 100'000);
  RunOnce("A", {&files});
  Actor& b = StartOnCache("B");
  b.stalled = {MemoryLog::kCommits};
  Answer("first", 0);  // Its commit holds the next up.
  SendToEach(10, 1);
  Run();
  EXPECT_GT(b.process->worker.slots()[0].pending_bytes(), 900'000U);
}

TEST_F(Cached, NothingIsWrittenBeforeItIsCommitted) {
  Actor& a = Start("A", WithNotebook(), {{"cache.interval", "1ms"}}, {&files});
  Answer("x", 1);
  const testing::MemoryFiles::Partition committed = cache();
  ASSERT_THAT(committed.rows, SizeIs(1));

  a.stalled = {MemoryLog::kCommits};
  a.on_round = [&] { EXPECT_EQ(cache().rows, committed.rows); };
  Send("x", 2);
  Send("y", 2);
  Run(seconds(3));
  a.process->log->Interrupt(MemoryLog::kCommits);
  Run(seconds(3));
  Kill(a);
  Stop(StartOnCache("B"));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3", "y=2"}));
}

TEST_F(Cached, AnIdleAppWritesNothing) {
  Actor& a = StartOnCache("A");
  Answer("x", 1);
  Run(seconds(10));
  a.reaches_disk = false;
  Run(seconds(60));
  EXPECT_FALSE(a.process->disk->busy());
}

TEST_F(Cached, AKeyStaysDeletedThoughItsTombstoneHasExpired) {
  SendToEach(3, 1);
  RunOnce("A", {&files});
  // The journal ends up with as many rows as the cache has.
  Send("1", -1);
  Send("new", 1);
  RunOnce("B", {});
  kafka.Compact(journal_, INT64_MAX, INT64_MAX);

  const Actor& c = StartOnCache("C");
  EXPECT_EQ(Answer("1", 0), "1=0");
  EXPECT_THAT(c.journal_reads, ElementsAre(Gt(0), 0));
  EXPECT_THAT(Told(kRebuilding), SizeIs(1));
}

TEST_F(Cached, AStandbyWithAStaleOneIsNotWarmUntilItHasRebuiltIt) {
  SendToEach(3, 1);
  RunOnce("A", {&files});
  Start("B", WithNotebook());
  Answer("1", -1);
  kafka.Compact(journal_, INT64_MAX, INT64_MAX);
  StartOnCache("C");
  EXPECT_THAT(Told("warm standby"), ElementsAre("C logs notes/0: warm standby, with 2 rows"));
}

TEST_F(Cached, OneThatIsOnlyOldIsCaughtUpOverACompactedJournal) {
  SendToEach(3, 1);
  RunOnce("A", {&files});
  Send("1", -1);
  Send("2", 1);
  RunOnce("B", {});
  kafka.Compact(journal_, INT64_MAX);

  const Actor& c = StartOnCache("C");
  EXPECT_EQ(Answer("1", 0), "1=0");
  EXPECT_EQ(Answer("2", 0), "2=2");
  EXPECT_THAT(c.journal_reads, ElementsAre(Gt(0)));
}

// The parameter is how many rows the new app has written by the time it meets the old one's three.
class StartedAfresh : public Cached, public ::testing::WithParamInterface<int> {};

TEST_P(StartedAfresh, UnderOneNameAnAppDoesNotInheritTheCache) {
  SendToEach(3, 100);
  RunOnce("A", {&files});
  for (const char* topic : {"in", "out", "app.claims", "app.notes.journal"})
    kafka.DeleteTopic(topic);
  SendToEach(GetParam(), 1);
  RunOnce("B", {});

  const Actor& c = StartOnCache("C");
  EXPECT_EQ(Answer("0", 1), GetParam() > 0 ? "0=2" : "0=1");
  EXPECT_OK(c.result());
  EXPECT_THAT(Told(kRebuilding), SizeIs(1));
}

INSTANTIATE_TEST_SUITE_P(Rows, StartedAfresh, ::testing::Values(0, 1, 2, 3, 4, 50));

TEST_F(Cached, AnotherPartitionsIsNotTrusted) {
  kafka.CreateTopic("in", 2);
  Send("x", 1, {"in", 0});
  Send("x", 100, {"in", 1});
  RunOnce("A", {&files});
  cache() = files.partitions[{"notes", 1}];
  StartOnCache("B");
  EXPECT_EQ(Answer("x", 1), "x=2");
}

TEST_F(Cached, ItDoesNotStandInForAJournalThatIsGone) {
  Send("x", 1);
  RunOnce("A", {&files});
  kafka.DeleteTopic(journal_.topic);
  EXPECT_ERROR(StartOnCache("B").result(), "deleted or replaced");
}

TEST_F(Cached, AMarkThatMakesNoSenseMeansAnEmptyOne) {
  FillCache();
  cache().mark = "\xff nonsense";
  const Actor& b = StartOnCache("B");
  EXPECT_EQ(Answer("7", 1), "7=101");
  EXPECT_THAT(b.journal_reads, ElementsAre(0));
}

TEST_F(Cached, DamageBeforeTheOpeningCostsARead) {
  FillCache();
  cache().damaged = true;
  StartOnCache("B");
  EXPECT_EQ(Answer("7", 1), "7=101");
  Run(seconds(10));
  EXPECT_THAT(cache().rows, SizeIs(1000));
}

TEST_F(Cached, DamageWhileFillingCostsARead) {
  SendToEach(5000, 1);
  RunOnce("A", {&files});
  Actor& b = Launch("B", WithNotebook(), {}, {&files});
  b.on_round = [&] { cache().damaged = files.scanned_rows > 0 && Told(kRebuilding).empty(); };
  EXPECT_EQ(Answer("999", 1), "999=2");
  EXPECT_THAT(Told(kRebuilding), SizeIs(1));
}

TEST_F(Cached, DamageThatProcessSwallowsLeavesNoTrace) {
  FillCache();
  int swallowed = 0;
  const auto careless = [&](Notebook::Notes& notes, std::string_view key, int64_t value) {
    try {
      return Notebook::Lengthen(notes, key, value);
    } catch (const std::exception&) {
      ++swallowed;
      return int64_t{-1};
    }
  };
  const Actor& b = StartOnCache("B", WithNotebook(careless), kFewRows);
  cache().damaged = true;
  EXPECT_EQ(Answer("999", 1), "999=101");
  EXPECT_EQ(swallowed, 1);
  EXPECT_THAT(Read(), SizeIs(1001));
  EXPECT_OK(b.result());
}

TEST_F(Cached, DamageThatFlushMeetsStopsNothing) {
  FillCache();
  int flushes = 0;
  const auto flush = [&](Notebook::Notes& notes) {
    cache().damaged = ++flushes == 1;
    Notebook::Lengthen(notes, "999", 1);
  };
  const Actor& b = StartOnCache("B", WithNotebook(Notebook::Lengthen, flush), kFewRows);
  Send("0", 1);
  Run(seconds(2));
  EXPECT_EQ(flushes, 2);
  EXPECT_EQ(Answer("999", 0), "999=101");
  EXPECT_OK(b.result());
}

TEST_F(Cached, ADiskThatNeverGivesARowBackIsDoneWithout) {
  FillCache();
  Actor& b = Launch("B", WithNotebook(), {}, {&files, kFewRows});
  b.on_round = [&] { cache().damaged = true; };
  b.records_per_fetch = 50;
  SendToEach(1000, 1);
  EXPECT_EQ(Answer("7", 1), "7=102");
  EXPECT_THAT(Told("fails again and again"), SizeIs(1));
}

TEST_F(Cached, OneThatCannotBeOpenedIsDoneWithout) {
  FillCache();
  files.unopenable = true;
  StartOnCache("B");
  EXPECT_EQ(Answer("7", 1), "7=101");
  EXPECT_THAT(Told("going on without writing"), SizeIs(1));
}

TEST_F(Cached, AFullDiskLosesNeitherChangesNorErasuresNorTheCache) {
  FillCache();
  Actor& b = StartOnCache("B", WithNotebook(), kFewRows);
  files.unwritable = true;
  Send("7", -1);
  for (int round = 0; round < 2; ++round) {
    for (int key = 8; key < 1000; ++key) Send(std::to_string(key), 1);
    Run(seconds(10));
  }
  EXPECT_EQ(Answer("7", 0), "7=0");
  EXPECT_EQ(Answer("8", 0), "8=102");
  EXPECT_THAT(Told("the disk is full"), SizeIs(1));
  Stop(b);
  EXPECT_OK(b.result());
  EXPECT_TRUE(b.process->worker.tidied());
  Kill(b);

  files.unwritable = false;
  const Actor& c = StartOnCache("C");
  EXPECT_EQ(Answer("9", 0), "9=102");
  EXPECT_THAT(c.journal_reads, ElementsAre(Gt(0)));
}

}  // namespace
}  // namespace piste::test
