#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "codec/schemas/registry.h"
#include "errors.h"

namespace piste::testing {

// It takes any text as a schema, and any schema as compatible.
class MemoryRegistry : public registry::Registry {
 public:
  absl::StatusOr<registry::Schema> Fetch(const registry::SchemaId& id) override {
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < schemas_.size(); ++i) {
      if (IdOf(i).number == id.number || IdOf(i).guid == id.guid) return schemas_[i];
    }
    return absl::NotFoundError("no such schema");
  }

  absl::StatusOr<registry::Version> Get(const std::string& subject, int32_t version) override {
    const std::lock_guard lock(mutex_);
    const std::vector<registry::Version>& versions = subjects_[subject];
    if (version == kLatest) version = static_cast<int32_t>(versions.size());
    if (version < 1 || version > std::ssize(versions))
      return absl::NotFoundError("no such version");
    return versions[version - 1];
  }

  absl::StatusOr<registry::Version> Find(const std::string& subject,
                                         const registry::Schema& schema) override {
    const std::lock_guard lock(mutex_);
    for (const registry::Version& version : subjects_[subject]) {
      if (version.schema == schema) return version;
    }
    return absl::NotFoundError("no such schema");
  }

  absl::Status Register(const std::string& subject, const registry::Schema& schema) override {
    const std::lock_guard lock(mutex_);
    std::vector<registry::Version>& versions = subjects_[subject];
    if (std::ranges::count(versions, schema, &registry::Version::schema) > 0)
      return absl::OkStatus();
    const size_t index = std::ranges::find(schemas_, schema) - schemas_.begin();
    if (index == schemas_.size()) schemas_.push_back(schema);
    versions.push_back({schema, IdOf(index), static_cast<int32_t>(versions.size() + 1)});
    return absl::OkStatus();
  }

  absl::Status CheckCompatible(const std::string& /*subject*/,
                               const registry::Schema& /*schema*/) override {
    return absl::OkStatus();
  }

  bool is_instant() const override { return true; }

 private:
  static registry::SchemaId IdOf(size_t index) {
    return {static_cast<int32_t>(index + 1), fmt::format("{:016}", index + 1)};
  }

  std::mutex mutex_;
  std::vector<registry::Schema> schemas_;
  std::map<std::string, std::vector<registry::Version>> subjects_;
};

}  // namespace piste::testing
