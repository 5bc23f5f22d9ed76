#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <piste/codec.h>
#include <piste/format.h>
#include <piste/internal/transcoder.h>

namespace piste {

namespace internal {
struct RegisteredTopic {
  std::string name;
  std::string type;
  size_t index;  // Its place among the app's topics.
  Format format = Raw();
  std::shared_ptr<const Transcoder> transcoder;  // Null for Raw(), where the Codec is all.

  bool reads_headers() const { return transcoder != nullptr && transcoder->reads_headers(); }
};

template <class T>
absl::Status DecodeValue(const RegisteredTopic& topic, const Record& record, T* value) {
  return topic.transcoder == nullptr ? Codec<T>::Decode(record.value, value)
                                     : topic.transcoder->Decode(record, value);
}

// `*bytes` is empty.
template <class T>
absl::Status EncodeValue(const RegisteredTopic& topic, const T& value, std::string* bytes,
                         std::vector<Header>* headers) {
  return topic.transcoder == nullptr ? Codec<T>::Encode(value, bytes)
                                     : topic.transcoder->Encode(&value, {}, bytes, headers);
}
}  // namespace internal

// A topic whose values are T, from App::Register. Cheap to copy.
template <class T>
class Topic {
 public:
  const std::string& name() const { return topic_->name; }
  // For piste's own use.
  const std::shared_ptr<const internal::RegisteredTopic>& registered() const { return topic_; }

 private:
  friend class App;
  friend class Context;
  explicit Topic(std::shared_ptr<const internal::RegisteredTopic> topic)
      : topic_(std::move(topic)) {}

  std::shared_ptr<const internal::RegisteredTopic> topic_;
};

// A tombstone, which is a record with a null value, in a topic of T.
template <class T>
struct Deleted {};

}  // namespace piste
