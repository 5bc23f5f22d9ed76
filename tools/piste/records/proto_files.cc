#include "records/proto_files.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <filesystem>

#include "codec/limits.h"
#include "codec/proto_text.h"
#include "codec/schemas/schema_files.h"
#include "errors.h"

namespace piste::command {
namespace {

namespace fs = std::filesystem;
namespace pb = google::protobuf;

// The pool beneath it has protobuf's well-known types.
pb::DescriptorPool& Pool() {
  static auto& pool = *new pb::DescriptorPool(pb::DescriptorPool::generated_pool());
  return pool;
}

struct FirstError final : pb::DescriptorPool::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(absl::string_view /*file*/, absl::string_view element, const pb::Message*,
                   ErrorLocation, absl::string_view message) override {
#else
  void AddError(const std::string& /*file*/, const std::string& element, const pb::Message*,
                ErrorLocation, const std::string& message) override {
#endif
    status.Update(absl::InvalidArgumentError(fmt::format("{}: {}", element, message)));
  }

  absl::Status status;
};

// What other files would import it as.
std::string NameWithin(const std::vector<std::string>& folders, const fs::path& path) {
  for (const std::string& folder : folders) {
    const fs::path name = fs::relative(fs::absolute(path).parent_path(), folder) / path.filename();
    if (*name.begin() != "..") return name.lexically_normal();
  }
  return path.filename();
}

void Gather(const pb::Descriptor& message, std::vector<const pb::Descriptor*>& messages) {
  if (message.options().map_entry() || std::ranges::count(messages, &message) > 0) return;
  messages.push_back(&message);
  for (int i = 0; i < message.nested_type_count(); ++i) Gather(*message.nested_type(i), messages);
}

}  // namespace

void ProtoFiles::Declare(Syntax& syntax) {
  syntax.Optional("--proto FILE", &paths_, "A .proto file that has the messages");
  syntax.Optional("-I,--import-path FOLDER", &folders_,
                  "Where its imports are, if they are not beside it");
}

absl::Status ProtoFiles::Load() {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  pb::SetLogHandler(nullptr);  // Its lines only repeat the errors that it returns.
#endif
  if (std::ranges::count(paths_, "") + std::ranges::count(folders_, "") > 0)
    return Misuse("--proto and --import-path cannot be empty");
  for (const std::string& path : paths_) folders_.push_back(fs::absolute(path).parent_path());
  for (const std::string& path : paths_) {
    const std::string name = ChooseName(path);
    PISTE_RETURN_IF_ERROR(Within(path, Build(name, path)));
    const pb::FileDescriptor& file = *Pool().FindFileByName(name);
    for (int i = 0; i < file.message_type_count(); ++i) Gather(*file.message_type(i), messages_);
  }
  return absl::OkStatus();
}

// Files in different folders may have the same name.
std::string ProtoFiles::ChooseName(const std::string& path) {
  std::string name = NameWithin(folders_, path);
  const auto built = texts_.find(name);
  if (built == texts_.end() || built->second == registry::ReadSchemaText(path).value_or(""))
    return name;
  return fs::absolute(path).lexically_normal();
}

absl::Status ProtoFiles::Build(const std::string& name, const std::string& path) {
  const absl::StatusOr<std::string> text = registry::ReadSchemaText(path);
  if (!text.ok()) return text.status();
  absl::StatusOr<pb::FileDescriptorProto> file = codec::ParseProto(*text);
  if (!file.ok()) return file.status();
  file->set_name(name);
  texts_.emplace(name, *text);
  importers_.push_back(name);
  for (const std::string& import : file->dependency())
    PISTE_RETURN_IF_ERROR(Within("its import " + import, Import(import)));
  importers_.pop_back();
  FirstError errors;
  if (Pool().FindFileByName(name) == nullptr) Pool().BuildFileCollectingErrors(*file, &errors);
  return errors.status;
}

absl::Status ProtoFiles::Import(const std::string& name) {
  if (Pool().FindFileByName(name) != nullptr) return absl::OkStatus();
  if (std::ranges::count(importers_, name) > 0)
    return absl::InvalidArgumentError("the files import each other");
  if (importers_.size() > codec::kMaxDepth)
    return absl::InvalidArgumentError(fmt::format("imports nest deeper than {}", codec::kMaxDepth));
  for (const fs::path folder : folders_) {
    if (fs::exists(folder / name)) return Build(name, folder / name);
  }
  return absl::NotFoundError("it is not found. Give the folder that its path starts in, with -I");
}

const pb::Descriptor* ProtoFiles::Find(const std::string& name) const {
  return Pool().FindMessageTypeByName(name);
}

absl::StatusOr<const pb::Descriptor*> ProtoFiles::Choose(const std::string& name) const {
  if (const pb::Descriptor* exact = Find(name)) return exact;
  std::vector<std::string> all;
  std::vector<const pb::Descriptor*> fitting;
  for (const pb::Descriptor* message : messages_) {
    const std::string& full_name = all.emplace_back(message->full_name());
    if (name.empty() ? message->containing_type() == nullptr : full_name.ends_with("." + name))
      fitting.push_back(message);
  }
  if (fitting.size() == 1) return fitting.front();
  if (all.empty()) return absl::InvalidArgumentError("the .proto file has no message");
  return Misuse(
      fmt::format("--type must name one of these messages: {}", absl::StrJoin(all, ", ")));
}

}  // namespace piste::command
