// The events and the processor that most tests of events use.
#pragma once

#include <piste/testing.h>

#include <string>
#include <utility>
#include <vector>

#include "checkout.pb.h"
#include "unit/assertions.h"

namespace piste::test {

using examples::checkout::Amount;
using testing::TestApp;

using Charge = Event<"charge", Amount>;
using Charged = Event<"charged", Amount>;
using ChargeFailed = ErrorOf<Charge>;
using Answers = EventTopic<Charged, ChargeFailed>;

template <class E>
E Of(int64_t cents, const EventMeta& meta = {}) {
  E event{.meta = meta};
  event.data.set_cents(cents);
  return event;
}

// Answers each charge, and then fails if it is negative.
inline absl::Status Answer(const Answers& answers, const Charge& charge, Context& context) {
  const absl::Status replied = context.Reply(answers, Charged{charge.data});
  return charge.data.cents() < 0 ? absl::InvalidArgumentError("negative") : replied;
}

class Till : public StreamProcessor<Charge> {
 public:
  Till(Answers answers, std::vector<Charge>* seen) : answers_(std::move(answers)), seen_(seen) {}

  absl::Status Process(const Charge& charge, Context& context) override {
    seen_->push_back(charge);
    return Answer(answers_, charge, context);
  }

 private:
  Answers answers_;
  std::vector<Charge>* seen_;
};

// A Till between the topics "in" and "out".
struct TillScene {
  explicit TillScene(const Convention& convention, const std::vector<std::string>& flags = {})
      : app(flags),
        in(app.Register(Events<Charge>("in", convention))),
        out(app.Register(Events<Charged, ChargeFailed>("out", convention))),
        options(app.Stream<Till>("till", {in}, out, &seen)) {}

  std::vector<Charge> seen;
  TestApp app;
  EventTopic<Charge> in;
  Answers out;
  StreamOptions options;
};

template <class E>
std::vector<int64_t> CentsIn(const std::vector<testing::Output<E>>& outputs) {
  std::vector<int64_t> cents;
  cents.reserve(outputs.size());
  for (const auto& output : outputs) cents.push_back(output.value->data.cents());
  return cents;
}

}  // namespace piste::test
