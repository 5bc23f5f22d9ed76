#include "engine/replica/local_copy.h"

#include <utility>

#include "engine/sharing/crew.h"
#include "errors.h"

namespace piste::engine {
namespace {

constexpr int kMostFailures = 3;
// For a journal that keeps failing to add up. It may yet be mended.
constexpr std::chrono::seconds kRestFromFollowing(30);
constexpr const char* kHasNoCache =
    ": its tables outgrow the setting `memory`, and there is no local cache to spill to. Raise the "
    "one, or provide the other";
constexpr const char* kCannotSpill =
    ": its Values, and the keys of its timers, windows and rows with a TTL, outgrow the setting "
    "`memory`. They cannot spill, so raise it";

}  // namespace

LocalCopy::LocalCopy(const World& world, const Stream& stream, int32_t number)
    : world_(world), stream_(stream), id_{stream.wiring.name, number} {}

absl::Status LocalCopy::Follow(Time now) {
  if (now < follow_from_) return absl::OkStatus();
  PISTE_RETURN_IF_ERROR(Make());
  absl::Status followed = replica_->Follow(now);
  if (absl::IsDataLoss(followed)) {
    if (!DropWithCache(followed) && ++failed_follows_ >= kMostFailures)
      follow_from_ = now + kRestFromFollowing;
    return Follow(now);
  }
  if (replica_->warm()) failed_follows_ = 0;
  Announce();
  return followed;
}

absl::StatusOr<bool> LocalCopy::Restore(Time now, int64_t epoch, const Provenance& provenance) {
  PISTE_RETURN_IF_ERROR(Make());
  absl::StatusOr<bool> complete = replica_->Restore(now, epoch, provenance);
  if (absl::IsDataLoss(complete.status()) && !DropWithCache(complete.status())) ++failed_restores_;
  if (complete.value_or(false)) ForgetDoubts();
  Announce();
  return complete;
}

Time LocalCopy::Keep(const CacheKeeper::Moment& moment) {
  if (!replica_ || !replica_->opened()) return Time::max();
  const Time again = replica_->keeper().Advance(moment);
  if (!replica_->keeper().stuck()) return again;
  if (moment.rank == MemoryBudget::kStandby) {
    world_.crew.NoteFull();
  } else if (!std::exchange(warned_of_memory_, true)) {
    world_.report(Severity::kWarning,
                  id_.ToString() + (replica_->keeper().has_cache() ? kCannotSpill : kHasNoCache));
  }
  return again;
}

void LocalCopy::NoteViews(bool warm) {
  if (std::exchange(views_warm_, warm) != warm) Announce();
}

void LocalCopy::OnCheckpoint(const stored::Anchor& anchor) {
  replica_->OnCheckpoint(anchor);
  failed_caches_ = 0;
}

void LocalCopy::Renew() {
  absl::StatusOr<Instance> fresh = MakeInstance(stream_.wiring);
  if (!fresh.ok()) return Drop();  // Making the next replica reports it.
  replica_->Renew(*std::move(fresh));
}

void LocalCopy::Drop() {
  replica_.reset();
  Announce();
}

bool LocalCopy::DropWithCache(const absl::Status& cause) {
  const bool failed = !replica_->instance().state->cache_failure().ok();
  const bool suspect = failed || replica_->from_cache();
  if (suspect) {
    world_.report(Severity::kWarning,
                  fmt::format("{}: reading the whole journal, as the local cache is stale, foreign "
                              "or damaged ({})",
                              id_.ToString(), Cause(cause)));
  }
  if (failed && ++failed_caches_ == kMostFailures) {
    world_.report(Severity::kWarning,
                  id_.ToString() +
                      ": going on without the local cache, which fails again and again, so "
                      "tables cannot spill. Check the disk");
  }
  next_contents_ = Disk::kWipe;
  Drop();
  return suspect;
}

bool LocalCopy::hopeless() const { return failed_restores_ >= kMostFailures; }

absl::Status LocalCopy::Make() {
  if (replica_) return absl::OkStatus();
  absl::StatusOr<Instance> instance = MakeInstance(stream_.wiring);
  if (!instance.ok()) return instance.status();
  CacheKeeper::Opening opening;
  if (world_.disk != nullptr && failed_caches_ < kMostFailures)
    opening = world_.disk->Open(id_, std::exchange(next_contents_, Disk::kKeep));
  replica_.emplace(world_, stream_, id_.number, *std::move(instance), std::move(opening));
  return absl::OkStatus();
}

void LocalCopy::Announce() {
  const Warmth warmth = !replica_ ? Warmth::kCold : warm() ? Warmth::kWarm : Warmth::kWarming;
  if (std::exchange(announced_, warmth) != warmth) world_.crew.NoteCopy(id_, warmth);
}

}  // namespace piste::engine
