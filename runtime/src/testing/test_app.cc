#include <piste/testing.h>

#include <algorithm>
#include <stdexcept>

#include "codec/schemas/schema_files.h"
#include "errors.h"
#include "service/settings/flags.h"
#include "testing/crash_check.h"
#include "testing/memory_registry.h"
#include "testing/sandbox.h"

namespace piste::testing {
namespace {

std::vector<Output<std::string>> OutputsIn(const Sandbox& sandbox, const std::string& topic) {
  std::vector<Output<std::string>> outputs;
  for (const auto& [partition, record] : sandbox.Committed(topic)) {
    outputs.push_back({record.key, record.value, state::UnpackHeaders(record.packed_headers),
                       absl::FromUnixMillis(record.timestamp_ms), partition});
  }
  return outputs;
}

}  // namespace

TestApp::TestApp(const std::vector<std::string>& flags)
    : App("test"), sandbox_(std::make_unique<Sandbox>(blueprint())) {
  blueprint().mistake = service::ApplyFlags(flags, blueprint().settings, blueprint().help);
  blueprint().schemas =
      std::make_shared<registry::Schemas>(std::make_shared<MemoryRegistry>(), true);
}

TestApp::~TestApp() = default;

void TestApp::CreateTopic(std::string_view name, int32_t partitions) {
  if (partitions < 1 || sandbox_->kafka().CountPartitions(std::string(name)) != 0) {
    throw std::invalid_argument(fmt::format(
        "create the topic {} once, before its first use, with 1 or more partitions", name));
  }
  sandbox_->CreateTopic(std::string(name), partitions);
}

int32_t TestApp::AddSchema(std::string_view subject, std::string_view schema_file) {
  const auto bundle = registry::ReadSchemaFile(std::string(schema_file));
  ThrowIfError(bundle.status());
  const auto schema = blueprint().schemas->Identify(std::string(subject), *bundle);
  ThrowIfError(schema.status());
  return schema->id.number;
}

void TestApp::SendRaw(std::string_view topic, std::string_view key,
                      std::optional<std::string_view> value, const SendOptions& options) {
  if (std::ranges::count(blueprint().wiring.topics, topic, &internal::RegisteredTopic::name) == 0) {
    throw std::invalid_argument(fmt::format("the topic {} is not registered", topic));
  }
  StoredRecord record = StoredRecord::From({.key = key});
  if (value) record.value = *value;
  state::PackHeaders(options.headers, record.packed_headers);
  if (options.timestamp) record.timestamp_ms = absl::ToUnixMillis(*options.timestamp);
  ThrowIfError(sandbox_->Send(
      {{std::string(topic), options.partition.value_or(engine::Write::kByKey)}, record}));
}

absl::Status TestApp::Drain() { return sandbox_->Drain(); }

absl::Status TestApp::Step(uint64_t records) { return sandbox_->Run(records); }

absl::Status TestApp::Advance(absl::Duration duration) { return sandbox_->Advance(duration); }

void TestApp::Crash() { sandbox_->Crash(); }

absl::Time TestApp::now() const { return sandbox_->now(); }

std::vector<Output<std::string>> TestApp::ReadRaw(std::string_view topic) {
  // A TestProducer's topics exist once it has started.
  if (std::ranges::count(blueprint().wiring.topics, topic, &internal::RegisteredTopic::name) == 0 &&
      sandbox_->kafka().CountPartitions(std::string(topic)) == 0) {
    throw std::invalid_argument(fmt::format("the topic {} is not registered", topic));
  }
  return OutputsIn(*sandbox_, std::string(topic));
}

std::vector<Output<std::string>> TestApp::DeadLetters(std::string_view processor) {
  ThrowIfError(sandbox_->Provision());
  for (const engine::Stream& stream : sandbox_->plan().streams) {
    if (stream.wiring.name == processor) return OutputsIn(*sandbox_, stream.dead_letters);
  }
  throw std::invalid_argument(fmt::format("there is no processor \"{}\"", processor));
}

std::map<std::string, std::string> TestApp::RawRows(std::string_view processor,
                                                    std::string_view name, const std::string& type,
                                                    std::optional<int32_t> partition) {
  ThrowIfError(sandbox_->Provision());
  const auto& streams = sandbox_->plan().streams;
  const auto stream =
      std::ranges::find(streams, processor, [](const engine::Stream& s) { return s.wiring.name; });
  if (stream == streams.end() || DeclarationsOf(*stream)[std::string(name)].type != type ||
      partition.value_or(0) < 0 || partition.value_or(0) >= stream->partitions) {
    throw std::invalid_argument(fmt::format("{}/{} has no state \"{}\" of the type {}", processor,
                                            partition.value_or(0), name, type));
  }
  std::map<std::string, std::string> all;
  for (int32_t number = 0; number < stream->partitions; ++number) {
    if (partition.value_or(number) != number) continue;
    auto rows = sandbox_->State(*stream, number, std::string(name));
    ThrowIfError(rows.status());
    all.merge(*rows);
    if (!rows->empty()) {
      throw std::invalid_argument(fmt::format(
          "several partitions have a row \"{}\". Ask for one of them", rows->begin()->first));
    }
  }
  return all;
}

absl::Status TestApp::CheckCrashes(const DatabaseAccess& database) {
  return testing::CheckCrashes(*sandbox_, database);
}

std::string TestApp::Pack(const std::vector<Header>& headers) {
  std::string packed;
  state::PackHeaders(headers, packed);
  return packed;
}

void TestApp::ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw std::invalid_argument(Cause(status));
}

}  // namespace piste::testing
