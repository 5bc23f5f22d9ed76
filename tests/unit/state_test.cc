// Seeded properties: the containers against the standard's, and the journal against its state.
#include <array>
#include <deque>
#include <map>
#include <tuple>

#include <piste/piste.h>

#include "simulator/dice.h"
#include "state/journaled_state.h"
#include "testing/memory_log.h"
#include "unit/assertions.h"

namespace piste::test {
namespace {

using simulator::Dice;
using state::JournalKey;
using state::kPieceBytes;
using testing::StoredRecord;
using Texts = std::map<std::string, std::string>;

const engine::TopicPartition kStateJournal{"journal", 0};

std::string Bytes(Dice& dice, size_t size) {
  std::string bytes(size, 'x');
  // A few odd bytes in each piece are enough to tell values apart.
  for (size_t at = 0; at < size; at += 1 + at / 8) bytes[at] = dice.Pick({'\0', '\xff', 'a', 'b'});
  return bytes;
}

// Keys of up to 22 bytes are held in place, so these lie on both sides of that.
std::string Key(int number) {
  return number == 0 ? "" : std::string(number % 30, '\0') + std::to_string(number);
}

// An instance's state, and a journal that it saves to or loads from.
class Holder : public Processor {
 public:
  Texts rows() const {
    Texts all;
    for (const auto& [key, row] : table) EXPECT_TRUE(all.emplace(key, row).second);
    EXPECT_EQ(table.size(), all.size());
    return all;
  }

  stored::Position SaveTo(testing::MemoryKafka& kafka) {
    state::RecordQueue changes;
    EXPECT_OK(state_.SaveChanges(changes));
    for (const StoredRecord& record : testing::TakeRecords(changes)) {
      EXPECT_LE(record.view().value.size(), kPieceBytes);
      EXPECT_OK(kafka.Produce("", kStateJournal, record.view()).status());
    }
    stored::Position position;
    state_.Describe(position);
    return position;
  }

  void Read(const testing::MemoryKafka& kafka, size_t limit = SIZE_MAX) {
    kafka.Fetch(kStateJournal, limit, inbox_);
    for (std::array<engine::Record, state::kBatchSize> room; !inbox_.records.empty();) {
      const auto batch = inbox_.records.Peek(room);
      state_.Load(batch);
      inbox_.records.Pop(batch);
    }
  }

  absl::Status Finish(const stored::Position& position) { return state_.FinishLoading(position); }

  Table<std::string> table{this, "table"};

 private:
  state::JournaledState state_{*this};
  engine::Inbox inbox_;
};

class JournalTest : public ::testing::Test {
 protected:
  JournalTest() { kafka.CreateTopic(kStateJournal.topic, 1); }

  // A reader has seen a row of three pieces when the tombstones of its change expire.
  void ExpectShrinkingUnderReaderTo(size_t bytes) {
    Holder writer;
    Holder reader;
    writer.table.Put("row", std::string(2 * kPieceBytes + 1, 'a'));
    writer.SaveTo(kafka);
    reader.Read(kafka);
    writer.table.Put("row", std::string(bytes, 'b'));
    const stored::Position position = writer.SaveTo(kafka);
    kafka.Compact(kStateJournal, INT64_MAX, INT64_MAX);
    reader.Read(kafka);
    ASSERT_OK(reader.Finish(position));
    EXPECT_TRUE(reader.rows() == writer.rows());
  }

  testing::MemoryKafka kafka;
};

TEST_F(JournalTest, StalePiecesDoNotReplaceASmallRow) { ExpectShrinkingUnderReaderTo(1); }

TEST_F(JournalTest, StalePiecesDoNotLengthenALargeRow) {
  ExpectShrinkingUnderReaderTo(kPieceBytes + 1);
}

TEST_F(JournalTest, AnErasedLargeRowLeavesNothingBehind) {
  Holder first;
  first.table.Put("row", std::string(2 * kPieceBytes, 'a'));
  const stored::Position position = first.SaveTo(kafka);
  Holder second;
  second.Read(kafka);
  ASSERT_OK(second.Finish(position));
  second.table.Erase("row");
  second.SaveTo(kafka);
  kafka.Compact(kStateJournal, INT64_MAX, INT64_MAX);
  EXPECT_EQ(kafka.Committed(kStateJournal).size(), 0U);
}

TEST_F(JournalTest, OnlyChangedRowsAreSavedAndOnce) {
  Holder holder;
  holder.table.Put("kept", "1");
  holder.SaveTo(kafka);
  holder.table.Put("changed", "1");
  holder.table.Put("changed", "2");
  holder.table.Put("fleeting", "1");
  holder.table.Erase("fleeting");
  EXPECT_EQ(*holder.table.Find("kept"), "1");
  holder.SaveTo(kafka);
  EXPECT_EQ(kafka.Committed(kStateJournal).size(), 2U);
}

TEST(TableTest, RowsStayInPlaceAndALoopMayEraseThem) {
  Holder holder;
  const std::string* first = holder.table.Mutable("first");
  for (int i = 0; i < 5000; ++i) holder.table.Put(Key(i), "row");
  EXPECT_EQ(holder.table.Find("first"), first);
  for (const auto& [key, row] : holder.table) {
    if (row == "row") holder.table.Erase(key);
  }
  EXPECT_EQ(holder.rows(), (Texts{{"first", ""}}));
}

class Seeded : public JournalTest, public ::testing::WithParamInterface<int> {
 protected:
  void ChangeOneRow(Holder& holder, int keys, bool large) {
    const std::string key = Key(dice.Below(keys));
    const std::string* found = holder.table.Find(key);
    ASSERT_EQ(found != nullptr, model.contains(key));
    ASSERT_TRUE(found == nullptr || *found == model[key]);
    if (dice.OneIn(3)) {
      ASSERT_EQ(holder.table.Erase(key), model.erase(key) == 1);
    } else if (dice.OneIn(2)) {
      *holder.table.Mutable(key) += "+";
      model[key] += "+";
    } else {
      const size_t pieces = large ? dice.Below(4) : 0;
      model[key] = Bytes(dice, pieces * kPieceBytes + dice.Pick({0, 0, 1, 40}));
      holder.table.Put(key, model[key]);
    }
  }

