#pragma once

#include <memory>
#include <string>
#include <utility>

namespace piste {

namespace internal {
struct RegisteredTopic {
  std::string name;
  std::string type;
  size_t index;  // Its place among the app's topics.
};
}  // namespace internal

// A topic whose values are T, from App::Register. Cheap to copy.
template <class T>
class Topic {
 public:
  const std::string& name() const { return topic_->name; }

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
