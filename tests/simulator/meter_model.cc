#include "simulator/meter_model.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "errors.h"
#include "simulator/meter.h"

namespace piste::simulator {
namespace {

using testing::MemoryKafka;
using testing::StoredRecord;

absl::Status Require(bool holds, const char* otherwise) {
  return holds ? absl::OkStatus() : absl::DataLossError(otherwise);
}

bool IsBadReading(const StoredRecord& input) {
  return !input.value || input.value->front() == Reading::kFail ||
         input.value->front() == Reading::kThrow;
}

class MeterModel {
 public:
  MeterModel(const std::vector<StoredRecord>& inputs, Tally& tally) : tally_(tally) {
    for (const StoredRecord& input : inputs) {
      if (!IsBadReading(input)) waiting_.push_back(&input);
    }
  }

  absl::Status Expect(const Trace& trace) {
    PISTE_RETURN_IF_ERROR(Require(trace.number == ++calls_, "a call is lost or repeated"));
    if (has_clock()) {
      PISTE_RETURN_IF_ERROR(Require(trace.clock >= clock_, "the clock has gone back"));
      PISTE_RETURN_IF_ERROR(Require(trace.clock <= trace.wall, "the clock is ahead of the wall"));
      clock_ = trace.clock;
    }
    if (trace.source == kReadings) return ExpectRecord(trace);
    if (trace.source == "alarms") return ExpectTimer(trace, alarms_, trace.clock);
    if (trace.source == "reminders") return ExpectTimer(trace, reminders_, trace.wall);
    return ExpectWindow(trace);
  }

  absl::Status ExpectEnd() const {
    PISTE_RETURN_IF_ERROR(Require(waiting_.empty(), "a reading is lost"));
    PISTE_RETURN_IF_ERROR(Require(alarms_.empty() && reminders_.empty(), "a timer is lost"));
    return Require(hops_.empty() && sessions_.empty(), "a window is lost");
  }

 private:
  struct Timer {
    int64_t when;
    int64_t value;
  };
  using Timers = std::map<std::string, Timer>;
  struct Recent {
    int64_t sum = 0;
    int64_t expires = -1;  // Negative if it was written before the clock was known.
  };

  // Until then, a call may be shown its event time instead.
  bool has_clock() const { return records_ >= 2; }

  absl::Status ExpectRecord(const Trace& trace) {
    PISTE_RETURN_IF_ERROR(Require(!waiting_.empty() && waiting_.front()->offset == trace.offset,
                                  "it is not of the next reading"));
    const StoredRecord& input = *waiting_.front();
    waiting_.pop_front();
    const Reading reading = *Reading::Parse(*input.value);
    PISTE_RETURN_IF_ERROR(ExpectViews(trace, reading));
    PISTE_RETURN_IF_ERROR(
        Require(trace.timers == alarms_.size() + reminders_.size(), "the timers differ"));
    const auto overdue = [&](const auto& alarm) { return alarm.second.when <= trace.clock; };
    PISTE_RETURN_IF_ERROR(Require(!has_clock() || std::ranges::none_of(alarms_, overdue),
                                  "a timer should have fired first"));
    PISTE_RETURN_IF_ERROR(ExpectRecent(trace, reading, input.timestamp_ms));
    ++records_;
    return Apply(trace, reading, input.timestamp_ms);
  }

  absl::Status ExpectViews(const Trace& trace, const Reading& reading) {
    const int64_t least = reading.action == Reading::kFresh ? reading.amount : 1;
    if (least > 1) ++tally_[kFreshView];
    PISTE_RETURN_IF_ERROR(Require(std::min(trace.rate, trace.index) >= least, "a view is behind"));
    const bool onward = trace.rate >= rate_ && trace.index >= index_;
    rate_ = trace.rate;
    index_ = trace.index;
    return Require(onward, "a view has gone back");
  }

  absl::Status ExpectRecent(const Trace& trace, const Reading& reading, int64_t time) {
    const auto [found, is_new] = recent_.try_emplace(trace.key);
    Recent& row = found->second;
    const bool expired =
        !is_new && (row.expires < 0 ? trace.value == 0 : row.expires <= trace.clock);
    if (expired) {
      row.sum = 0;
      ++tally_[kRowExpired];
    }
    PISTE_RETURN_IF_ERROR(Require(trace.value == row.sum, "the row with a TTL differs"));
    row.sum += reading.amount;
    const bool known = has_clock() && (is_new || expired || row.expires >= 0);
    const int64_t stamp = std::max(trace.clock, std::min(time, trace.wall));
    row.expires = known ? std::max(row.expires, stamp + kTtl) : -1;
    return absl::OkStatus();
  }

