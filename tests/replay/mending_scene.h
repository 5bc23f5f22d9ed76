// A scene in which a processor fails, is mended, and has its dead letters redriven or its input
// replayed.
#pragma once

#include <fmt/core.h>

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "admin/journal.h"
#include "admin/letters.h"
#include "admin/rewind.h"
#include "testing/memory_servers.h"
#include "unit/scene.h"

namespace piste::test {

inline const Settings kLetters{{"on_error", "dead_letter"}};

// Adds each number to its key's window of ten seconds, and sets the key's timers five seconds on.
// It publishes all that falls due, as "<member> <key> <start>-<end>", in seconds.
class Timed : public StreamProcessor<int64_t, Due<int64_t>> {
 public:
  Timed(Topic<int64_t> output, Sums::Hook hook)
      : output_(std::move(output)), hook_(std::move(hook)) {}

  absl::Status Process(const int64_t& number, Context& context) override {
    if (context.key() == "timer") {
      timers_.Set(context.key(), context.event_time() + absl::Seconds(5), number);
    } else if (context.key() == "alarm") {
      alarms_.Set(context.key(), context.wall_clock() + absl::Seconds(5), number);
    } else {
      windows_.Update(context, [&](int64_t& sum) { sum += number; });
    }
    return context.key() == "picky" ? hook_(number, context) : absl::OkStatus();
  }

  absl::Status Process(const Due<int64_t>& due, Context& context) override {
    const std::string key =
        fmt::format("{} {} {}-{}{}", due.name, context.key(), absl::ToUnixSeconds(due.start),
                    absl::ToUnixSeconds(due.end), due.late ? " late" : "");
    context.Publish(output_, key, due.value).IgnoreError();
    return hook_(due.value, context);
  }

 private:
  Topic<int64_t> output_;
  Sums::Hook hook_;
  Windows<int64_t> windows_{this, "windows", Tumbling(absl::Seconds(10))};
  Timers<int64_t> timers_{this, "timers"};
  Timers<int64_t> alarms_{this, "alarms", kWallClock};
};

class MendingScene : public Scene {
 protected:
  // The processor "p", which fails on the numbers in `bad`.
  template <class P = Sums>
  Wire With() {
    return [this](App& app) {
      app.Stream<P>("p", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"), Picky());
    };
  }
  Sums::Hook Picky() {
    return [this](int64_t number, Context& /*context*/) {
      ++calls;
      return bad.contains(number) ? absl::InvalidArgumentError("it is bad") : absl::OkStatus();
    };
  }

  Actor& Hire(const Wire& wire, const Settings& settings = kLetters) {
    return Launch(fmt::format("P{}", ++hired_), wire, settings, {.files = &files});
  }
  // A new process, for a few checkpoint intervals, and SIGTERM. Gives its result.
  absl::Status Serve(const Wire& wire, const Settings& settings = kLetters) {
    Actor& actor = Hire(wire, settings);
    Run(seconds(3));
    Stop(actor);
    absl::Status result = actor.result();
    Kill(actor);
    return result;
  }
  // Feeds it one record at a time, with a checkpoint as often as can be, and kills it after so many
  // rounds. Gives whether it had come to rest before.
  bool CrashAfter(int rounds, Actor& actor) {
    actor.records_per_fetch = 1;
    actor.on_round = [&] {
      actor.process->worker.RequestCheckpoint();
      actor.frozen = --rounds <= 0;
    };
    Run();
    // A commit that it had begun is left open.
    if (actor.process->log->busy(MemoryLog::kCommits))
      actor.process->log->Advance(MemoryLog::kCommits);
    Kill(actor);
    return rounds > 0;
  }

  void EndCommand() {
    loan_.reset();
    app_.reset();
    if (servers_ != nullptr) zookeeper.EndSession(std::exchange(servers_, nullptr)->session());
  }
  // As a new run of the command sees it.
  admin::Connection& Connect() {
    EndCommand();
    // Until then, what a dead process has left open keeps the command waiting.
    kafka.TimeOutTransactions();
    servers_ = std::make_unique<testing::MemoryServers>(
        kafka, zookeeper, fmt::format("C{}", ++hired_), [this]() -> absl::StatusOr<engine::Time> {
          if (waits_left_ && --*waits_left_ < 0) return absl::CancelledError("it has died");
          Run(milliseconds(10));
          return now();
        });
    return *(app_ = admin::Connection::Open(*servers_, "app").value());
  }
  admin::Letters Redrive() {
    admin::Connection& app = Connect();
    const admin::Survey survey = admin::SurveyLetters(app, {{"p", 0}}).value();
    EXPECT_OK(admin::AskForRedrive(app, survey));
    EndCommand();
    return survey.begin()->second;
  }
  stored::Position Position() { return admin::ReadPosition(Connect(), {"p", 0}).value(); }

  // Clears the state, and gives the process that is to replay it.
  absl::StatusOr<Actor*> BeginReplay(const Wire& wire, const admin::ReplayTerms& terms = {},
                                     Settings settings = kLetters) {
    settings["until_end"] = "true";
    engine::Plan plan = Plan(wire, settings).value();
    PISTE_RETURN_IF_ERROR(admin::ChooseForReplay(terms, plan));
    admin::Connection& app = Connect();
    waits_left_ = std::exchange(rewind_dies_after, std::nullopt);
    auto rewound = admin::Rewind(app, terms, plan, [](auto, const auto&) {});
    waits_left_.reset();
    PISTE_ASSIGN_OR_RETURN(loan_, std::move(rewound));
    // That frees the seats.
    PISTE_RETURN_IF_ERROR(servers_->Wait());
    Actor& actor = Hire(wire, settings);
    actor.plan.policy.replay = plan.policy.replay;
    return &actor;
  }
  absl::Status Replay(const Wire& wire, const admin::ReplayTerms& terms = {},
                      const Settings& settings = kLetters) {
    PISTE_ASSIGN_OR_RETURN(Actor* const actor, BeginReplay(wire, terms, settings));
    Run(seconds(3));
    EXPECT_TRUE(actor->exited());
    absl::Status result = actor->result();
    Kill(*actor);
    EndCommand();
    return result;
  }

  // The nth has the key "a" and the timestamp n.
  void SendAll(std::initializer_list<int64_t> numbers) {
    for (const int64_t number : numbers) Send("a", number, {"in", 0}, ++sent_);
  }
  Lines Letters() const { return Read("app.p.dead-letters"); }

  std::set<int64_t> bad;
  int calls = 0;
  // The next replay dies when it has waited so often for the servers.
  std::optional<int> rewind_dies_after;

 private:
  int hired_ = 0;
  int64_t sent_ = 0;
  std::optional<int> waits_left_;
  std::unique_ptr<testing::MemoryServers> servers_;
  std::unique_ptr<admin::Connection> app_;
  std::unique_ptr<admin::Loan> loan_;
};

// Plays the story on a new scene for each number of rounds, until it says that no crash came.
template <class Story>
void CrashAtEveryStep() {
  int rounds = 0;
  for (bool rested = false; !rested && !::testing::Test::HasFailure();) {
    SCOPED_TRACE(fmt::format("with a crash after {} rounds", ++rounds));
    struct Played : Story {
      void TestBody() override {}
    } story;
    rested = story.Play(rounds);
  }
  EXPECT_GT(rounds, 15);
}

}  // namespace piste::test
