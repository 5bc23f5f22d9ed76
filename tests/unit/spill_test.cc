// Tables that are larger than the memory budget.
#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "state/heap_gauge.h"
#include "state/journal_keys.h"
#include "unit/notebook.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;
using ::testing::Gt;

constexpr size_t kBudget = 128 << 10;

// What a table must behave like.
class ModelTable : public std::map<std::string, std::string, std::less<>> {
 public:
  const std::string* Find(std::string_view key) const {
    const auto row = find(key);
    return row != end() ? &row->second : nullptr;
  }
  std::string* Mutable(std::string_view key) { return &(*this)[std::string(key)]; }
  void Put(std::string_view key, std::string value) { *Mutable(key) = std::move(value); }
  bool Erase(std::string_view key) { return erase(std::string(key)) > 0; }
};

enum Command : int64_t { kFind, kPut, kAppend, kEmpty, kErase, kSize, kIterate, kPutLarge };

int64_t Digest(std::string_view text) {
  return static_cast<int64_t>(std::hash<std::string_view>()(text) >> 32);
}

template <class Notes>
int64_t Obey(Notes& notes, std::string_view key, int64_t command) {
  switch (command) {
    case kFind:
      return notes.Find(key) != nullptr ? Digest(*notes.Find(key)) : -1;
    case kPut:
    case kPutLarge:
      notes.Put(key, std::string(command == kPut ? 600 : 2 * state::kPieceBytes, key.back()));
      return 0;
    case kAppend:
      return Digest(notes.Mutable(key)->append(key));
    case kEmpty:
      std::string().swap(*notes.Mutable(key));
      return 0;
    case kErase:
      return notes.Erase(key) ? 1 : 0;
    case kSize:
      return std::ssize(notes);
    default:
      int64_t sum = 0;
      for (const auto& [name, note] : notes) sum += Digest(name) ^ Digest(note);
      return sum;
  }
}

class Spill : public NotebookScene {
 protected:
  // Its buffers are as small beside the budget as a real process's are.
  Actor& LaunchSmall(const Wire& wire = WithNotebook(Obey<Notebook::Notes>),
                     testing::MemoryFiles* own_files = nullptr) {
    Actor& actor = Launch(fmt::format("P{}", ++processes_), wire, {{"checkpoint.buffer", "8KiB"}},
                          {own_files != nullptr ? own_files : &files, kBudget});
    actor.records_per_fetch = 20;
    actor.on_round = [&] { peak_bytes_ = std::max(peak_bytes_, actor.table_bytes()); };
    return actor;
  }

  void Order(const std::string& key, Command command) {
    Send(key, command);
    expected_.push_back(fmt::format("{}={}", key, Obey(model_, key, command)));
  }

  void OrderAtRandom(int count, const std::vector<Command>& commands, uint32_t keys = 4000) {
    for (int i = 0; i < count; ++i) {
      const std::string key = std::to_string(random_() % keys);
      Order(key, commands[random_() % commands.size()]);
    }
  }

  void ExpectTheModelsAnswers() {
    Run(seconds(2));
    const Lines answers = Read();
    ASSERT_EQ(answers.size(), expected_.size());
    for (size_t i = 0; i < answers.size(); ++i) ASSERT_EQ(answers[i], expected_[i]) << i;
    EXPECT_THAT(Told("reading the whole journal"), IsEmpty());
  }

  const std::vector<Command> by_key_{kFind, kFind,   kPut,   kPut,   kPut,
                                     kPut,  kAppend, kEmpty, kErase, kSize};
  std::mt19937 random_{5};
  size_t peak_bytes_ = 0;

 private:
  int processes_ = 0;
  ModelTable model_;
  Lines expected_;
};

