#include "unit/scene.h"

#include <algorithm>
#include <stdexcept>

#include "simulator/narrated_log.h"

namespace piste::test {
namespace {

constexpr milliseconds kHeartbeat(500);
constexpr int kMostRoundsAtOnce = 100'000;

class ActorsLog : public simulator::NarratedLog {
 public:
  ActorsLog(testing::MemoryKafka& kafka, simulator::Narrator narrator, Actor& actor)
      : NarratedLog(kafka, std::move(narrator)), actor_(actor) {}

  std::unique_ptr<engine::Inbox> ReadInternal(const engine::TopicPartition& partition, int64_t from,
                                              engine::Headers headers) override {
    if (partition != actor_.plan.claims) actor_.journal_reads.push_back(from);
    return NarratedLog::ReadInternal(partition, from, headers);
  }

 private:
  Actor& actor_;
};

}  // namespace

Wire WithSums(const Sums::Hook& hook, const std::string& name) {
  return [=](App& app) {
    app.Stream<Sums>(name, {app.Register<int64_t>("in")}, app.Register<int64_t>("out"), hook);
  };
}

Wire WithTotal(const Total::Hooks& hooks) {
  return [=](App& app) {
    app.Stream<Total>("total", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"), hooks);
  };
}

Wire WithCopy() {
  return [](App& app) {
    app.Stream<Copy>("copy", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"));
  };
}

std::string Encoded(int64_t number) {
  std::string bytes;
  Codec<int64_t>::Encode(number, &bytes).IgnoreError();
  return bytes;
}

absl::StatusOr<engine::Plan> Scene::Plan(const Wire& wire, const Settings& settings) {
  kafka.CreateTopic("in", 1);
  kafka.CreateTopic("out", 1);
  return simulator::MakePlan(kafka, wire, settings);
}

Actor& Scene::Launch(const std::string& name, const Wire& wire, const Settings& settings,
                     const Host& host) {
  Actor& actor = actors_.emplace_back();
  actor.plan = Plan(wire, settings).value();
  if (host.table_bytes != 0) actor.plan.policy.table_bytes = host.table_bytes;
  const auto tell = [this, name](const std::string& line) { story_.push_back(name + " " + line); };
  actor.process.emplace(
      actor.plan, name, std::make_unique<ActorsLog>(kafka, tell, actor), zookeeper,
      [tell](engine::Severity, const std::string& message) { tell("logs " + message); },
      host.files);
  return actor;
}

Actor& Scene::Start(const std::string& name, const Wire& wire, const Settings& settings,
                    const Host& host) {
  Actor& actor = Launch(name, wire, settings, host);
  Run();
  return actor;
}

void Scene::Leave(Actor& actor, engine::Duration patience) {
  actor.process->worker.Leave(now_ + patience);
  Run();
}

void Scene::Stop(Actor& actor) {
  actor.process->worker.Stop();
  Run();
}

void Scene::Kill(Actor& actor) {
  zookeeper.EndSession(actor.process->ownership.session());
  actor.process.reset();
}

void Scene::Run(engine::Duration duration) {
  const engine::Time end = now_ + duration;
  while (true) {
    stirring_ = true;
    for (int rounds = 0; Round(); ++rounds) {
      if (rounds == kMostRoundsAtOnce) throw std::runtime_error("the engine never comes to rest");
    }
    if (now_ == end) return;
    now_ = std::min({end, next_wish_, now_ + kHeartbeat});
    zookeeper.ExpireSilentSessions(now_);
  }
}

bool Scene::Nudge(Actor& actor) {
  return actor.process->worker.Step(now_, [] { return false; }).step_by <= now_;
}

void Scene::RunUntil(const std::string& line) {
  stirring_ = true;
  while (std::ranges::count(story_, line) == 0) {
    if (!Round()) throw std::runtime_error("this never happens: " + line);
  }
}

bool Scene::Round() {
  bool news = false;
  next_wish_ = engine::Time::max();
  for (; !markers_held && kafka.markers_due() > 0; news = true) kafka.WriteMarker(0);
  for (Actor& actor : actors_) {
    if (!actor.process || actor.frozen) continue;
    news |= Serve(actor);
    const size_t told = story_.size();
    next_wish_ =
        std::min(next_wish_, actor.process->worker.Step(now_, [] { return false; }).step_by);
    news |= story_.size() > told;
  }
  // A step may have made requests, which only the next round can find.
  return std::exchange(stirring_, news || next_wish_ <= now_) || stirring_;
}

bool Scene::Serve(Actor& actor) {
  MemoryLog& log = *actor.process->log;
  bool news = actor.reaches_zookeeper && actor.process->ownership.Sync(now_);
  for (const MemoryLog::Lane lane :
       {MemoryLog::kCommits, MemoryLog::kClaims, MemoryLog::kMeasures, MemoryLog::kOffsets}) {
    for (; !actor.stalled.contains(lane) && log.busy(lane); news = true) log.Advance(lane);
  }
  for (size_t inbox = 0; actor.fetches && inbox < log.inboxes(); ++inbox) {
    news |= log.Fetch(inbox, actor.records_per_fetch);
  }
  if (actor.process->disk && actor.reaches_disk) news |= actor.process->disk->Settle();
  if (actor.on_round) actor.on_round();
  return news;
}

int64_t Scene::Send(std::string_view key, std::optional<int64_t> value,
                    const engine::TopicPartition& to, int64_t timestamp_ms) {
  kafka.CreateTopic(to.topic, 1);
  const std::string bytes = Encoded(value.value_or(0));
  const engine::Record record{
      .key = key, .value = value ? bytes : std::string_view(), .timestamp_ms = timestamp_ms};
  return kafka.Produce("", to, record).value();
}

Lines Scene::Told(std::string_view text) const {
  Lines lines = story_;
  std::erase_if(lines, [&](const std::string& line) { return line.find(text) == line.npos; });
  return lines;
}

Lines Scene::Read(const std::string& topic) const {
  Lines lines;
  for (int32_t partition = 0; partition < kafka.CountPartitions(topic); ++partition) {
    for (const testing::StoredRecord& record : kafka.Committed({topic, partition})) {
      int64_t number = 0;
      const bool decoded = record.value && Codec<int64_t>::Decode(*record.value, &number).ok();
      lines.push_back(record.key.value_or("null") + "=" +
                      (decoded ? std::to_string(number) : record.value.value_or("null")));
    }
  }
  return lines;
}

}  // namespace piste::test
