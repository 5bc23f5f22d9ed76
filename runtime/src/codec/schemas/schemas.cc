#include "codec/schemas/schemas.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <utility>

#include "errors.h"
#include "lane.h"

namespace piste::registry {
namespace {

using namespace std::chrono_literals;

constexpr auto kRetryAfter = 100ms;
// An id may come to exist, as when a registry is restored.
constexpr auto kDoubtedFor = 2s;
constexpr auto kUnknownFor = 10s;
constexpr size_t kMaxLookups = 1000;
constexpr size_t kMaxReferences = 200;

std::string Describe(const SchemaId& id) {
  return "the schema " +
         (id.guid.empty() ? std::to_string(id.number) : absl::BytesToHexString(id.guid));
}

}  // namespace

Resolved Resolve(const Bundle& bundle) {
  Resolved resolved{.type = bundle.back().type, .text = bundle.back().text};
  for (size_t i = 0; i + 1 < bundle.size(); ++i) resolved.imports.push_back(bundle[i].text);
  return resolved;
}

Schema WithReferences(const Bundle& bundle, const Draft& draft,
                      const std::vector<int32_t>& versions) {
  Schema schema{.type = draft.type, .text = draft.text};
  for (const auto& [name, index] : draft.needs)
    schema.references.push_back({name, bundle[index].subject, versions[index]});
  return schema;
}

absl::Status NoRegistry() {
  return absl::FailedPreconditionError(
      "it needs a schema registry. Give --set registry.url=URL, or SCHEMA_REGISTRY_URL");
}

Schemas::Schemas(std::shared_ptr<Registry> registry, bool auto_register)
    : registry_(std::move(registry)), auto_register_(auto_register) {}

Schemas::~Schemas() { registry_->Cancel(); }

absl::StatusOr<Resolved> Schemas::Poll(const SchemaId& id) {
  if (registry_->is_instant()) return Look(id);
  std::unique_lock lock(mutex_);
  if (lookups_.size() >= kMaxLookups && !lookups_.contains(id))
    std::erase_if(lookups_, [](const auto& entry) { return !entry.second->asking; });
  std::shared_ptr<Lookup>& place = lookups_[id];
  const bool is_new = place == nullptr;
  if (is_new) place = std::make_shared<Lookup>();
  const std::shared_ptr<Lookup> lookup = place;

  const bool is_stale = !lookup->asking && lookup->stale_at && Clock::now() >= *lookup->stale_at;
  // During an outage, its cause stays the answer.
  if (is_new || (is_stale && absl::IsNotFound(lookup->answer.status()))) {
    lookup->answer = absl::UnavailableError("the registry has not yet given " + Describe(id));
    Ask(id, lookup);
    answered_.wait_for(lock, kFirstWait, [&] { return !lookup->asking; });
  } else if (is_stale) {
    Ask(id, lookup);
  }
  if (absl::IsNotFound(lookup->answer.status()) && !lookup->stale_at)
    lookup->stale_at = Clock::now() + kUnknownFor;
  return lookup->answer;
}

void Schemas::Ask(const SchemaId& id, const std::shared_ptr<Lookup>& lookup) {
  lookup->asking = true;
  lookup->stale_at.reset();
  if (lane_ == nullptr) lane_ = std::make_unique<Lane>();
  lane_->Post([this, id, lookup] {
    absl::StatusOr<Resolved> answer = Look(id);
    const std::lock_guard lock(mutex_);
    if (absl::IsUnavailable(answer.status())) lookup->stale_at = Clock::now() + kRetryAfter;
    // One node of a registry may lag behind the one that took the schema.
    if (absl::IsNotFound(answer.status()) && !std::exchange(lookup->doubted, true)) {
      answer = absl::UnavailableError(answer.status().message());
      lookup->stale_at = Clock::now() + kDoubtedFor;
    }
    lookup->answer = std::move(answer);
    lookup->asking = false;
    answered_.notify_all();
  });
}

absl::StatusOr<Resolved> Schemas::Look(const SchemaId& id) {
  const absl::StatusOr<Schema> schema = registry_->Fetch(id);
  if (absl::IsNotFound(schema.status()))
    return absl::NotFoundError(fmt::format("it names {}, which the registry lacks", Describe(id)));
  absl::StatusOr<Resolved> resolved = schema.ok() ? Complete(*schema, id) : schema.status();
  if (resolved.ok()) return resolved;
  // Nothing else is the record's fault, not even a reference that is gone.
  return absl::UnavailableError(
      fmt::format("cannot get {}: {}", Describe(id), Cause(resolved.status())));
}

absl::StatusOr<Resolved> Schemas::Latest(const std::string& subject,
                                         const std::optional<Bundle>& fallback) {
  const absl::StatusOr<Version> latest = registry_->Get(subject, Registry::kLatest);
  if (latest.ok()) return Complete(latest->schema, latest->id);
  if (!absl::IsNotFound(latest.status())) return latest.status();
  if (auto_register_ && fallback) return Identify(subject, *fallback);
  return absl::FailedPreconditionError(
      "the registry has no such subject. Register a schema with `piste schemas register`, or in a "
      "test with TestApp::AddSchema");
}

absl::StatusOr<Resolved> Schemas::Identify(const std::string& subject, Bundle bundle) {
  bundle.back().subject = subject;
  Resolved resolved = Resolve(bundle);
  std::vector<int32_t> versions;
  for (const Draft& draft : bundle) {
    const Schema schema = WithReferences(bundle, draft, versions);
    absl::StatusOr<Version> found = registry_->Find(draft.subject, schema);
    if (absl::IsNotFound(found.status())) {
      if (!auto_register_) {
        return absl::FailedPreconditionError(
            fmt::format("{} is no version of {}. Register it with `piste schemas register`, or set "
                        "registry.auto_register=true",
                        draft.file, draft.subject));
      }
      PISTE_RETURN_IF_ERROR(registry_->Register(draft.subject, schema));
      found = registry_->Find(draft.subject, schema);
    }
    if (!found.ok()) return found.status();
    versions.push_back(found->number);
    resolved.id = found->id;
  }
  return resolved;
}

absl::StatusOr<Resolved> Schemas::Complete(const Schema& schema, const SchemaId& id) {
  Resolved resolved{.type = schema.type, .text = schema.text, .id = id};
  std::vector<Reference> seen;
  // Only Avro cannot be read or written without them.
  if (schema.type == SchemaType::kAvro) PISTE_RETURN_IF_ERROR(AddImports(schema, seen, resolved));
  return resolved;
}

absl::Status Schemas::AddImports(const Schema& schema, std::vector<Reference>& seen,
                                 Resolved& resolved) {
  for (Reference reference : schema.references) {
    reference.name.clear();
    if (std::ranges::count(seen, reference) > 0) continue;
    if (seen.size() == kMaxReferences) {
      return absl::FailedPreconditionError(
          fmt::format("it refers to more than {} schemas", kMaxReferences));
    }
    seen.push_back(reference);
    absl::StatusOr<Version> import = registry_->Get(reference.subject, reference.version);
    PISTE_RETURN_IF_ERROR(Within(
        fmt::format("version {} of {}", reference.version, reference.subject), import.status()));
    PISTE_RETURN_IF_ERROR(AddImports(import->schema, seen, resolved));
    resolved.imports.push_back(std::move(import->schema.text));
  }
  return absl::OkStatus();
}

}  // namespace piste::registry
