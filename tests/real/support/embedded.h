#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <piste/piste.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "support/await.h"
#include "support/cluster.h"
#include "support/kafka_client.h"

namespace piste::real {

// A processor of bytes that does what the test says.
class Scripted : public StreamProcessor<std::string> {
 public:
  using Script = std::function<absl::Status(const std::string&, Context&)>;

  explicit Scripted(Script script) : script_(std::move(script)) {}

  absl::Status Process(const std::string& value, Context& context) override {
    return script_(value, context);
  }

 private:
  Script script_;
};

// For apps that run inside the test's own process.
class Embedded : public ::testing::Test {
 protected:
  std::string NewTopic(int partitions = 1, const KafkaClient::Properties& settings = {}) {
    std::string topic = UniqueName();
    kafka_.CreateTopic(topic, partitions, settings);
    return topic;
  }

  static absl::Status Run(App& app) {
    Must(app.Start());
    return app.Wait();
  }

  std::vector<std::string> Values(const std::string& topic, size_t at_least = 0) {
    std::vector<std::string> values;
    for (Message& message : kafka_.Read(topic, at_least))
      values.push_back(std::move(message.value.value()));
    return values;
  }

  const std::string name_ = UniqueName();
  const std::vector<std::string> until_end_{"--until-end", "--set=log.level=warning"};
  KafkaClient kafka_;
};

}  // namespace piste::real
