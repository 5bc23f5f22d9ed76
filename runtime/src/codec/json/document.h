// JSON text: parsing it with simdjson, and the scalars that every mapping reads and writes alike.
#pragma once

#include <absl/status/statusor.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace piste::codec::json {

using Array = simdjson::dom::array;
using Element = simdjson::dom::element;
using Object = simdjson::dom::object;
using Type = simdjson::dom::element_type;

// Holds every int64 and every uint64.
using Whole = __int128;

class Parser {
 public:
  // For records. It keeps its memory from one to the next.
  static Parser& OfThisThread();

  // A byte order mark is ignored. The result is valid until the next call.
  absl::StatusOr<Element> Parse(std::string_view text);
  // For an envelope, whose data is read next. Until other text comes, this is not parsed again.
  absl::StatusOr<Element> ParseAndKeep(std::string_view text);

 private:
  simdjson::error_code ParsePadded(std::string_view text, Element& root);

  simdjson::dom::parser parser_;
  std::string padded_;
  std::optional<Element> kept_;
  std::string kept_text_;
};

// The element as a T, if it is one.
template <class T>
std::optional<T> As(Element element) {
  T value{};
  if (element.get(value) != simdjson::SUCCESS) return std::nullopt;
  return value;
}

// The member of an object as a T, if there is such a one.
template <class T = Element>
std::optional<T> Member(Element object, std::string_view name) {
  Element member;
  if (object.at_key(name).get(member) != simdjson::SUCCESS) return std::nullopt;
  if constexpr (std::is_same_v<T, Element>) {
    return member;
  } else {
    return As<T>(member);
  }
}

// The items of the array `name`, or none if it is no array.
std::vector<Element> Items(Element object, std::string_view name);

// Takes the first name from a path such as "meta.name".
inline std::string_view TakeName(std::string_view& path) {
  const std::string_view name = path.substr(0, path.find('.'));
  path.remove_prefix(std::min(path.size(), name.size() + 1));
  return name;
}

absl::Status CheckPath(const std::string& path);
std::optional<Element> Find(Element root, std::string_view path);

// Numbers may be quoted. 1.0 and 1e3 are whole, as far as a double holds them exactly.
std::optional<Whole> WholeNumber(std::string_view text);
std::optional<Whole> WholeNumber(double number);
inline std::optional<Whole> WholeNumber(Element element) {
  if (const auto number = As<int64_t>(element)) return *number;
  if (const auto number = As<uint64_t>(element)) return *number;
  if (const auto number = As<double>(element)) return WholeNumber(*number);
  return WholeNumber(As<std::string_view>(element).value_or(""));
}
// Also "NaN", "Infinity" and "-Infinity".
std::optional<double> RealNumber(std::string_view text);
std::optional<double> RealNumber(Element element);
// Unless it would become infinite, or zero.
std::optional<float> Narrowed(std::optional<double> wide);
inline std::optional<float> NarrowRealNumber(Element element) {
  return Narrowed(RealNumber(element));
}
// Either alphabet, with or without padding.
std::optional<std::string> Base64(Element element);

std::string Text(Element element);
// The same with numbers as they were written, where Text rounds them to doubles. Of a document that
// has been parsed, and of its member `name`.
std::string ExactText(std::string_view document);
std::string ExactText(std::string_view document, std::string_view name, Element member);
// "expected <what>, not <the element's kind>". Only numbers are shown, as text may be private.
std::string Expected(std::string_view what, Element element);

// Fails if the text is not UTF-8.
[[nodiscard]] bool AppendString(std::string_view text, std::string& out);
// For what is not a user's data: text that is not UTF-8 gives null.
std::string Quoted(std::string_view text);
void AppendBase64(std::string_view bytes, std::string& out);
void AppendReal(double number, std::string& out);
void AppendReal(float number, std::string& out);

template <class Number>
void AppendNumber(Number number, std::string& out) {
  char digits[32];
  const char* end = std::to_chars(digits, digits + sizeof(digits), number).ptr;
  out.append(digits, end - digits);
}

// Ends an array or object, each of whose members was written with a comma after it.
inline void Close(char bracket, std::string& out) {
  if (out.back() == ',') {
    out.back() = bracket;
  } else {
    out.push_back(bracket);
  }
}

}  // namespace piste::codec::json
