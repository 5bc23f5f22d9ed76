#include "monitor/monitor.h"

#include <utility>

#include "engine/replica/instance.h"
#include "errors.h"
#include "host/names.h"

namespace piste::monitor {
namespace {

using engine::Severity;

std::string Advertised(const Options& options, Address bound) {
  const bool everywhere = bound.host == "0.0.0.0" || bound.host == "::";
  if (const std::optional<Address> given = ParseAddress(options.advertised))
    return Address{given->host, given->port != 0 ? given->port : bound.port}.ToString();
  if (everywhere) bound.host = host::HostName();
  return bound.ToString();
}

}  // namespace

Monitor::Monitor(Options options, const engine::Plan& draft, kafka::Partitioner partitioner,
                 engine::Report report)
    : options_(std::move(options)),
      app_(draft.app),
      report_(std::move(report)),
      board_(options_.stuck_after),
      meters_(draft, options_.metrics),
      rows_(board_, partitioner) {}

absl::Status Monitor::Open() {
  if (options_.address.empty()) return absl::OkStatus();
  PISTE_RETURN_IF_ERROR(meters_.CheckUsersNames());
  auto server = Server::Open(
      options_, {app_, board_, rows_, [this] { return meters_.Print(board_.TakePicture()); }});
  if (!server.ok()) return server.status();
  const Address address = (*server)->address();
  advertised_ = Advertised(options_, address);
  const bool shut = options_.token.empty() && !IsLoopback(address.host);
  report_(Severity::kInfo, fmt::format("serving http://{}/{}", address.ToString(),
                                       shut ? " without state, as http.token is not set" : ""));
  const std::lock_guard lock(serving_);
  server_ = *std::move(server);
  return absl::OkStatus();
}

absl::Status Monitor::Attach(engine::Plan& plan, Surroundings surroundings) {
  Board::Layout layout{.ownership = &surroundings.ownership};
  for (const engine::Stream& stream : plan.streams) {
    const absl::StatusOr<engine::Instance> spare = engine::MakeInstance(stream.wiring);
    if (!spare.ok()) return spare.status();
    Board::Processor& processor = layout.processors[stream.wiring.name] = {stream.partitions};
    for (const state::JournaledRows& member : spare->state->members())
      processor.tables.push_back(member.Declaration());
  }
  for (int32_t worker = 0; worker < plan.policy.workers; ++worker)
    layout.outposts.push_back(
        std::make_shared<Outpost>(std::bind_front(surroundings.wake, worker)));
  board_.Set(std::move(layout));

  plan.http_address = advertised_;
  plan.on_error = [this, users = plan.on_error](const Error& error) {
    meters_.Count(error);
    board_.NoteError(error);
    return users(error);
  };
  if (!chronicler_) {
    chronicler_.emplace(board_, records_, std::move(surroundings.measure), plan.claims,
                        std::bind_front(&Monitor::Observe, this));
  }
  return absl::OkStatus();
}

std::unique_ptr<WorkerWatch> Monitor::Watch(int32_t worker, engine::Crew& crew,
                                            engine::Counters& counters) {
  const std::shared_ptr<const Board::Layout> layout = board_.layout();
  return std::make_unique<WorkerWatch>(layout->outposts.at(worker),
                                       std::bind_front(&Monitor::Observe, this), crew,
                                       *layout->ownership, counters);
}

void Monitor::Abandon() {
  abandoned_ = true;
  rows_.Close();
  const std::lock_guard lock(serving_);
  if (server_ != nullptr) server_->StopListening();
}

void Monitor::Close() {
  Abandon();
  chronicler_.reset();
  std::unique_lock lock(serving_);
  const std::unique_ptr<Server> server = std::move(server_);
  // Its end waits for the answers under way, which must not delay Abandon.
  lock.unlock();
}

void Monitor::Observe(const Observation& observation) {
  meters_.Count(observation);
  if (observation.kind == Observation::kProcessed) records_ += observation.count;
  if (!options_.observer || abandoned_) return;
  const std::lock_guard lock(observing_);
  const absl::Status shown = Guarded([&] { options_.observer(observation); });
  if (!shown.ok() && !std::exchange(observer_threw_, true))
    report_(Severity::kWarning, "the observer given to Observe: " + Cause(shown));
}

}  // namespace piste::monitor
