// The test kit: link piste::testing. It works with any test framework.
#pragma once

#include <absl/status/status.h>
#include <absl/time/time.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <piste/piste.h>

namespace piste::testing {

class MemoryOutlet;
class Sandbox;

struct SendOptions {
  std::optional<int32_t> partition;  // By default, the key's.
  std::vector<Header> headers;
  std::optional<absl::Time> timestamp;  // By default, TestApp::now().
};

template <class T>
struct Output {
  std::optional<std::string> key;
  std::optional<T> value;  // Absent in a tombstone.
  std::vector<Header> headers;
  absl::Time timestamp;
  int32_t partition;
};

// The database of an app's DatabaseProcessors.
struct DatabaseAccess {
  std::function<void()> clear;
  // Its state as text, without the epochs and positions.
  std::function<std::string()> dump;
};

// An App on the real engine, with Kafka and ZooKeeper in memory and a clock that moves only when
// told. Wire it as main does. It runs on the caller's thread, and only within its own calls.
//
// A status tells of the app: a wiring mistake, or a partition that has stopped or waits to try
// again. A mistake in the test itself, such as asking for a table that is not there, throws
// std::invalid_argument.
class TestApp : public App {
 public:
  explicit TestApp(const std::vector<std::string>& flags = {});
  ~TestApp() override;

  // Before the topic's first use. Otherwise it has one partition.
  void CreateTopic(std::string_view name, int32_t partitions);
  // Gives the schema registry, which is in memory, a new version of a subject, and returns its id.
  // Only piste::Avro() needs this: other schemas register themselves.
  int32_t AddSchema(std::string_view subject, std::string_view schema_file);

  template <class T>
  void Send(const Topic<T>& topic, std::string_view key, const std::type_identity_t<T>& value,
            SendOptions options = {}) {
    std::string bytes;
    ThrowIfError(internal::EncodeValue(*topic.registered(), value, &bytes, &options.headers));
    SendRaw(topic.name(), key, bytes, options);
  }
  // The tombstone's type is deduced, so that `{}` means T().
  template <class T, std::same_as<Deleted<T>> Tombstone>
  void Send(const Topic<T>& topic, std::string_view key, Tombstone /*tombstone*/,
            const SendOptions& options = {}) {
    SendRaw(topic.name(), key, std::nullopt, options);
  }
  template <class E, class... Es>
  void Send(const EventTopic<Es...>& topic, std::string_view key, const E& event,
            SendOptions options = {}) {
    SendEvent(*topic.registered(), topic.Outgoing(key, event), std::move(options));
  }
  void SendRaw(std::string_view topic, std::string_view key, std::optional<std::string_view> value,
               const SendOptions& options = {});

  // Processes and commits all that has been sent, and all that follows from it within the app.
  absl::Status Drain();
  // Processes so many records without committing them, unless they fill checkpoint.buffer. A row
  // that falls due counts as a record.
  absl::Status Step(uint64_t records = 1);
  // Processes what has been sent, then moves the clock. The checkpoints that fall due are
  // committed, and so is all that follows from timers, windows and retries.
  absl::Status Advance(absl::Duration duration);
  // Loses all that is not committed. The next call starts new instances.
  void Crash();
  absl::Time now() const;

