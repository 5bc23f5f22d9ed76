#include "simulator/meter.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <sstream>
#include <stdexcept>
#include <utility>

#include <piste/piste.h>

namespace piste::simulator {
namespace {

using absl::Milliseconds;
using absl::ToUnixMillis;

constexpr int64_t kBombValue = -1;

class Meter : public StreamProcessor<std::string, Due<int64_t>> {
 public:
  explicit Meter(Topic<std::string> traces) : traces_(std::move(traces)) {}

  absl::Status Process(const std::string& text, Context& context) override {
    const std::optional<Reading> reading = Reading::Parse(text);
    if (!reading) return absl::InvalidArgumentError("it is no reading");
    absl::Status published = Publish({.source = kReadings,
                                      .value = OrZero(recent_.Find(context.key())),
                                      .offset = context.offset(),
                                      .rate = OrZero(rates_.Find(kRates)),
                                      .index = OrZero(index_.Find(kIndex)),
                                      .timers = alarms_.size() + reminders_.size()},
                                     context);
    const auto add = [&](int64_t& sum) { sum += reading->amount; };
    add(*recent_.Mutable(context.key()));
    hops_.Update(context, add);
    sessions_.Update(context, add);
    published.Update(Act(*reading, context));
    return published;
  }

  absl::Status Process(const Due<int64_t>& due, Context& context) override {
    absl::Status published = Publish({.source = std::string(due.name),
                                      .value = due.value,
                                      .start = ToUnixMillis(due.start),
                                      .end = ToUnixMillis(due.end),
                                      .late = due.late},
                                     context);
    if (due.value != kBombValue) return published;
    alarms_.Cancel("k0");
    recent_.Erase("k1");
    return absl::InternalError("as planned");
  }

 private:
  static int64_t OrZero(const int64_t* value) { return value != nullptr ? *value : 0; }

  absl::Status Act(const Reading& reading, Context& context) {
    const std::string_view key = context.key();
    const absl::Time ahead = context.event_time() + Milliseconds(reading.amount);
    switch (reading.action) {
      case Reading::kFlaky:
        alarms_.Set(key, ahead, context.offset());
        if (context.wall_clock() < ahead) return absl::UnavailableError("as planned");
        break;
      case Reading::kAlarm:
        alarms_.Set(key, ahead, context.offset());
        break;
      case Reading::kReminder:
        reminders_.Set(key, ahead, context.offset());
        break;
      case Reading::kCancel:
        alarms_.Cancel(key);
        reminders_.Cancel(key);
        break;
      case Reading::kBomb:
        bombs_.Set(BombKey(context.offset()), ahead, kBombValue);
        break;
      case Reading::kFail:
      case Reading::kThrow:
        alarms_.Set(key, ahead, context.offset());
        reminders_.Cancel(key);
        if (reading.action == Reading::kThrow) throw std::runtime_error("as planned");
        return absl::InternalError("as planned");
      case Reading::kPlain:
      case Reading::kFresh:
        break;
    }
    return absl::OkStatus();
  }

  absl::Status Publish(Trace trace, Context& context) {
    trace.partition = context.partition();
    trace.number = ++*calls_.Mutable();
    trace.key = context.key();
    trace.clock = ToUnixMillis(context.clock());
    trace.wall = ToUnixMillis(context.wall_clock());
    return context.Publish(traces_, context.key(), trace.ToString());
  }

  Value<int64_t> calls_{this, "calls"};
  Table<int64_t> recent_{this, "recent", Ttl{Milliseconds(kTtl)}};
  Timers<int64_t> alarms_{this, "alarms"};
  Timers<int64_t> reminders_{this, "reminders", kWallClock};
  Timers<int64_t> bombs_{this, "bombs"};
  Windows<int64_t> hops_{this,
                         "hops",
                         Hopping{Milliseconds(kWindow), Milliseconds(kHop)},
                         {.grace = Milliseconds(kGrace)}};
  Windows<int64_t> sessions_{this,
                             "sessions",
                             Sessions{Milliseconds(kSessionGap)},
                             [](int64_t& earlier, const int64_t& later) { earlier += later; },
                             {.grace = Milliseconds(kGrace)}};
  View<int64_t> rates_{this, kRates};
  View<int64_t> index_{this, kIndex, kGlobal};
  Topic<std::string> traces_;
};

}  // namespace

void WireMeter(App& app) {
  app.Stream<Meter>(kMeter, {app.Register<std::string>(kReadings)},
                    app.Register<std::string>(kTraces))
      .OnFailure(ErrorPolicy::kDeadLetter);
}

std::optional<Reading> Reading::Parse(const std::string& text) {
  Reading reading;
  if (text.empty() || !absl::SimpleAtoi(text.substr(1), &reading.amount)) return std::nullopt;
  reading.action = static_cast<Action>(text.front());
  return reading;
}

std::string BombKey(int64_t offset) { return fmt::format("bomb{}", offset); }

std::optional<Trace> Trace::Parse(const std::string& text) {
  Trace t;
  std::istringstream in(text);
  in >> t.partition >> t.number >> t.source >> t.key >> t.clock >> t.wall >> t.value >> t.offset >>
      t.rate >> t.index >> t.timers >> t.start >> t.end >> t.late;
  return in ? std::optional(t) : std::nullopt;
}

std::string Trace::ToString() const {
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {:d}", partition, number, source, key,
                     clock, wall, value, offset, rate, index, timers, start, end, late);
}

}  // namespace piste::simulator
