#include "service/settings/yaml_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include "errors.h"

namespace piste::service {
namespace {

constexpr size_t kMaxFileBytes = size_t{256} << 10;
constexpr int kMaxDepth = 16;
constexpr size_t kMaxKeyBytes = 256;
// With each alias counted as a copy of what it names.
constexpr size_t kMaxNodes = 10000;
constexpr size_t kMaxExpandedBytes = size_t{1} << 20;

constexpr const char* kQuoteIt = "Put a value in 'single quotes' if it starts with a mark";

std::string PlaceOf(const std::string& path, const YAML::Mark& mark) {
  return fmt::format("{}:{}", path, std::max(mark.line, 0) + 1);
}

absl::Status Mistake(const std::string& path, const YAML::Mark& mark, std::string_view what) {
  return Within(PlaceOf(path, mark), absl::InvalidArgumentError(std::string(what)));
}

std::string TooDeep() {
  return fmt::format(
      "the nesting is deeper than {} levels. Use dotted keys, and no alias within "
      "what it names",
      kMaxDepth);
}

// UTF-16 or UTF-32, which yaml-cpp decodes.
bool IsWide(const std::string& text) { return absl::StrContains(text, '\0'); }

absl::StatusOr<std::string> ReadText(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (file.fail() && !file.eof()) {
    const int error = errno;
    return absl::ErrnoToStatus(
        error, fmt::format("cannot read the settings file \"{}\" (from -c or PISTE_CONFIG)", path));
  }
  text.resize(file.gcount());
  if (text.size() > kMaxFileBytes) {
    return absl::InvalidArgumentError(fmt::format(
        "{} is larger than {} KiB. Check that it is the settings file", path, kMaxFileBytes >> 10));
  }
  // yaml-cpp takes a lone CR for no line break, so a comment would hide the rest of the file.
  return IsWide(text) ? text : absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

// YAML::Load ignores whatever follows the first document, and LoadAll can loop for ever.
class ContentFinder final : public YAML::EventHandler {
 public:
  std::optional<YAML::Mark> found;

 private:
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  using Anchor = YAML::anchor_t;
  using Style = YAML::EmitterStyle::value;

  void OnDocumentStart(Mark) override {}
  void OnDocumentEnd() override {}
  void OnNull(Mark, Anchor) override {}
  void OnAlias(Mark, Anchor) override {}
  void OnScalar(Mark mark, Text, Anchor, Text) override { found = found.value_or(mark); }
  void OnSequenceStart(Mark, Text, Anchor, Style) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(Mark, Text, Anchor, Style) override {}
  void OnMapEnd() override {}
};

absl::Status CheckIsOneDocument(const std::string& path, const std::string& text) {
  constexpr int kMostEmptyDocuments = 3;
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  ContentFinder first;
  ContentFinder rest;
  parser.HandleNextDocument(first);
  for (int i = 0; i < kMostEmptyDocuments; ++i) parser.HandleNextDocument(rest);
  if (!rest.found && !parser) return absl::OkStatus();
  return Mistake(path, rest.found.value_or(YAML::Mark()),
                 "more follows the first YAML document. Keep to one, with each line indented as "
                 "its neighbours are, and put environments under \"environments:\"");
}

absl::StatusOr<YAML::Node> Load(const std::string& path, const std::string& text) {
  try {
    // yaml-cpp lets a quote run on to the end of the file, but not past the end of a document.
    PISTE_RETURN_IF_ERROR(CheckIsOneDocument(path, IsWide(text) ? text : text + "\n...\n"));
    return YAML::Load(text);
  } catch (const YAML::DeepRecursion& error) {
    return Mistake(path, error.mark, TooDeep());
  } catch (const YAML::Exception& error) {
    YAML::Mark mark = error.mark;
    mark.line = std::min<int>(mark.line, static_cast<int>(std::ranges::count(text, '\n')));
    if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR)
      return Mistake(path, mark, "a quote is still open here. Close it where its value ends");
    // What follows a colon is taken from the file.
    return Mistake(path, mark,
                   fmt::format("this is not YAML: {}. Indent with spaces, as the neighbouring "
                               "lines do, and write KEY: VALUE. {} or holds \": \"",
                               error.msg.substr(0, error.msg.find(':')), kQuoteIt));
  }
}

bool IsName(const YAML::Node& key) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("._-", c); };
  const std::string& text = key.Scalar();
  return !text.empty() && text.size() <= kMaxKeyBytes && std::ranges::all_of(text, allowed);
}

class Flattener {
 public:
  explicit Flattener(std::string path) : path_(std::move(path)) {}

  absl::StatusOr<FileSections> Flatten(const YAML::Node& root) && {
    PISTE_RETURN_IF_ERROR(AddSection(root, sections_.shared, 1));
    return std::move(sections_);
  }

 private:
  using Entries = std::vector<FileEntry>;