  absl::Status Apply(const Trace& trace, const Reading& reading, int64_t time) {
    for (int64_t start = time - time % kHop; start + kWindow > time; start -= kHop)
      hops_[{trace.key, start}] += reading.amount;
    sessions_[trace.key].emplace(time, reading.amount);

    const Timer timer{time + reading.amount, trace.offset};
    if (reading.action == Reading::kAlarm) alarms_[trace.key] = timer;
    if (reading.action == Reading::kReminder) reminders_[trace.key] = timer;
    if (reading.action == Reading::kCancel) {
      alarms_.erase(trace.key);
      reminders_.erase(trace.key);
    }
    if (reading.action != Reading::kFlaky) return absl::OkStatus();
    alarms_[trace.key] = timer;
    return Require(trace.wall >= timer.when, "a call that was to be tried again has counted");
  }

  absl::Status ExpectTimer(const Trace& trace, Timers& timers, int64_t now) {
    const auto timer = timers.extract(trace.key);
    PISTE_RETURN_IF_ERROR(Require(
        !timer.empty() && timer.mapped().when == trace.start && timer.mapped().value == trace.value,
        "no such timer is set"));
    ++tally_[kTimerFired];
    return Require(now >= trace.start, "the timer is early");
  }

  // A window that closes holds all that has come for its span and is in no earlier one.
  absl::Status ExpectWindow(const Trace& trace) {
    int64_t sum = 0;
    if (trace.source == "hops") {
      const auto window = hops_.extract({trace.key, trace.start});
      if (!window.empty()) sum = window.mapped();
    } else {
      auto& amounts = sessions_[trace.key];
      const auto first = amounts.lower_bound(trace.start);
      const auto last = amounts.lower_bound(trace.end);
      for (auto amount = first; amount != last; ++amount) sum += amount->second;
      amounts.erase(first, last);
      if (amounts.empty()) sessions_.erase(trace.key);
    }
    ++tally_[trace.late ? kLateWindow : kWindowClosed];
    PISTE_RETURN_IF_ERROR(Require(sum > 0 && sum == trace.value, "the window's sum differs"));
    return Require(trace.clock >= trace.end + kGrace, "the window has closed early");
  }

  Tally& tally_;
  std::deque<const StoredRecord*> waiting_;
  int64_t calls_ = 0;
  int64_t records_ = 0;
  int64_t clock_ = 0;
  int64_t rate_ = 0;
  int64_t index_ = 0;
  Timers alarms_;
  Timers reminders_;
  std::map<std::string, Recent> recent_;
  // What is in open windows: sums by key and start, and amounts by key and time.
  std::map<std::pair<std::string, int64_t>, int64_t> hops_;
  std::map<std::string, std::multimap<int64_t, int64_t>> sessions_;
};

std::vector<Trace> TracesOf(const MemoryKafka& kafka, int32_t source) {
  std::vector<Trace> traces;
  for (int32_t partition = 0; partition < kafka.CountPartitions(kTraces); ++partition) {
    for (const StoredRecord& record : kafka.Committed({kTraces, partition})) {
      if (record.value->starts_with(fmt::format("{} ", source)))
        traces.push_back(Trace::Parse(*record.value).value_or(Trace()));
    }
  }
  std::ranges::stable_sort(traces, {}, &Trace::number);
  return traces;
}

// Each as its key and, for a record, its offset and value.
std::multiset<std::string> DeadLettersOf(const MemoryKafka& kafka, const std::string& topic,
                                         int32_t source) {
  std::multiset<std::string> letters;
  for (int32_t partition = 0; partition < kafka.CountPartitions(topic); ++partition) {
    for (const StoredRecord& letter : kafka.Committed({topic, partition})) {
      std::map<std::string, std::string> headers;
      for (const Header& header : state::UnpackHeaders(letter.packed_headers))
        headers[header.name] = header.value.value_or("");
      if (headers["piste.partition"] != std::to_string(source)) continue;
      letters.insert(headers["piste.topic"] == "@bombs"
                         ? *letter.key
                         : fmt::format("{} {} {}", *letter.key, headers["piste.offset"],
                                       letter.value.value_or("null")));
    }
  }
  return letters;
}

}  // namespace

absl::Status CompareMeter(const MemoryKafka& kafka, const engine::Stream& stream, int32_t partition,
                          Tally& tally) {
  const std::vector<StoredRecord> inputs = kafka.Committed({kReadings, partition});
  MeterModel model(inputs, tally);
  for (const Trace& trace : TracesOf(kafka, partition))
    PISTE_RETURN_IF_ERROR(Within("the trace \"" + trace.ToString() + "\"", model.Expect(trace)));
  PISTE_RETURN_IF_ERROR(model.ExpectEnd());

  std::multiset<std::string> due;
  for (const StoredRecord& input : inputs) {
    if (IsBadReading(input)) {
      due.insert(fmt::format("{} {} {}", *input.key, input.offset, input.value.value_or("null")));
    } else if (input.value->front() == Reading::kBomb) {
      due.insert(BombKey(input.offset));
    }
  }
  tally[kDeadLetter] += due.size();
  return Require(DeadLettersOf(kafka, stream.dead_letters, partition) == due,
                 "the dead letters differ");
}

}  // namespace piste::simulator
