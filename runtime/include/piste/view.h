// A table that another topic fills. Declare it as a member of a processor:
//
//   piste::View<Limit> limits_{this, "limits"};
//   piste::View<Rate> rates_{this, "rates", piste::kGlobal};
#pragma once

#include <cstddef>
#include <string_view>

#include <piste/codec.h>
#include <piste/internal/view_link.h>
#include <piste/processor.h>
#include <piste/topic.h>

namespace piste {

enum ViewScope {
  // Instance N sees partition N, so the topic must be keyed and partitioned as the inputs are.
  kCoPartitioned,
  // Every instance sees the whole topic. A process holds one copy.
  kGlobal,
};

// The latest value for each key of a compacted topic. It is loaded to its end before an instance's
// first call, Restore too, and follows the topic from then on.
template <Encodable T>
class View {
 public:
  View(Processor* owner, std::string_view topic, ViewScope scope = kCoPartitioned)
      : link_(internal::ViewLink::Declare(owner, topic, scope == kGlobal, internal::kViewType<T>)) {
  }
  View(Processor* owner, const Topic<T>& topic, ViewScope scope = kCoPartitioned)
      : View(owner, topic.name(), scope) {}
  View(const View&) = delete;
  View& operator=(const View&) = delete;

  // Null if the key has no value. The pointer holds until the current callback returns. If the
  // key's latest record does not decode, this throws, and so fails the record that asked.
  const T* Find(std::string_view key) const {
    return static_cast<const T*>(link_->Source().Find(key));
  }

  size_t size() const { return link_->Source().size(); }
  bool empty() const { return size() == 0; }

 private:
  const internal::ViewLink* link_;
};

}  // namespace piste
