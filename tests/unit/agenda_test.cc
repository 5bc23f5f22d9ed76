#include "state/agenda.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "state/row_store.h"

namespace piste::state {
namespace {

TEST(Agenda, GivesWhatASortedSetWould) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    const auto of_any_scale = [&] {
      return static_cast<int64_t>(random() % (1ULL << random() % 36));
    };
    Agenda agenda;
    std::multiset<Agenda::Entry> model;
    int64_t now = 1'700'000'000'000;
    for (int step = 0; step < 2000; ++step) {
      if (random() % 4 != 0) {
        const std::string key = (seed % 2 == 0 ? "a long beginning " : "") +
                                std::string(random() % 12, '\xff') + std::to_string(random() % 9);
        const int64_t time = now + of_any_scale() - 100;
        agenda.Add(time, key);
        model.insert({time, key});
        continue;
      }
      now += of_any_scale() / 64 - 2;
      Agenda::Entry entry;
      for (auto takes = random() % 8; takes > 0; --takes) {
        ASSERT_EQ(agenda.earliest(), model.empty() ? internal::kNever : model.begin()->time);
        const bool due = !model.empty() && model.begin()->time <= now;
        ASSERT_EQ(agenda.TakeDue(now, entry), due) << "seed " << seed;
        if (!due) break;
        ASSERT_TRUE(entry == model.extract(model.begin()).value()) << "seed " << seed;
      }
      ASSERT_EQ(agenda.size(), model.size());
    }
  }
}

TEST(Timetable, CarriesOnOneEntryOfARowThatWasMadeAgainOften) {
  RowStore rows("timers", internal::StateKind::kTimers,
                internal::kRowType<internal::Stamped<int64_t>>, {});
  const int64_t now = 0;
  Timetable timetable(rows, now);
  const auto set = [&](int64_t time) { rows.Stamp("key", rows.Mutable("key"), time); };
  for (int64_t time = 0; time < 10'000; ++time) {
    rows.Erase("key");
    set(time);
  }
  for (const int64_t time : {10'000, 20'000}) {
    set(time + 10'000);
    EXPECT_EQ(timetable.NextDue(time), nullptr);
  }
  EXPECT_LT(timetable.bytes(), 1000U);
  EXPECT_NE(timetable.NextDue(30'000), nullptr);
}

}  // namespace
}  // namespace piste::state
