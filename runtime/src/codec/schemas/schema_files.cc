#include "codec/schemas/schema_files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "codec/json/document.h"
#include "codec/proto_text.h"
#include "codec/schemas/avro_names.h"
#include "codec/utf8.h"
#include "errors.h"

namespace piste::registry {
namespace {

namespace fs = std::filesystem;
namespace json = codec::json;
using json::Element;

constexpr size_t kMaxFileBytes = 4 << 20;

struct File {
  Draft draft;
  fs::path relative;
  // Avro types by their full names, and other files by their paths within the folder.
  std::set<std::string> defines;
  std::map<std::string, std::string> uses;  // From the spelling in the file.
};

void NoteRefs(Element element, File& file) {
  const auto ref = json::Member<std::string_view>(element, "$ref");
  if (const std::string name(ref ? ref->substr(0, ref->find('#')) : ""); !name.empty()) {
    const bool is_url = name.find(':') != std::string::npos;
    file.uses[name] =
        is_url ? name : (file.relative.parent_path() / name).lexically_normal().string();
  }
  if (const auto object = json::As<json::Object>(element)) {
    for (const auto member : *object) NoteRefs(member.value, file);
  } else if (const auto array = json::As<json::Array>(element)) {
    for (const Element item : *array) NoteRefs(item, file);
  }
}

absl::Status NoteNames(File& file) {
  if (file.draft.type == SchemaType::kProtobuf) {
    const auto proto = codec::ParseProto(file.draft.text);
    if (!proto.ok()) return proto.status();
    file.defines = {file.relative.string()};
    for (const std::string& import : proto->dependency()) {
      if (!codec::IsBuiltInProto(import)) file.uses[import] = import;
    }
    return absl::OkStatus();
  }
  json::Parser parser;
  const absl::StatusOr<Element> root = parser.Parse(file.draft.text);
  if (!root.ok()) return root.status();
  if (file.draft.type == SchemaType::kJson) {
    file.defines = {file.relative.string()};
    if (const auto id = json::Member<std::string_view>(*root, "$id")) file.defines.emplace(*id);
    NoteRefs(*root, file);
  } else {
    AvroNames names = NamesInAvro(*root);
    file.defines = std::move(names.defined);
    for (const std::string& name : names.used) file.uses[name] = name;
  }
  std::erase_if(file.uses, [&](const auto& use) { return file.defines.contains(use.second); });
  return absl::OkStatus();
}

std::optional<SchemaType> TypeOf(const fs::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (extension == ".avsc") return SchemaType::kAvro;
  if (extension == ".proto") return SchemaType::kProtobuf;
  return extension == ".json" ? std::optional(SchemaType::kJson) : std::nullopt;
}

absl::StatusOr<File> Read(const fs::path& folder, const fs::path& relative) {
  const fs::path path = folder / relative;
  const std::optional<SchemaType> type = TypeOf(relative);
  absl::StatusOr<std::string> text =
      type ? ReadSchemaText(path) : absl::InvalidArgumentError("expected .avsc, .proto or .json");
  PISTE_RETURN_IF_ERROR(Within(path.string(), text.status()));
  const std::string stem = relative.stem();
  const bool by_path =
      type == SchemaType::kProtobuf && !stem.ends_with("-value") && !stem.ends_with("-key");
  File file{.draft = {.subject = by_path ? relative.string() : stem,
                      .type = *type,
                      .text = *std::move(text),
                      .file = path},
            .relative = relative};
  PISTE_RETURN_IF_ERROR(Within(path.string(), NoteNames(file)));
  return file;
}

// In order of name, without what is hidden.
absl::StatusOr<std::vector<fs::path>> List(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  const fs::path root = folder.empty() ? "." : folder;
  for (fs::recursive_directory_iterator entry(root, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; TypeOf(entry->path()) && !entry->is_directory(ignored)) {
      paths.push_back(entry->path().lexically_relative(root));
    }
  }
  if (error)
    return absl::InvalidArgumentError(fmt::format("{}: {}", root.string(), error.message()));
  std::ranges::sort(paths);
  return paths;
}

// Puts files in a bundle, each after those that it refers to.
class Bundler {
 public:
  explicit Bundler(const std::vector<File>& files) : files_(files) {}

