// piste schemas register
#include <algorithm>
#include <optional>
#include <vector>

#include "codec/avro/schema.h"
#include "codec/schemas/schema_files.h"
#include "errors.h"
#include "frame/command.h"

namespace piste::command {
namespace {

using registry::Bundle;
using registry::Draft;
using registry::Registry;
using registry::SchemaType;
using registry::Version;

constexpr int32_t kUnregistered = 0;

struct RegisterOptions {
  std::string folder;
  bool dry_run = false;
  bool check_late = false;
};

class Registrar {
 public:
  Registrar(Registry& registry, const Bundle& bundle, const RegisterOptions& options,
            Console& console)
      : registry_(registry),
        bundle_(bundle),
        options_(options),
        console_(console),
        versions_(bundle.size()) {}

  // Tells of every schema that would be refused, and not only the first.
  absl::Status CheckAll() {
    size_t refused = 0;
    for (size_t i = 0; i < bundle_.size(); ++i) {
      const absl::Status checked = Check(bundle_[i], versions_[i]);
      if (absl::IsUnavailable(checked)) return checked;
      if (checked.ok()) continue;
      console_.Note(Cause(Within(bundle_[i].file, checked)));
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
        console_.Say(fmt::format("{}: unchanged, version {}", draft.subject, versions_[i]));
      } else if (options_.dry_run) {
        console_.Say(fmt::format("{}: would register {}", draft.subject, draft.file));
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
    console_.Say(fmt::format("{}: registered as version {}, id {}", draft.subject, version,
                             found->id.number));
    return absl::OkStatus();
  }

  Registry& registry_;
  const Bundle& bundle_;
  const RegisterOptions& options_;
  Console& console_;
  std::vector<int32_t> versions_;
};

class RegisterSchemas final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Required("FOLDER", &options_.folder,
                    "Of .avsc, .proto and .json files, each named for its subject");
    syntax.Optional("--dry-run", &options_.dry_run, "Check, and say what would be registered");
    syntax.Optional("--check-late", &options_.check_late,
                    "Go on if a schema can be checked only once its references are registered");
  }

  absl::Status Run(const service::Settings& settings, Console& console) override {
    if (settings.registry.urls.empty())
      return absl::InvalidArgumentError(
          "no registry is named. Give --registry URL, or set SCHEMA_REGISTRY_URL");
    const absl::StatusOr<Bundle> bundle = registry::ReadSchemaFolder(options_.folder);
    if (!bundle.ok()) return bundle.status();
    const std::shared_ptr<Registry> registry = registry::OpenRemote(settings.registry);
    Registrar registrar(*registry, *bundle, options_, console);
    PISTE_RETURN_IF_ERROR(registrar.CheckAll());
    return registrar.RegisterAll();
  }

 private:
  RegisterOptions options_;
};

const Group kSchemas("schemas", "Work with a schema registry");
const Subcommand<RegisterSchemas> kRegister("schemas register",
                                            "Register a folder of schemas, if all are compatible");

}  // namespace
}  // namespace piste::command
