#include "records/record_line.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <initializer_list>

#include "codec/row_json.h"
#include "errors.h"
#include "printable.h"
#include "state/record_queue.h"

namespace piste::command {
namespace {

namespace json = codec::json;
using json::Element;
using json::Member;

// Of a printed line, all but its key and its value.
constexpr size_t kUsualFrameBytes = 96;

absl::Status Expected(std::string_view member, std::string_view what, Element found) {
  return Within(member, absl::InvalidArgumentError(json::Expected(what, found)));
}

absl::Status CheckMembers(Element element, std::initializer_list<std::string_view> known) {
  const auto object = json::As<json::Object>(element);
  if (!object) return absl::InvalidArgumentError(json::Expected("an object", element));
  absl::InlinedVector<std::string_view, 8> seen;
  for (const auto [name, member] : *object) {
    if (std::ranges::count(known, name) == 0)
      return absl::InvalidArgumentError(fmt::format("the member \"{:.60}\" is not known", name));
    const std::string_view stem = name.substr(0, name.rfind("_base64"));
    if (std::ranges::count(seen, stem) > 0)
      return absl::InvalidArgumentError(fmt::format("its {} is given twice", stem));
    seen.push_back(stem);
  }
  return absl::OkStatus();
}

// From `name` or `name`_base64. It stays null if both are null or absent.
absl::Status ReadBytes(Element object, const std::string& name, std::optional<std::string>& bytes) {
  if (const auto coded = Member(object, name + "_base64")) {
    bytes = json::Base64(*coded);
    return bytes ? absl::OkStatus() : Expected(name + "_base64", "base64", *coded);
  }
  const auto plain = Member(object, name);
  if (!plain || plain->is_null()) return absl::OkStatus();
  bytes = json::As<std::string_view>(*plain);
  return bytes ? absl::OkStatus() : Expected(name, "a string or null", *plain);
}

template <class Number>
absl::Status ReadCount(Element object, std::string_view name, std::optional<Number>& number) {
  const auto member = Member(object, name);
  if (!member || member->is_null()) return absl::OkStatus();
  const std::optional<json::Whole> whole = json::WholeNumber(*member);
  if (!whole || *whole < 0 || *whole != static_cast<Number>(*whole))
    return Expected(name, "a whole number that is not negative", *member);
  number = static_cast<Number>(*whole);
  return absl::OkStatus();
}

absl::Status ReadHeader(Element item, Header& header) {
  PISTE_RETURN_IF_ERROR(CheckMembers(item, {"name", "name_base64", "value", "value_base64"}));
  std::optional<std::string> name;
  PISTE_RETURN_IF_ERROR(ReadBytes(item, "name", name));
  if (!name) return absl::InvalidArgumentError("one has no name");
  header.name = *std::move(name);
  return ReadBytes(item, "value", header.value);
}

// A list can repeat a name and hold any bytes, and an object is quicker to type.
absl::Status ReadHeaders(Element element, std::vector<Header>& headers) {
  if (const auto list = json::As<json::Array>(element)) {
    for (const Element item : *list)
      PISTE_RETURN_IF_ERROR(ReadHeader(item, headers.emplace_back()));
  } else if (const auto object = json::As<json::Object>(element)) {
    for (const auto [name, value] : *object) {
      if (!value.is_string() && !value.is_null()) return Expected(name, "a string or null", value);
      headers.emplace_back(Header{std::string(name)}).value = json::As<std::string_view>(value);
    }
  } else if (!element.is_null()) {
    return absl::InvalidArgumentError(json::Expected("an array or an object", element));
  }
  return absl::OkStatus();
}

absl::Status ReadAllButValue(Element root, LineRecord& record) {
  const absl::Status known =
      CheckMembers(root, {"key", "key_base64", "value", "value_base64", "headers", "timestamp_ms",
                          "partition", "offset", "error"});
  if (!known.ok()) {
    return absl::InvalidArgumentError(
        Cause(known) + R"(. Write {"key": ..., "value": ...}, or give --values for bare values)");
  }
  if (!Member(root, "value") && !Member(root, "value_base64"))
    return absl::InvalidArgumentError(R"(it has no "value". For a tombstone, give null)");
  if (const auto headers = Member(root, "headers"))
    PISTE_RETURN_IF_ERROR(Within("headers", ReadHeaders(*headers, record.headers)));
  record.has_offset = Member(root, "offset").has_value();
  PISTE_RETURN_IF_ERROR(ReadCount(root, "timestamp_ms", record.timestamp_ms));
  PISTE_RETURN_IF_ERROR(ReadCount(root, "partition", record.partition));
  return ReadBytes(root, "key", record.key);
}

absl::Status ReadKeyField(std::optional<Element> value, const std::string& path,
                          std::optional<std::string>& key) {
  const std::optional<Element> field = value ? json::Find(*value, path) : std::nullopt;
  if (!field) return absl::InvalidArgumentError(fmt::format("it has no {} for --key-field", path));
  key = json::As<std::string_view>(*field);
  if (field->is_int64() || field->is_uint64()) key = json::Text(*field);
  return key ? absl::OkStatus() : Expected(path, "a string or an integer, as the key", *field);
}

void AppendNullable(std::string_view name, std::string_view bytes, std::string& out) {
  if (internal::IsNull(bytes)) {
    out += fmt::format("\"{}\":null", name);
  } else {
    codec::AppendBytesMember(name, bytes, out);
  }
}

}  // namespace

absl::StatusOr<LineRecord> ParseLine(std::string_view line, const LineStyle& style,
                                     TopicFormat& format) {
  // Not the thread's own, which the formats use.
  thread_local json::Parser parser;
  const absl::StatusOr<Element> root = parser.Parse(line);
  if (!root.ok()) {
    return absl::InvalidArgumentError(fmt::format(
        "{} (each record must be whole on one line, as `jq -c` writes it)", Cause(root.status())));
  }
  LineRecord record;
  if (!style.bare) PISTE_RETURN_IF_ERROR(ReadAllButValue(*root, record));
  const std::optional<Element> value = style.bare ? *root : Member(*root, "value");
  if (!style.key_field.empty())
    PISTE_RETURN_IF_ERROR(ReadKeyField(value, style.key_field, record.key));
  if (!value) {
    PISTE_RETURN_IF_ERROR(ReadBytes(*root, "value", record.value));
  } else if (!value->is_null()) {
    const auto text = [&] {
      return style.bare ? json::ExactText(line) : json::ExactText(line, "value", *value);
    };
    PISTE_RETURN_IF_ERROR(
        Within("value", format.Encode(*value, text, record.value.emplace(), record.headers)));
  }
  return record;
}

std::string PrintLine(int32_t partition, const internal::Record& record, std::string_view value) {
  std::string out;
  out.reserve(kUsualFrameBytes + record.key.size() + value.size());
  json::AppendNumber(partition, out.append(R"({"partition":)"));
  json::AppendNumber(record.offset, out.append(R"(,"offset":)"));
  if (record.timestamp_ms >= 0)
    json::AppendNumber(record.timestamp_ms, out.append(R"(,"timestamp_ms":)"));
  AppendNullable("key", record.key, out.append(","));
  out.append(",").append(value);
  if (!record.packed_headers.empty()) {
    out += R"(,"headers":[)";
    for (const Header& header : state::UnpackHeaders(record.packed_headers)) {
      codec::AppendBytesMember("name", header.name, out.append("{"));
      AppendNullable("value", header.value ? *header.value : std::string_view(), out.append(","));
      out += "},";
    }
    json::Close(']', out);
  }
  out += '}';
  return out;
}

std::string Undecoded(std::string_view bytes, const absl::Status& cause) {
  std::string out = R"("value_base64":)";
  json::AppendBase64(bytes, out);
  return out + R"(,"error":)" + json::Quoted(Printable(Cause(cause)));
}

}  // namespace piste::command
