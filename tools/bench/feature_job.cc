// Jobs that each lean on one part of piste. `app.job` picks one.

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <piste/piste.h>

#include <cstdint>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "feature_rules.h"
#include "payments.pb.h"
#include "stopwatch.h"

namespace {

using piste::Context;
using piste::Due;
using piste::examples::Balance;
using piste::examples::Payment;

// Longer than from 1970 to now, so that nothing expires or closes.
constexpr absl::Duration kAge = absl::Hours(99 * 365 * 24);

// Times the whole process between two offsets of the input's only partition.
class Meter {
 public:
  Meter(int64_t first, int64_t last) : first_(first), last_(last) {}

  void Pass(const Context& context) {
    if (context.offset() == first_ && !start_) start_.emplace();
    if (context.offset() == last_ && start_) start_->PrintCost(last_ - first_);
  }

 private:
  int64_t first_;
  int64_t last_;
  std::optional<piste::bench::Stopwatch> start_;
};

void Add(const Payment& payment, Balance& total) {
  total.set_cents(total.cents() + payment.cents());
  total.set_count(total.count() + 1);
}

class Totals : public piste::StreamProcessor<Payment> {
 public:
  Totals(Meter* meter, bool fails) : meter_(meter), fails_(fails), totals_(this, "totals") {}
  Totals(Meter* meter, piste::Ttl ttl) : meter_(meter), totals_(this, "totals", ttl) {}

  absl::Status Process(const Payment& payment, Context& context) override {
    meter_->Pass(context);
    Balance& total = *totals_.Mutable(context.key());
    Add(payment, total);
    const bool refused = fails_ && bench::IsRefused(payment.cents(), total.count() == 1);
    return refused ? absl::InvalidArgumentError("a round sum") : absl::OkStatus();
  }

 private:
  Meter* meter_;
  bool fails_ = false;
  piste::Table<Balance> totals_;
};

class NeverDue : public piste::StreamProcessor<Payment, Due<Balance>> {
 public:
  using piste::Handles<Payment>::Process;
  absl::Status Process(const Due<Balance>& /*due*/, Context& /*context*/) override {
    return absl::InternalError("nothing should fall due in this job");
  }
};

class OpenTimers : public NeverDue {
 public:
  explicit OpenTimers(Meter* meter) : meter_(meter) {}

  using NeverDue::Process;
  absl::Status Process(const Payment& payment, Context& context) override {
    meter_->Pass(context);
    Balance latest;
    Add(payment, latest);
    const absl::Time when = absl::FromUnixMillis(payment.time_ms() + bench::kTimerDelayMs);
    timers_.Set(context.key(), when, std::move(latest));
    return absl::OkStatus();
  }

 private:
  Meter* meter_;
  piste::Timers<Balance> timers_{this, "totals"};
};

class OpenWindows : public NeverDue {
 public:
  explicit OpenWindows(Meter* meter) : meter_(meter) {}

  using NeverDue::Process;
  absl::Status Process(const Payment& payment, Context& context) override {
    meter_->Pass(context);
    totals_.Update(context, [&](Balance& total) { Add(payment, total); });
    return absl::OkStatus();
  }

 private:
  Meter* meter_;
  piste::Windows<Balance> totals_{this, "totals", piste::Tumbling(kAge)};
};

// Adds up what it finds, so that a wrong or a missed look-up shows.
class LookUps : public piste::StreamProcessor<Payment> {
 public:
  LookUps(Meter* meter, const std::string& topic, piste::ViewScope scope)
      : meter_(meter), view_(this, topic, scope) {}

  absl::Status Process(const Payment& /*payment*/, Context& context) override {
    meter_->Pass(context);
    if (const Payment* found = view_.Find(context.key())) Add(*found, *sum_.Mutable());
    return absl::OkStatus();
  }

 private:
  Meter* meter_;
  piste::View<Payment> view_;
  piste::Value<Balance> sum_{this, "totals"};
};

class WindowCounts : public piste::StreamProcessor<Payment, Due<int64_t>> {
 public:
  WindowCounts(absl::Duration size, piste::Topic<Balance> output)
      : counts_(this, "totals", piste::Tumbling(size)), output_(std::move(output)) {}

  absl::Status Process(const Payment& /*payment*/, Context& context) override {
    counts_.Update(context, [](int64_t& count) { ++count; });
    return absl::OkStatus();
  }

  absl::Status Process(const Due<int64_t>& window, Context& context) override {
    Balance result;
    result.set_count(window.value);
    const std::string key =
        absl::StrCat(std::string(context.key()), "@", absl::ToUnixMillis(window.start));
    return context.Publish(output_, key, result);
  }

 private:
  piste::Windows<int64_t> counts_;
  piste::Topic<Balance> output_;
};

absl::Time PaidAt(const Payment& payment) { return absl::FromUnixMillis(payment.time_ms()); }

int64_t Number(piste::App& app, const std::string& key) {
  int64_t number = 0;
  if (absl::SimpleAtoi(app.Setting(key, "0"), &number)) return number;
  throw std::invalid_argument("app." + key + " must be a number");
}

void Wire(piste::App& app, Meter* meter) {
  const std::string job = app.Setting("job");
  const std::string output = app.Setting("output");
  auto payments = app.Register<Payment>(app.Setting("input", "payments"));
  if (job == "table" || job == "failing") {
    app.Stream<Totals>("balances", {payments}, meter, job == "failing");
  } else if (job == "ttl") {
    app.Stream<Totals>("balances", {payments}, meter, piste::Ttl{kAge});
  } else if (job == "timers") {
    app.Stream<OpenTimers>("balances", {payments}, meter);
  } else if (job == "windows") {
    app.Stream<OpenWindows>("balances", {payments}, meter);
  } else if (job == "view" || job == "global-view") {
    const piste::ViewScope scope = job == "view" ? piste::kCoPartitioned : piste::kGlobal;
    app.Stream<LookUps>("balances", {payments}, meter, app.Setting("view"), scope);
  } else if (job == "counts") {
    const absl::Duration size = absl::Milliseconds(Number(app, "window_ms"));
    app.Stream<WindowCounts>("balances", {payments}, size, app.Register<Balance>(output))
        .EventTime(payments, PaidAt);
  } else {
    throw std::invalid_argument("app.job names no job: " + job);
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    piste::App app("bench", argc, argv);
    Meter meter(Number(app, "first_timed"), Number(app, "last_timed"));
    Wire(app, &meter);
    return app.Main();
  } catch (const std::exception& error) {
    std::cerr << "feature_job: " << error.what() << "\n";
    return 1;
  }
}
