// The seam between typed values and the records of a topic that has a Format.
#pragma once

#include <absl/status/status.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <variant>
#include <vector>

#include <piste/codec.h>
#include <piste/internal/record.h>

namespace piste {
struct Header;
}

namespace piste::internal {

// What formats know of a T. Each void* points to one.
struct ValueType {
  std::string name;
  const std::type_info* identity;
  absl::Status (*encode)(const void* value, std::string* bytes);
  absl::Status (*decode)(std::string_view bytes, void* value);
  bool is_json = false;  // The bytes of its Codec are JSON text.
  // For protobuf messages alone.
  const Message* prototype = nullptr;
  Message* (*as_message)(void* value) = nullptr;
};

template <class T>
concept EncodesAsJson = Codec<T>::kIsJson;

template <Encodable T>
ValueType ValueTypeOf() {
  ValueType type{
      .name = Codec<T>::Name(),
      .identity = &typeid(T),
      .encode =
          [](const void* value, std::string* bytes) {
            return Codec<T>::Encode(*static_cast<const T*>(value), bytes);
          },
      .decode = [](std::string_view bytes,
                   void* value) { return Codec<T>::Decode(bytes, static_cast<T*>(value)); },
      .is_json = EncodesAsJson<T>};
  if constexpr (std::derived_from<T, Message>) {
    type.prototype = &T::default_instance();
    type.as_message = [](void* value) -> Message* { return static_cast<T*>(value); };
  }
  return type;
}

// A field of the envelope, beside the value. Its path has dots, as in "meta.name".
struct EnvelopeField {
  std::string_view path;
  std::variant<std::string_view, int64_t> value;
};

// One type on one topic. Any number of threads may use it at once. Tombstones do not come here.
//
// Unavailable means that the schema registry has not answered, and that the same call may succeed
// later. Any other error from reading is the record's own.
class Transcoder {
 public:
  virtual ~Transcoder() = default;

  // Two C++ types may have Codecs of one name, and each void* below must be of this one.
  virtual const std::type_info& identity() const = 0;

  virtual bool reads_headers() const = 0;

  // `*value` is new, or else a message or a string, which is replaced.
  virtual absl::Status Decode(const Record& record, void* value) const = 0;

  // JSON and Avro: sets texts[i] to the field at paths[i] of the whole record, whatever its type. A
  // string is given as it is, anything else as JSON, and a null or absent field as nullopt.
  virtual absl::Status ReadEnvelope(const Record& record, std::span<const std::string> paths,
                                    std::span<std::optional<std::string>> texts) const = 0;

  // Finds the schema to write with, and checks it against the type. It may wait for the registry.
  // Until it has succeeded, Encode has it done in the background, and is Unavailable meanwhile.
  virtual absl::Status PrepareToWrite() const = 0;

  // Replaces `*bytes`, and any schema id among `*headers`.
  virtual absl::Status Encode(const void* value, std::span<const EnvelopeField> envelope,
                              std::string* bytes, std::vector<Header>* headers) const = 0;
};

// Whether the text is JSON, within the limits on size and nesting.
absl::Status CheckJson(std::string_view text);

}  // namespace piste::internal