  absl::StatusOr<size_t> Add(const File& file) {
    if (const auto [place, is_new] = places_.try_emplace(&file); !is_new) {
      if (place->second) return *place->second;
      return absl::InvalidArgumentError(
          fmt::format("{} refers to itself through other files", file.draft.file));
    }
    Draft draft = file.draft;
    for (const auto& [spelling, name] : file.uses) {
      const absl::StatusOr<const File*> definer = DefinerOf(name, draft.type);
      PISTE_RETURN_IF_ERROR(Within(draft.file, definer.status()));
      const absl::StatusOr<size_t> index = Add(**definer);
      if (!index.ok()) return index.status();
      // One reference brings all the types of an Avro file, and a second would define them again.
      if (draft.type != SchemaType::kAvro ||
          std::ranges::count(draft.needs, *index, &Draft::Need::index) == 0)
        draft.needs.push_back({spelling, *index});
    }
    bundle.push_back(std::move(draft));
    return *(places_[&file] = bundle.size() - 1);
  }

  Bundle bundle;

 private:
  absl::StatusOr<const File*> DefinerOf(const std::string& name, SchemaType type) const {
    const File* found = nullptr;
    for (const File& file : files_) {
      if (file.draft.type != type || !file.defines.contains(name)) continue;
      if (const File* first = std::exchange(found, &file)) {
        return absl::InvalidArgumentError(
            fmt::format("it refers to {}, which both {} and {} define", name, first->draft.file,
                        file.draft.file));
      }
    }
    if (found != nullptr) return found;
    return absl::InvalidArgumentError(
        fmt::format("it refers to {}, which no file in the folder defines", name));
  }

  const std::vector<File>& files_;
  std::map<const File*, std::optional<size_t>> places_;
};

}  // namespace

// A registry compares texts, so an editor's byte order mark or line ends must not count.
absl::StatusOr<std::string> ReadSchemaText(const std::string& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) return absl::InvalidArgumentError(error.message());
  if (size == 0) return absl::InvalidArgumentError("it is empty");
  if (size > kMaxFileBytes)
    return absl::InvalidArgumentError(fmt::format("it has more than {} bytes", kMaxFileBytes));
  std::string text(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text)))
    return absl::InvalidArgumentError("it cannot be read");
  if (!simdjson::validate_utf8(text) || text.find('\0') != std::string::npos)
    return absl::InvalidArgumentError("it is not UTF-8. Save it in that encoding");
  text = std::string(codec::WithoutByteOrderMark(text));
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

absl::StatusOr<Bundle> ReadSchemaFile(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  const absl::StatusOr<File> file = Read(folder, fs::path(path).filename());
  if (!file.ok()) return file.status();
  if (file->uses.empty()) return Bundle{file->draft};
  const absl::StatusOr<std::vector<fs::path>> paths = List(folder);
  if (!paths.ok()) return paths.status();
  std::vector<File> others;
  for (const fs::path& other : *paths) {
    if (TypeOf(other) != file->draft.type) continue;
    absl::StatusOr<File> read = Read(folder, other);
    if (!read.ok()) return read.status();
    others.push_back(*std::move(read));
  }
  Bundler bundler(others);
  PISTE_RETURN_IF_ERROR(bundler.Add(*file).status());
  return std::move(bundler.bundle);
}

absl::StatusOr<Bundle> ReadSchemaFolder(const std::string& path) {
  const absl::StatusOr<std::vector<fs::path>> paths = List(path);
  if (!paths.ok()) return paths.status();
  if (paths->empty())
    return absl::InvalidArgumentError(fmt::format("{} holds no .avsc, .proto or .json file", path));
  std::vector<File> files;
  std::map<std::string, std::string> by_subject;
  for (const fs::path& relative : *paths) {
    absl::StatusOr<File> file = Read(path, relative);
    if (!file.ok()) return file.status();
    const Draft& draft = file->draft;
    if (const auto [first, is_new] = by_subject.emplace(draft.subject, draft.file); !is_new) {
      return absl::InvalidArgumentError(fmt::format("both {} and {} would be the subject {}",
                                                    first->second, draft.file, draft.subject));
    }
    files.push_back(*std::move(file));
  }
  Bundler bundler(files);
  for (const File& file : files) PISTE_RETURN_IF_ERROR(bundler.Add(file).status());
  return std::move(bundler.bundle);
}

}  // namespace piste::registry
