// TestApp's named events.
#include <piste/testing.h>

#include <utility>

#include "service/planning/blueprint.h"

namespace piste::testing {

void TestApp::SendEvent(const internal::RegisteredEvents& events,
                        const internal::OutgoingEvent& event, SendOptions options) {
  if (events.codec == nullptr) return;  // The next run tells the mistake.
  internal::EventRecord record;
  ThrowIfError(events.codec->Encode(
      event, {internal::RandomEventId(), options.timestamp.value_or(now()), "test", "test"},
      {std::move(options.headers)}, record));
  options.headers = std::move(record.options.headers);
  SendRaw(events.topics[event.index]->name, record.key, record.value, options);
}

void TestApp::ReadEvents(
    const internal::RegisteredEvents& events, size_t index,
    const std::function<void*(const Output<std::string>&, const EventMeta&)>& add) {
  if (events.codec == nullptr) return ThrowIfError(blueprint().mistake);
  const std::string& topic = events.topics[index]->name;
  for (const Output<std::string>& raw : ReadRaw(topic)) {
    const std::string headers = Pack(raw.headers);
    internal::Record record{.packed_headers = headers,
                            .timestamp_ms = absl::ToUnixMillis(raw.timestamp)};
    if (raw.key) record.key = *raw.key;
    if (raw.value) record.value = *raw.value;
    EventMeta meta;
    // A record that has no name to be read is not this event.
    if (!events.codec->ReadMeta(topic, record, meta).ok() || events.codec->Find(meta.name) != index)
      continue;
    if (void* data = add(raw, meta)) ThrowIfError(events.codec->Decode(index, record, data));
  }
}

}  // namespace piste::testing
