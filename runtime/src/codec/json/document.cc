#include "codec/json/document.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include <array>
#include <cmath>
#include <limits>

#include <piste/internal/transcoder.h>

#include "codec/limits.h"
#include "codec/utf8.h"
#include "errors.h"

namespace piste::codec::json {
namespace {

constexpr double kFirstInexact = 0x1p53;

template <class Number>
std::optional<Number> FromText(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// simdjson refuses an integer beyond 64 bits, which is how JavaScript writes 1e20. With a fraction
// it is read as a double.
std::string WithWideIntegersAsReals(std::string_view text) {
  std::string changed;
  bool quoted = false;
  while (!text.empty()) {
    size_t size = 1;
    if (text[0] == '"') quoted = !quoted;
    if (text[0] == '\\') size = 2;
    if (!quoted) size = std::max<size_t>(1, text.find_first_not_of("+-.0123456789eE"));
    const std::string_view token = text.substr(0, size);
    changed += token;
    text.remove_prefix(token.size());
    if (token.size() > 2 && token.find_first_of(".eE") == std::string_view::npos &&
        !FromText<int64_t>(token) && !FromText<uint64_t>(token)) {
      changed += ".0";
    }
  }
  return changed;
}

void AppendEscape(char c, std::string& out) {
  constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  const size_t index = kSpecial.find(c);
  out += index != std::string_view::npos ? std::string{'\\', kLetters[index]}
                                         : fmt::format("\\u{:04x}", static_cast<int>(c));
}

enum ByteKind : uint8_t { kPlain = 0, kEscaped = 1, kNotAscii = 2 };
constexpr auto kByteKinds = [] {
  std::array<uint8_t, 256> kinds{};
  for (size_t c = 0; c < kinds.size(); ++c)
    kinds[c] = c < 0x20 || c == '"' || c == '\\' ? kEscaped : c >= 0x80 ? kNotAscii : kPlain;
  return kinds;
}();

uint8_t KindOf(char c) { return kByteKinds[static_cast<unsigned char>(c)]; }

template <class Real>
void AppendAnyReal(Real number, std::string& out) {
  if (std::isnan(number)) {
    out += "\"NaN\"";
  } else if (std::isinf(number)) {
    out += number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  } else {
    const size_t start = out.size();
    AppendNumber(number, out);
    // Ruby and Elixir would read 2 as an integer, and -0 as 0.
    if (out.find_first_of(".e", start) == std::string::npos) out += ".0";
  }
}

}  // namespace

Parser& Parser::OfThisThread() {
  thread_local Parser parser;
  return parser;
}

absl::StatusOr<Element> Parser::Parse(std::string_view text) {
  if (kept_ && text == kept_text_) return *kept_;
  kept_.reset();
  text = WithoutByteOrderMark(text);
  if (text.size() > kMaxValueBytes) {
    return absl::InvalidArgumentError(
        fmt::format("its JSON has {} bytes, and the limit is {}", text.size(), kMaxValueBytes));
  }
  Element root;
  simdjson::error_code error = ParsePadded(text, root);
  if (error == simdjson::SUCCESS) return root;
  error = ParsePadded(WithWideIntegersAsReals(text), root);
  if (error == simdjson::SUCCESS) return root;
  if (error == simdjson::DEPTH_ERROR)
    return absl::InvalidArgumentError(fmt::format("its JSON nests deeper than {}", kMaxDepth));
  if (error == simdjson::MEMALLOC) return absl::UnavailableError("no memory to parse JSON");
  return absl::InvalidArgumentError(
      fmt::format("its {} bytes are not JSON: {}", text.size(), simdjson::error_message(error)));
}

absl::StatusOr<Element> Parser::ParseAndKeep(std::string_view text) {
  absl::StatusOr<Element> root = Parse(text);
  if (root.ok() && !kept_) {
    kept_text_ = text;
    kept_ = *root;
  }
  return root;
}

simdjson::error_code Parser::ParsePadded(std::string_view text, Element& root) {
  // The document counts as a level.
  if (parser_.max_depth() != kMaxDepth + 1) {
    if (const auto error = parser_.allocate(1024, kMaxDepth + 1)) return error;
  }
  const size_t needed = text.size() + simdjson::SIMDJSON_PADDING;
  if (padded_.size() < needed) padded_.resize(needed);
  text.copy(padded_.data(), text.size());
  return parser_.parse(padded_.data(), text.size(), false).get(root);
}

std::vector<Element> Items(Element object, std::string_view name) {
  std::vector<Element> items;
  if (const auto array = Member<Array>(object, name)) {
    for (const Element item : *array) items.push_back(item);
  }
  return items;
}

absl::Status CheckPath(const std::string& path) {
  const std::vector<std::string> names = absl::StrSplit(path, '.');
  if (names.size() < kMaxDepth && std::ranges::count(names, "") == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("\"{}\" is no path. Join field names with dots", path));
}

std::optional<Element> Find(Element root, std::string_view path) {
  std::optional found = root;
  while (found && !path.empty()) found = Member(*found, TakeName(path));
  return found;
}

std::optional<Whole> WholeNumber(std::string_view text) {
  if (const auto number = FromText<int64_t>(text)) return *number;
  if (const auto number = FromText<uint64_t>(text)) return *number;
  if (const auto number = FromText<double>(text)) return WholeNumber(*number);
  return std::nullopt;
}

std::optional<Whole> WholeNumber(double number) {
  if (std::abs(number) < kFirstInexact && number == std::trunc(number))
    return static_cast<int64_t>(number);
  return std::nullopt;
}

std::optional<double> RealNumber(std::string_view text) {
  if (text == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (text == "Infinity") return HUGE_VAL;
  if (text == "-Infinity") return -HUGE_VAL;
  const auto number = FromText<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<double> RealNumber(Element element) {
  const auto text = As<std::string_view>(element);
  return text ? RealNumber(*text) : As<double>(element);
}

std::optional<float> Narrowed(std::optional<double> wide) {
  if (!wide) return std::nullopt;
  const auto narrow = static_cast<float>(*wide);
  if (std::isinf(narrow) != std::isinf(*wide) || (narrow == 0) != (*wide == 0)) return std::nullopt;
  return narrow;
}

std::optional<std::string> Base64(Element element) {
  const auto text = As<std::string_view>(element);
  std::string bytes;
  if (text && (absl::Base64Unescape({text->data(), text->size()}, &bytes) ||
               absl::WebSafeBase64Unescape({text->data(), text->size()}, &bytes))) {
    return bytes;
  }
  return std::nullopt;
}

std::string Text(Element element) { return simdjson::minify(element); }

std::string ExactText(std::string_view document) {
  document = WithoutByteOrderMark(document);
  std::string text(document.size() + simdjson::SIMDJSON_PADDING, '\0');
  size_t size = 0;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given too.
  if (simdjson::minify(document.data(), document.size(), text.data(), size) != simdjson::SUCCESS)
    return std::string(document);
  text.resize(size);
  return text;
}

std::string ExactText(std::string_view document, std::string_view name, Element member) {
  if (!member.is_number() && !member.is_object() && !member.is_array()) return Text(member);
  thread_local simdjson::ondemand::parser parser;
  const simdjson::padded_string padded(document);
  simdjson::ondemand::document root;
  std::string_view text;
  // This parser does not find a name that is spelt with escapes.
  const bool found = parser.iterate(padded).get(root) == simdjson::SUCCESS &&
                     simdjson::to_json_string(root[name]).get(text) == simdjson::SUCCESS;
  return found ? ExactText(text) : Text(member);
}

std::string Expected(std::string_view what, Element element) {
  const std::string found = element.is_object()   ? "an object"
                            : element.is_array()  ? "an array"
                            : element.is_string() ? "this string"
                                                  : Text(element);
  return fmt::format("expected {}, not {}", what, found);
}

bool AppendString(std::string_view text, std::string& out) {
  uint8_t kinds = kPlain;
  for (const char c : text) kinds |= KindOf(c);
  if ((kinds & kNotAscii) != 0 && !simdjson::validate_utf8(text.data(), text.size())) return false;
  out.push_back('"');
  if ((kinds & kEscaped) == 0) {
    out.append(text);
  } else {
    for (const char c : text) KindOf(c) == kEscaped ? AppendEscape(c, out) : out.push_back(c);
  }
  out.push_back('"');
  return true;
}

std::string Quoted(std::string_view text) {
  std::string quoted;
  return AppendString(text, quoted) ? quoted : "null";
}

void AppendBase64(std::string_view bytes, std::string& out) {
  out += '"' + absl::Base64Escape({bytes.data(), bytes.size()}) + '"';
}

void AppendReal(double number, std::string& out) { AppendAnyReal(number, out); }

void AppendReal(float number, std::string& out) { AppendAnyReal(number, out); }

}  // namespace piste::codec::json

absl::Status piste::internal::CheckJson(std::string_view text) {
  return codec::json::Parser::OfThisThread().Parse(text).status();
}