  // All committed records of the topic: those of partition 0 in order, then of 1, and so on.
  template <class T>
  std::vector<Output<T>> Read(const Topic<T>& topic) {
    std::vector<Output<T>> outputs;
    for (const Output<std::string>& raw : ReadRaw(topic.name())) {
      outputs.push_back({raw.key, std::nullopt, raw.headers, raw.timestamp, raw.partition});
      if (!raw.value) continue;
      const std::string headers = Pack(raw.headers);
      ThrowIfError(internal::DecodeValue(*topic.registered(),
                                         {.value = *raw.value, .packed_headers = headers},
                                         &outputs.back().value.emplace()));
    }
    return outputs;
  }
  // Those that are the event E: app.Read<Charged>(receipts).
  template <class E, class... Es>
  std::vector<Output<E>> Read(const EventTopic<Es...>& topic) {
    std::vector<Output<E>> outputs;
    ReadEvents(
        *topic.registered(), internal::IndexOfEvent<E, Es...>(),
        [&](const Output<std::string>& raw, const EventMeta& meta) -> void* {
          outputs.push_back({raw.key, std::nullopt, raw.headers, raw.timestamp, raw.partition});
          return raw.value ? &outputs.back().value.emplace(E{.meta = meta}).data : nullptr;
        });
    return outputs;
  }
  std::vector<Output<std::string>> ReadRaw(std::string_view topic);
  std::vector<Output<std::string>> DeadLetters(std::string_view processor);

  // A Table as the next Process would see it, in one partition or in all together.
  template <Encodable T>
  std::map<std::string, T> Rows(std::string_view processor, std::string_view table,
                                std::optional<int32_t> partition = std::nullopt) {
    std::map<std::string, T> rows;
    for (const auto& [key, bytes] : RawRows(processor, table, Codec<T>::Name(), partition)) {
      rows.emplace(key, Decode<T>(bytes));
    }
    return rows;
  }
  // The same for a Value.
  template <Encodable T>
  T ValueOf(std::string_view processor, std::string_view name, int32_t partition = 0) {
    return std::move(Rows<T>(processor, name, partition)[""]);
  }

  // Gives all that has been sent, with each Advance, to two new copies of the app. One crashes
  // before and after the commit of every record; an error names the first output or row in which it
  // differs from the other. This finds state that is kept in plain members and not saved. With a
  // DatabaseProcessor it needs `database`, and clears it before each copy runs.
  absl::Status CheckCrashes(const DatabaseAccess& database = {});

  // These would use real servers.
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): hiding them is the purpose.
  int Main() = delete;
  absl::Status Start() = delete;
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  friend class TestProducer;

  void SendEvent(const internal::RegisteredEvents& events, const internal::OutgoingEvent& event,
                 SendOptions options);
  // `add` gives the place for each one's data, or null for a tombstone.
  void ReadEvents(const internal::RegisteredEvents& events, size_t index,
                  const std::function<void*(const Output<std::string>&, const EventMeta&)>& add);
  static void ThrowIfError(const absl::Status& status);
  static std::string Pack(const std::vector<Header>& headers);
  template <class T>
  static T Decode(std::string_view bytes) {
    T value{};
    ThrowIfError(Codec<T>::Decode(bytes, &value));
    return value;
  }
  std::map<std::string, std::string> RawRows(std::string_view processor, std::string_view name,
                                             const std::string& type,
                                             std::optional<int32_t> partition);

  std::unique_ptr<Sandbox> sandbox_;
};

// A Producer with no broker, for code that takes a Producer&. A record is written before the call
// that sends it returns, and Flush waits for the callbacks.
class TestProducer : public Producer {
 public:
  explicit TestProducer(const std::vector<std::string>& flags = {});
  // Writes to the app's topics, with its registry and its clock. The app must outlive it, and must
  // not be called while another thread sends.
  explicit TestProducer(TestApp& app, const std::vector<std::string>& flags = {});
  ~TestProducer() override;

  // Later deliveries fail with this error, and write nothing. OkStatus ends that.
  void FailDeliveries(absl::Status failure);

  // The app that it feeds, or an empty one: CreateTopic and AddSchema before Start, Read after.
  TestApp& app() { return app_; }

 private:
  void Configure(const std::vector<std::string>& flags);
  absl::StatusOr<std::unique_ptr<engine::Outlet>> Connect(
      const std::vector<std::string>& topics) override;
  absl::Time now() const override { return app_.now(); }

  std::unique_ptr<TestApp> own_app_;
  TestApp& app_;
  absl::Status failure_;
  MemoryOutlet* memory_ = nullptr;
};

}  // namespace piste::testing
