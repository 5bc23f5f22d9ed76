// piste schemas register
#include <algorithm>
#include <iostream>
#include <optional>
#include <vector>

#include "codec/avro/schema.h"
#include "commands.h"
#include "errors.h"
#include "registry/schema_files.h"

namespace piste::command {
namespace {

using registry::Bundle;
using registry::Draft;
using registry::Registry;
using registry::SchemaType;
using registry::Version;

constexpr int32_t kUnregistered = 0;

class Registrar {
 public:
  Registrar(Registry& registry, const Bundle& bundle, const RegisterOptions& options)
      : registry_(registry), bundle_(bundle), options_(options), versions_(bundle.size()) {}

  // Tells of every schema that would be refused, and not only the first.
  absl::Status CheckAll() {
    size_t refused = 0;
    for (size_t i = 0; i < bundle_.size(); ++i) {
      const absl::Status checked = Check(bundle_[i], versions_[i]);
      if (absl::IsUnavailable(checked)) return checked;
      if (checked.ok()) continue;
      std::cerr << bundle_[i].file << ": " << Cause(checked) << "\n";
      ++refused;
    }
    if (refused == 0) return absl::OkStatus();
    return absl::FailedPreconditionError(fmt::format(
        "{} of {} schemas failed the check, so none was registered", refused, bundle_.size()));
  }

  absl::Status RegisterAll() {
    for (size_t i = 0; i < bundle_.size(); ++i) {
      const Draft& draft = bundle_[i];
      if (versions_[i] != kUnregistered) {
        std::cout << draft.subject << ": unchanged, version " << versions_[i] << "\n";
      } else if (options_.dry_run) {
        std::cout << draft.subject << ": would register " << draft.file << "\n";
      } else {
        PISTE_RETURN_IF_ERROR(Within(draft.file, Register(draft, versions_[i])));
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Check(const Draft& draft, int32_t& version) {
    std::optional<registry::Schema> inlined;
    if (draft.type == SchemaType::kAvro) {
      const absl::StatusOr<std::string> text = registry::InlineAvro(bundle_, draft);
      if (!text.ok()) return text.status();
      PISTE_RETURN_IF_ERROR(codec::avro::Schema::Parse({draft.type, *text}).status());
      inlined = {draft.type, *text};
    }
    const auto is_pending = [&](const Draft::Need& need) {
      return versions_[need.index] == kUnregistered;
    };
    if (std::ranges::any_of(draft.needs, is_pending))
      return inlined ? registry_.CheckCompatible(draft.subject, *inlined) : CheckAhead(draft);

    const registry::Schema schema = WithReferences(bundle_, draft, versions_);
    const absl::StatusOr<Version> found = registry_.Find(draft.subject, schema);
    if (absl::IsNotFound(found.status())) return registry_.CheckCompatible(draft.subject, schema);
    if (found.ok()) version = found->number;
    return found.status();
  }

  // A registry cannot check a schema whose references it lacks. Those that only change are checked
  // in their own subjects, so their last versions stand in for them.
  absl::Status CheckAhead(const Draft& draft) {
    const absl::Status exists = registry_.Get(draft.subject, Registry::kLatest).status();
    if (!exists.ok()) return absl::IsNotFound(exists) ? absl::OkStatus() : exists;
    std::vector<int32_t> versions = versions_;
    absl::Status status;
    for (const Draft::Need& need : draft.needs) {
      if (versions[need.index] != kUnregistered) continue;
      const absl::StatusOr<Version> last =
          registry_.Get(bundle_[need.index].subject, Registry::kLatest);
      status.Update(last.status());
      if (last.ok()) versions[need.index] = last->number;
    }
    if (status.ok())
      status = registry_.CheckCompatible(draft.subject, WithReferences(bundle_, draft, versions));
    if (!absl::IsNotFound(status) && !absl::IsInvalidArgument(status)) return status;
    if (options_.check_late) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "it can be checked only once what it refers to is registered. --check-late allows that");
  }

  absl::Status Register(const Draft& draft, int32_t& version) {
    const registry::Schema schema = WithReferences(bundle_, draft, versions_);
    PISTE_RETURN_IF_ERROR(registry_.Register(draft.subject, schema));
    const absl::StatusOr<Version> found = registry_.Find(draft.subject, schema);
    if (!found.ok()) return found.status();
    version = found->number;
    std::cout << draft.subject << ": registered as version " << version << ", id "
              << found->id.number << "\n";
    return absl::OkStatus();
  }

  Registry& registry_;
  const Bundle& bundle_;
  const RegisterOptions& options_;
  std::vector<int32_t> versions_;
};

}  // namespace

absl::Status RegisterSchemas(const service::Settings& settings, const RegisterOptions& options) {
  if (settings.registry.urls.empty())
    return absl::InvalidArgumentError(
        "no registry is named. Give --registry URL, or set SCHEMA_REGISTRY_URL");
  const absl::StatusOr<Bundle> bundle = registry::ReadSchemaFolder(options.folder);
  if (!bundle.ok()) return bundle.status();
  const std::shared_ptr<Registry> registry = registry::OpenRemote(settings.registry);
  Registrar registrar(*registry, *bundle, options);
  PISTE_RETURN_IF_ERROR(registrar.CheckAll());
  return registrar.RegisterAll();
}

}  // namespace piste::command