TEST_F(Spill, TenTimesTheBudgetGivesTheSameAnswersWithinIt) {
  LaunchSmall();
  OrderAtRandom(20'000, by_key_);
  ExpectTheModelsAnswers();
  size_t cached = 0;
  for (const auto& [key, row] : cache().rows) cached += key.size() + row.size();
  EXPECT_GT(cached, 10 * kBudget);
  EXPECT_LT(peak_bytes_, kBudget * 5 / 4);
}

TEST_F(Spill, ARestoreStaysWithinTheBudgetWithTheCacheOrWithout) {
  Actor& first = LaunchSmall();
  OrderAtRandom(8000, by_key_);
  ExpectTheModelsAnswers();
  Kill(first);
  Actor& second = LaunchSmall();
  OrderAtRandom(500, by_key_);
  ExpectTheModelsAnswers();
  EXPECT_THAT(second.journal_reads, ElementsAre(Gt(0)));

  Kill(second);
  files = {};
  LaunchSmall();
  OrderAtRandom(500, by_key_);
  ExpectTheModelsAnswers();
  EXPECT_LT(peak_bytes_, kBudget * 5 / 4);
}

TEST_F(Spill, IterationSeesEveryRowAndItsMemoryIsGivenBack) {
  Actor& actor = LaunchSmall();
  for (int round = 0; round < 5; ++round) {
    OrderAtRandom(1000, by_key_);
    Order("all", kIterate);
  }
  ExpectTheModelsAnswers();
  EXPECT_LE(actor.table_bytes(), kBudget);
}

// A crash may come in the middle of a sweep, and a standby with a cache of its own takes over.
TEST_F(Spill, CrashesAtAnyMomentChangeNoAnswerEvenOfLargeRows) {
  std::array<testing::MemoryFiles, 2> disks;
  const auto launch = [&](size_t host) {
    return &LaunchSmall(WithNotebook(Obey<Notebook::Notes>), &disks[host]);
  };
  std::array<Actor*, 2> actors{launch(0), launch(1)};
  for (int round = 0; round < 40; ++round) {
    OrderAtRandom(300, by_key_, 1000);
    OrderAtRandom(2, {kPutLarge, kAppend, kErase, kPut}, 3);
    if (round % 8 == 0) Order("all", kIterate);
    const size_t host = random_() % 2;
    Actor& victim = *actors[host];
    victim.on_round = [&victim, left = random_() % 60 + 1]() mutable {
      victim.frozen = --left == 0;
    };
    Run(milliseconds(random_() % 3000));
    Kill(victim);
    if (round % 5 == 0) kafka.Compact(journal_, INT64_MAX);
    actors[host] = launch(host);
  }
  Order("all", kIterate);
  ExpectTheModelsAnswers();
}

TEST_F(Spill, ARowThatDoesNotFitIsNotLoadedOverAndOver) {
  LaunchSmall();
  Order("large", kPutLarge);
  ExpectTheModelsAnswers();
  const int64_t scanned = files.scanned_rows;
  Run(seconds(60));
  EXPECT_EQ(files.scanned_rows, scanned);
  Order("large", kFind);
  ExpectTheModelsAnswers();
}

TEST(HeapGauge, AnEmptiedValueThatKeepsItsCapacityDoesNotInflateTheOthers) {
  const internal::RowType& type = internal::kRowType<std::string>;
  std::string emptied(size_t{1} << 20, 'x');
  emptied.clear();
  const std::string usual(100, 'x');
  state::HeapGauge gauge;
  std::vector<state::HeapGauge::Weight> weights(100'000);
  gauge.Weigh(type, &emptied, 0, weights.front());
  for (state::HeapGauge::Weight& weight : weights) gauge.Weigh(type, &usual, usual.size(), weight);
  EXPECT_NEAR(gauge.bytes(), 12e6, 5e6);
}

TEST_F(Spill, AProcessorsDestructorCanReadSpilledRows) {
  struct Counter : StreamProcessor<int64_t> {
    explicit Counter(size_t* seen) : seen(seen) {}
    ~Counter() override {
      for (const auto& [key, note] : notes) *seen += note.size();
    }
    absl::Status Process(const int64_t& length, Context& context) override {
      notes.Put(context.key(), std::string(length, 'x'));
      return absl::OkStatus();
    }
    Table<std::string> notes{this, "notes"};
    size_t* seen;
  };
  size_t seen = 0;
  Actor& actor = LaunchSmall(
      [&](App& app) { app.Stream<Counter>("notes", {app.Register<int64_t>("in")}, &seen); });
  SendToEach(1000, 600);
  Run(seconds(1));
  Kill(actor);
  EXPECT_EQ(seen, 600'000U);
}

TEST_F(Spill, AValueThatOutgrowsTheBudgetIsToldAndIsNotWrittenInVain) {
  struct Hoarder : StreamProcessor<int64_t> {
    absl::Status Process(const int64_t& length, Context&) override {
      hoard.Mutable()->append(length, 'x');
      return absl::OkStatus();
    }
    Value<std::string> hoard{this, "hoard"};
  };
  LaunchSmall([](App& app) { app.Stream<Hoarder>("notes", {app.Register<int64_t>("in")}); });
  for (int i = 0; i < 3; ++i) {
    Send("k", kBudget);
    Run(seconds(1));
  }
  EXPECT_EQ(Told("They cannot spill, so raise it").size(), 1U);
  EXPECT_THAT(cache().rows, IsEmpty());
}

TEST(MemoryBudget, BlamesWhatCannotSpillOnlyIfThatAloneIsTooMuch) {
  using Budget = engine::MemoryBudget;
  Budget budget(1000);
  Budget::Account value(budget);
  Budget::Account other(budget);
  value.Set(Budget::kOwned, 600, 600);
  other.Set(Budget::kOwned, 600);
  EXPECT_FALSE(value.overrun_by_resident());
  other.Set(Budget::kOwned, 600, 600);
  EXPECT_TRUE(value.overrun_by_resident());
}

TEST_F(Spill, ASlowDiskHoldsTheInputBack) {
  Actor& actor = LaunchSmall();
  Run();
  actor.reaches_disk = false;
  OrderAtRandom(3000, {kPut});
  Run(seconds(10));
  EXPECT_LT(actor.records(), 300U);
  EXPECT_LT(peak_bytes_, kBudget * 5 / 4);
  actor.reaches_disk = true;
  ExpectTheModelsAnswers();
}

TEST_F(Spill, AStandbyThatWaitedForTheDiskReadsOnUnprompted) {
  Start("A", WithNotebook());
  SendToEach(1000, 600);
  Run(seconds(1));
  Actor& standby = LaunchSmall(WithNotebook());
  standby.on_round = [&] { standby.reaches_disk = standby.journal_reads.empty(); };
  Run();
  const engine::CacheKeeper& keeper = standby.process->worker.slots()[0].replica()->keeper();
  ASSERT_TRUE(keeper.stalled());

  bool again = false;
  while (keeper.stalled()) {
    ASSERT_TRUE(standby.process->disk->Settle());
    again = Nudge(standby);
  }
  EXPECT_TRUE(again);
}

TEST_F(Spill, TheRowsOfABatchAreReadTogetherAndOnce) {
  LaunchSmall();
  OrderAtRandom(4000, {kPut});
  ExpectTheModelsAnswers();
  files.gets = files.gets_ahead = 0;
  OrderAtRandom(2000, {kFind});
  ExpectTheModelsAnswers();
  EXPECT_GT(files.gets_ahead, 1500);
  EXPECT_LE(files.gets, 2100);
}

TEST_F(Spill, NothingIsReadAheadForRecordsThatSeldomUseTheTable) {
  LaunchSmall();
  OrderAtRandom(4000, {kPut});
  ExpectTheModelsAnswers();
  files.gets_ahead = 0;
  OrderAtRandom(2000, {kFind, kSize, kSize, kSize, kSize, kSize, kSize, kSize});
  ExpectTheModelsAnswers();
  EXPECT_LT(files.gets_ahead, 200);
}

TEST_F(Spill, RowsThatAreUsedOftenStayInMemory) {
  LaunchSmall();
  OrderAtRandom(4000, {kPut});
  OrderAtRandom(200, {kAppend}, 20);
  ExpectTheModelsAnswers();
  const int64_t gets = files.gets;
  OrderAtRandom(2000, {kFind}, 20);
  ExpectTheModelsAnswers();
  EXPECT_EQ(files.gets, gets);
}

TEST_F(Spill, ErasedRowsGiveTheirMemoryBackWithACacheOrWithout) {
  for (testing::MemoryFiles* own_files : {&files, static_cast<testing::MemoryFiles*>(nullptr)}) {
    Actor& actor = Start(own_files != nullptr ? "A" : "B", WithNotebook(), {}, {own_files});
    SendToEach(5000, 10);
    Run(seconds(10));
    const size_t full = actor.table_bytes();
    SendToEach(4990, -1);
    Run(seconds(10));
    EXPECT_LT(actor.table_bytes(), full / 100);
    Kill(actor);
  }
  EXPECT_EQ(cache().rows.size(), 10U);
}

}  // namespace
}  // namespace piste::test
