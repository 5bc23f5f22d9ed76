// How values become bytes, in topics and in state.
#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

#include <piste/internal/builtin_codecs.h>

namespace piste {

// piste has codecs for protobuf messages, numbers and std::string. Specialise this for any other
// default-constructible type:
//
//   template <>
//   struct piste::Codec<Book> {
//     // Stored with the state. State that was stored under another name is refused.
//     static std::string Name();
//     static absl::Status Encode(const Book& book, std::string* bytes);  // *bytes is empty
//     static absl::Status Decode(std::string_view bytes, Book* book);    // *book is new
//   };
template <class T>
struct Codec {};

template <class T>
concept Encodable = requires(T value, std::string bytes) {
  { Codec<T>::Name() } -> std::convertible_to<std::string>;
  { Codec<T>::Encode(value, &bytes) } -> std::same_as<absl::Status>;
  { Codec<T>::Decode(bytes, &value) } -> std::same_as<absl::Status>;
};

// A message that could not be parsed again (a required field is missing, a proto3 string is not
// UTF-8, nesting is deeper than 100) fails to encode.
template <std::derived_from<google::protobuf::MessageLite> T>
struct Codec<T> : internal::ProtobufCodec<T> {};

// Big-endian, as Kafka's Java serialisers write them.
template <class T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
struct Codec<T> : internal::NumberCodec<T> {};

// The bytes themselves.
template <>
struct Codec<std::string> : internal::BytesCodec {};

}  // namespace piste