  void CompactSome(bool expire) {
    const int64_t end = dice.Below(kafka.Measure(kStateJournal)->end + 2);
    const int64_t reached = dice.Below(end + 2);
    kafka.Compact(kStateJournal, end, expire ? end : 0, reached);
  }

  void ExpectRestoresToMatch(int keys, int changes, bool large) {
    auto holder = std::make_unique<Holder>();
    for (int checkpoint = 0; checkpoint < 12; ++checkpoint) {
      for (int i = dice.Below(changes); i >= 0; --i) ChangeOneRow(*holder, keys, large);
      const stored::Position position = holder->SaveTo(kafka);
      CompactSome(true);
      if (dice.OneIn(2)) {
        holder = std::make_unique<Holder>();
        holder->Read(kafka, dice.Below(changes));
        CompactSome(false);
        holder->Read(kafka);
        ASSERT_OK(holder->Finish(position));
      }
      ASSERT_TRUE(holder->rows() == model) << "at checkpoint " << checkpoint;
    }
  }

  Dice dice{static_cast<uint64_t>(GetParam())};
  Texts model;
};

INSTANTIATE_TEST_SUITE_P(Seed, Seeded, ::testing::Range(0, 8));

TEST_P(Seeded, ATableIsAMapThroughSavesCompactionAndRestores) {
  ExpectRestoresToMatch(dice.Pick({5, 300, 6000}), 2000, false);
}

TEST_P(Seeded, LargeRowsGrowAndShrinkThroughCompaction) { ExpectRestoresToMatch(3, 8, true); }

TEST_P(Seeded, JournalKeysDecodeToWhatWasEncodedAndNothingElse) {
  for (int i = 0; i < 500; ++i) {
    const std::string row = Bytes(dice, dice.Below(8));
    JournalKey key{dice.Pick({JournalKey::kRow, JournalKey::kPiece}), "state", row};
    if (key.kind == JournalKey::kPiece) key.piece = dice.Below(UINT32_MAX);
    std::string bytes = state::EncodeKey(key);
    const std::optional<JournalKey> decoded = state::DecodeKey(bytes);
    ASSERT_TRUE(decoded);
    ASSERT_EQ(std::tie(decoded->kind, decoded->state, decoded->row, decoded->piece),
              std::tie(key.kind, key.state, key.row, key.piece));

    bytes[0] = dice.Pick({'S', 'P', 'R', 'L', '?'});
    bytes.resize(dice.Below(bytes.size() + 1));
    const std::optional<JournalKey> damaged = state::DecodeKey(bytes);
    ASSERT_TRUE(!damaged || state::EncodeKey(*damaged) == bytes);
  }
}

StoredRecord AnyRecord(Dice& dice) {
  StoredRecord record;
  if (!dice.OneIn(5)) record.key = Bytes(dice, dice.Below(30));
  if (!dice.OneIn(5)) record.value = Bytes(dice, dice.Pick({0, 1, 100, 100, 9000, 70'000}));
  if (dice.OneIn(4)) state::PackHeaders({{"name", Bytes(dice, 3)}}, record.packed_headers);
  if (dice.OneIn(2)) record.offset = dice.Below(INT64_MAX);
  if (dice.OneIn(2)) record.timestamp_ms = dice.Below(INT64_MAX);
  return record;
}

bool Same(const StoredRecord& a, const StoredRecord& b) {
  return std::tie(a.key, a.value, a.packed_headers, a.offset, a.timestamp_ms) ==
         std::tie(b.key, b.value, b.packed_headers, b.offset, b.timestamp_ms);
}

TEST_P(Seeded, ARecordQueueIsADeque) {
  state::RecordQueue queue;
  std::deque<StoredRecord> deque;
  std::array<engine::Record, 8> room;
  for (int i = 0; i < 2000 || !deque.empty(); ++i) {
    if (i < 2000 && !dice.OneIn(3)) queue.Push(deque.emplace_back(AnyRecord(dice)).view());
    ASSERT_EQ(queue.empty(), deque.empty());
    if (dice.OneIn(2)) continue;
    const auto shown = queue.Peek(std::span(room).first(dice.Between(1, 8)));
    ASSERT_EQ(shown.empty(), deque.empty());
    const auto taken = shown.first(dice.Below(shown.size() + 1));
    for (const engine::Record& record : taken) {
      ASSERT_TRUE(Same(StoredRecord::From(record), deque.front()));
      deque.pop_front();
    }
    queue.Pop(taken);
  }
  EXPECT_EQ(queue.bytes(), 0U);
}

}  // namespace
}  // namespace piste::test