  absl::Status Refuse(const YAML::Node& node, std::string_view what) const {
    return Mistake(path_, node.Mark(), what);
  }

  absl::Status Count(const YAML::Node& node, int depth) {
    if (depth > kMaxDepth) return Refuse(node, TooDeep());
    if (node.Tag().size() > 1 && node.Tag() != "tag:yaml.org,2002:str")
      return Refuse(node, fmt::format("YAML tags are not supported. {}", kQuoteIt));
    bytes_ += node.Scalar().size();
    if (++nodes_ <= kMaxNodes && bytes_ <= kMaxExpandedBytes) return absl::OkStatus();
    return Refuse(node, fmt::format("with its aliases expanded, the file has over {} values or {} "
                                    "MiB. Use fewer",
                                    kMaxNodes, kMaxExpandedBytes >> 20));
  }

  absl::Status AddSection(const YAML::Node& section, Entries& entries, int depth) {
    PISTE_RETURN_IF_ERROR(Count(section, depth));
    if (section.IsNull()) return absl::OkStatus();
    return AddMap(section, "", entries, depth);
  }

  absl::Status AddEnvironments(const YAML::Node& environments) {
    if (!environments.IsMap() && !environments.IsNull())
      return Refuse(environments, "expected a line \"NAME:\" for each environment");
    for (const auto& environment : environments) {
      const auto [section, is_new] = sections_.environments.try_emplace(environment.first.Scalar());
      if (!IsName(environment.first) || !is_new) {
        return Refuse(environment.first,
                      "give each environment a name of its own, of letters, digits and \"._-\"");
      }
      PISTE_RETURN_IF_ERROR(AddSection(environment.second, section->second, 3));
    }
    return absl::OkStatus();
  }

  // For "<<", whose value is a map or a list of maps. The first of those wins.
  absl::Status AddMerged(const YAML::Node& maps, const std::string& prefix, Entries& entries,
                         int depth) {
    PISTE_RETURN_IF_ERROR(Count(maps, depth));
    if (!maps.IsSequence()) return AddMap(maps, prefix, entries, depth);
    for (size_t i = maps.size(); i-- > 0;)
      PISTE_RETURN_IF_ERROR(AddMerged(maps[i], prefix, entries, depth + 1));
    return absl::OkStatus();
  }

  absl::Status AddMap(const YAML::Node& map, const std::string& prefix, Entries& entries,
                      int depth) {
    if (!map.IsMap())
      return Refuse(map, "expected lines of KEY: VALUE, with a space after the colon");
    for (const auto& member : map) {
      if (member.first.Scalar() == "<<")
        PISTE_RETURN_IF_ERROR(AddMerged(member.second, prefix, entries, depth + 1));
    }
    std::set<std::string> own;
    for (const auto& member : map) {
      if (member.first.Scalar() == "<<") continue;
      const size_t first = entries.size();
      PISTE_RETURN_IF_ERROR(AddMember(member.first, member.second, prefix, entries, depth + 1));
      for (size_t i = first; i < entries.size(); ++i) {
        if (own.contains(entries[i].key))
          return Refuse(member.first, "this sets what an earlier line has set. Remove one of them");
      }
      for (size_t i = first; i < entries.size(); ++i) own.insert(entries[i].key);
    }
    return absl::OkStatus();
  }

  absl::Status AddMember(const YAML::Node& key, const YAML::Node& value, const std::string& prefix,
                         Entries& entries, int depth) {
    if (!IsName(key)) {
      return Refuse(key, fmt::format("expected a key of up to {} letters, digits and \"._-\", then "
                                     "a colon and a space",
                                     kMaxKeyBytes));
    }
    PISTE_RETURN_IF_ERROR(Count(value, depth));
    if (depth == 2 && key.Scalar() == "environments") return AddEnvironments(value);
    if (value.IsNull())
      return Refuse(key,
                    fmt::format("this key has no value. Give one, or remove it. {}", kQuoteIt));
    if (value.IsMap()) return AddMap(value, prefix + key.Scalar() + ".", entries, depth);
    FileEntry entry{prefix + key.Scalar(), value.Scalar(), PlaceOf(path_, key.Mark())};
    for (size_t i = 0; i < value.size(); ++i) {
      if (!value[i].IsScalar())
        return Refuse(key, "expected a list of plain values, such as [a, b]");
      PISTE_RETURN_IF_ERROR(Count(value[i], depth));
      entry.value += (i == 0 ? "" : ",") + value[i].Scalar();
    }
    entries.push_back(std::move(entry));
    return absl::OkStatus();
  }

  const std::string path_;
  FileSections sections_;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<FileSections> ReadYamlFile(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadText(path);
  if (!text.ok()) return text.status();
  const absl::StatusOr<YAML::Node> root = Load(path, *text);
  if (!root.ok()) return root.status();
  return Flattener(path).Flatten(*root);
}

}  // namespace piste::service
